/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds what one event of a list means on this machine. */
#pragma once

#include "record/plan/catalog.h"
#include "record/plan/request.h"

struct lookup {
	struct catalog *catalog;
	const struct options *options;
	const struct spec *spec;
	struct error *err;
	/* The core PMU for events that name none. A hybrid CPU has a lookup for each. */
	const struct pmu *core;
	bool reads_members; /* the group has members, and the modifier S */

	/* What the events so far have shown. */
	bool uses_core;
	bool names_other_core;
	const struct pmu *uncore; /* one that opens on certain CPUs only */
	struct tracepoint *tracepoints;
	size_t nr_tracepoints;
};

/* Adds the event to the group, or all that its pattern matches, with no modifiers applied yet. */
int lookup__event(struct lookup *lookup, const struct spec_event *event,
		  struct request_group *group);
