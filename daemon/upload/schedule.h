/* SPDX-License-Identifier: GPL-2.0-only */
/* Which item goes next, and how long a failure makes it and the others wait, in monotonic time. */
#pragma once

#include "upload/backlog.h"

struct schedule {
	uint64_t max_backoff;
	unsigned int failures; /* in a row */
	uint64_t pause_ends;
	bool pause_is_for_all; /* otherwise only for the items that have failed before */
};

/* An item that is due. If there is none, *wake is when one will be, or UINT64_MAX. */
struct upload_item *schedule__next(const struct schedule *schedule, struct backlog *backlog,
				   uint64_t now, uint64_t *wake);
/* item is NULL if the failure came before one was tried. */
void schedule__failed(struct schedule *schedule, struct upload_item *item, uint64_t now);
void schedule__succeeded(struct schedule *schedule);
