/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What each unit has counted in a session, over all of its workers. Counts are only ever added: to
 * a unit while it has a place, and to "[other]" while it has none.
 */
#pragma once

#include "base/clock.h"
#include "base/json.h"
#include "record/stream/cgroup_counts.h"

#define SERVICES_PLACES 500
/* A unit keeps its place for this long after its last count, so that Prometheus sees that. */
#define SERVICES_GRACE (10 * 60 * SEC)
/* Of the units with no place: how many may queue for one, and how many keep their earlier counts.
 */
#define SERVICES_WAITING 1000
#define SERVICES_RETIRED 3000

enum standing {
	WAITING,
	PLACED,
	RETIRED,   /* it has lost its place, and will go on from its counts if it gets another */
	PERMANENT, /* "[none]" and "[other]", which need no place */
};

struct service {
	UT_hash_handle hh;
	enum standing standing;
	uint64_t counted_at;
	uint64_t cpu_time;
	json_t *counts; /* by event, also of those that an earlier worker had; or NULL */
	char name[];	/* for the pods of a workload, a set of labels */
};

/* Zero is empty. Times are monotonic. */
struct services {
	struct service *units; /* in the order in which they were first seen */
	json_t *events;	       /* of the latest worker; the keys are their names */
	bool has_time;
	uint64_t heard_at;
};

/* For the worker. */
name_events services__name_events;

/* Adds the "counted" of a worker's message. */
void services__add(struct services *services, const json_t *counted, uint64_t now);
/*
 * {UNIT: {"cpu_seconds": N, "counts": {EVENT: N}}}, with no cpu_seconds if no event tells them. The
 * pods of a workload also have "labels": {KEY: VALUE}, which stand in the place of UNIT.
 */
json_t *services__status(const struct services *services);
void services__release(struct services *services);
