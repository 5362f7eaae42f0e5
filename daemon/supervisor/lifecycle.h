/* SPDX-License-Identifier: GPL-2.0-only */
/* A session's life: starts its worker, follows it, and replaces it when it fails. */
#pragma once

#include "supervisor/session.h"

/* Begins anew with these words, and no counts. A worker that runs is replaced. */
int session__define(struct session *session, json_t *words, json_t *command, struct error *err);
/* Starts a worker if there should be one and is none. Waiters learn how it went. */
void session__launch(struct session *session);
/* Has the worker seal its file and end; another follows unless the daemon is exiting. */
void session__recycle(struct session *session);
void session__stop(struct session *session, const char *reason);
void session__set_wish(struct session *session, enum session_wish wish);
