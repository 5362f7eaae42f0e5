/* SPDX-License-Identifier: GPL-2.0-only */
/* The events that the options ask for, looked up but not yet fitted to the kernel. */
#pragma once

#include "record/plan/catalog.h"
#include "record/plan/plan.h"
#include "record/spec/events.h"

#define REQUEST_MAX_EVENTS 4096
#define REQUEST_NAME_MAX 256

struct request {
	char stem[REQUEST_NAME_MAX]; /* the name without its modifiers */
	char suffix[20];
	bool named; /* by a name= term, so the stem is the whole name */
	/* What to count and where; the rate only if a term gives it. */
	struct perf_event_attr attr;
	unsigned int modifiers; /* its own and its group's */
	const char *filter;	/* borrowed from the options */
	enum call_graph call_graph;
	uint32_t stack_size;
	uint16_t max_stack;
	uint64_t branch_filter;
	bool counts_only;     /* it is there to lead the group, and cannot sample */
	bool absent;	      /* only another kind of core has it */
	bool fires_in_kernel; /* a tracepoint that never fires with the kernel excluded */
};

struct request_group {
	struct request *events;
	size_t nr_events;
	unsigned int modifiers; /* those of all its events */
	struct cpus cpus;	/* empty for every CPU */
};

struct requests {
	struct request_group *groups;
	size_t nr_groups;
	size_t nr_events;
	struct buf tracing_data; /* empty unless there are tracepoints */
};

#define autorequests __attribute__((cleanup(requests__release)))

/* Looks up the events of the lists. Release the result even on failure. */
int requests__resolve(struct requests *requests, const struct event_option *lists, size_t nr_lists,
		      const struct options *options, struct catalog *catalog, struct error *err);
/* The same for one list. */
int requests__parse(struct requests *requests, const char *list, const struct options *options,
		    struct catalog *catalog, struct error *err);
void requests__release(struct requests *requests);

char *request__name(const struct request *request, char out[REQUEST_NAME_MAX]);
/* Into a buffer that lasts until the end of the calling block. */
#define REQUEST_NAME(request) request__name(request, (char[REQUEST_NAME_MAX]){ 0 })
