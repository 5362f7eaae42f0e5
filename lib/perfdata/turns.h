/* SPDX-License-Identifier: GPL-2.0-only */
/* How a file says for what share of its time an event had the PMU: by a word of its command line.
 */
#pragma once

#include "perfdata/header.h"

#define TURNS_NOTE_MAX 80

/* Whether the event needs one of a PMU's counters, for which it may have to take turns. */
static inline bool attr__needs_counter(const struct perf_event_attr *attr)
{
	return attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT &&
	       attr->type != PERF_TYPE_BREAKPOINT;
}

char *turns__write_note(char out[TURNS_NOTE_MAX], size_t event, double share);
/* False for any other word. The share is above 0, and at most 1. */
bool turns__read_note(const char *word, size_t *event, double *share);
