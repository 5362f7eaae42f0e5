/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds out what the running kernel allows, by opening minimal events. */
#pragma once

#include "record/plan/planner.h"

/* Plans a recording for this host. With --strict, any fallback is an error. */
int probe__plan(struct plan **plan, const struct options *options, struct error *err);

struct probe_result {
	const char *feature; /* the key of its fallback */
	const char *summary;
	int error;	/* 0 if the feature is there, else a positive errno */
	uint64_t limit; /* the highest value that opens, for the rows that have one */
};

#define NR_PROBES (NR_KERNEL_FEATURES + 5)

/* Runs every probe with the caller's rights. Fails if not even the plainest event opens. */
int probe__all(struct probe_result results[NR_PROBES], struct error *err);

/* Whether the kernel says that it cannot count an event. A lack of rights tells nothing. */
bool probe__lacks(uint32_t type, uint64_t config);
