/* SPDX-License-Identifier: GPL-2.0-only */
/* A session's status: its worker's, joined with what went before and what the supervisor knows. */
#pragma once

#include "base/json.h"

struct session;

/* A copy of later, whose counters go on from those of earlier. Either may be NULL. */
json_t *status__add(const json_t *earlier, const json_t *later);

/* With recount, the files are counted in the directory even if a worker has given figures. */
json_t *status__of(struct session *session, bool recount);
