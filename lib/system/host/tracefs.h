/* SPDX-License-Identifier: GPL-2.0-only */
/* The kernel's tracepoints, and the descriptions that a file needs to show their fields. */
#pragma once

#include <limits.h>

#include "base/buf.h"

struct tracepoint {
	char system[NAME_MAX + 1];
	char name[NAME_MAX + 1];
	uint64_t id;
};

/* Finds tracefs under root ("" for this host). The error says how to mount it or get at it. */
int tracefs__find(const char *root, char mount[PATH_MAX], struct error *err);

/* Returns 0 to go on; anything else ends the walk and is returned. */
typedef int tracepoint_fn(void *context, const struct tracepoint *tracepoint);
/* Visits, in order, those that match both shell patterns in any letter case. */
int tracefs__walk(const char *mount, const char *systems, const char *names, tracepoint_fn *visit,
		  void *context);

/* Returns 0 or a negative errno. */
int tracefs__read_format(const char *mount, const char *system, const char *name,
			 struct buf *format);
/* From a format: its tracepoint's id, and where a field is in a sample's raw data. 0 if unknown. */
uint32_t tracefs__id(const struct buf *format);
uint32_t tracefs__offset(const struct buf *format, const char *field);

/* Makes the payload of TRACING_DATA. It sorts the tracepoints, among which some may repeat. */
int tracefs__describe(const char *mount, struct tracepoint *tracepoints, size_t count,
		      struct buf *out, struct error *err);
