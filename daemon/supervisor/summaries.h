/* SPDX-License-Identifier: GPL-2.0-only */
/* Decides when each session's files are summed, and runs one summarizer at a time. */
#pragma once

#include "supervisor/session.h"

void summaries__note_sealed(struct session *session, uint64_t bytes);
/* At the daemon's start and a worker's end: whatever is not summed yet should be, soon. */
void summaries__catch_up(struct session *session);
/* Ends the summarizer, if it is at work on a session of this name. NULL means any. */
void summaries__interrupt(const char *name);

/* The "history" of a session's status; NULL with --no-history. */
json_t *summaries__status(struct session *session);
