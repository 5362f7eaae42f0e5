/* SPDX-License-Identifier: GPL-2.0-only */
/* --memory: its two events, and the tracepoints that they are made from. */
#pragma once

#include "record/plan/planner.h"

/* The most pages of a host that are sampled. */
#define MAX_SAMPLED_PAGES (1 << 19)

int memory_events__add(struct plan *plan, const struct options *options,
		       const struct plan_host *host, struct error *err);
