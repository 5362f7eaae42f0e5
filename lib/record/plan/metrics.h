/* SPDX-License-Identifier: GPL-2.0-only */
/* Plans what -M asks for: its metrics' events, in groups that fit, and their formulas. */
#pragma once

#include "record/plan/catalog.h"
#include "record/plan/planner.h"

/* Adds to the groups of -e. In a plan that has none, the first event will be CPU time. */
int metrics__plan(struct plan *plan, struct catalog *catalog, const struct options *options,
		  const struct plan_host *host, struct error *err);
