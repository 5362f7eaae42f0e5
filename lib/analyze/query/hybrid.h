/* SPDX-License-Identifier: GPL-2.0-only */
/* A hybrid CPU records an event once for each kind of core. This tells which of them are one. */
#pragma once

#include "base/intern.h"
#include "perfdata/header.h"

/* The strings are interned. */
struct joined_event {
	const char *unique; /* from event__unique_name() */
	const char *name;   /* of all that it is one with; its own if there is no other */
	const char *pmu;    /* its group's core PMU, or else its own PMU */
	size_t next;	    /* leads round those that it is one with, and back to itself */
	/* A bit for each core PMU that counted: this event, and all of them. 0 is every CPU. */
	uint32_t own_cores, cores;
};

/* Gives a new array with an item for each event, or NULL without memory. */
struct joined_event *hybrid__join(const struct header *header, struct interner *texts);
