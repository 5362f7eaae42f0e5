/* SPDX-License-Identifier: GPL-2.0-only */
/* Decides when the state directory needs a sweep, and has a child make it. */
#pragma once

#include "supervisor/session.h"

void housekeeping__request(struct supervisor *sup);
/* The session has stopped, paused or lost its worker. */
void housekeeping__note_change(const struct session *session);
/* A worker has put this much more into .debug. */
void housekeeping__note_saved(struct supervisor *sup, uint64_t bytes);
void housekeeping__note_sealed(struct session *session, uint64_t bytes);
