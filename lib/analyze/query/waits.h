/* SPDX-License-Identifier: GPL-2.0-only */
/* How a question speaks of waits: their kinds, which are a label, and the event "wall". */
#pragma once

#include "analyze/query/events.h"
#include "analyze/query/query.h"
#include "perfdata/off_cpu.h"

/* What tables show for a sample that has no WAIT_LABEL. */
#define WAIT_NONE_NAME "running"

enum wait_kind {
	WAIT_RUN_QUEUE,
	WAIT_LOCK,
	WAIT_DISK,
	WAIT_NETWORK,
	WAIT_SLEEP,
	WAIT_CHILD,
	WAIT_OTHER,
	WAIT_IDLE,
	NR_WAIT_KINDS
};

/* The label's values. Summaries hold them, so none ever changes. */
extern const char *const wait_names[NR_WAIT_KINDS];

/* For --wait KIND,... and --no-idle. They give usage errors. */
int filter__add_waits(struct filter *filter, const char *list, struct error *err);
int filter__leave_out_idle(struct filter *filter, struct error *err);
/* How many kinds it asks for. */
size_t filter__count_waits(const struct filter *filter);

/* Whether an event is one of the two that add up to wall, in a file that has both. */
bool header__is_part_of_wall(const struct header *header, size_t event);
