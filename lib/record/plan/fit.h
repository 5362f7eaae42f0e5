/* SPDX-License-Identifier: GPL-2.0-only */
/* Fits one group to the PMU, by trying its events and giving up as little as will do. */
#pragma once

#include "record/plan/planner.h"
#include "record/plan/request.h"

/*
 * Adds to the plan the group, its events one by one if it is weak and too large, or nothing if
 * none of them can sample here. In that last case left_out says why.
 */
int fit__group(struct plan *plan, const struct request_group *group, const struct options *options,
	       const struct plan_host *host, struct error *left_out, struct error *err);
/*
 * Cuts the group wherever the next event finds no room, and spoils it. With one_leader, its first
 * event leads every part.
 */
int fit__in_parts(struct plan *plan, struct request_group *group, bool one_leader,
		  const struct options *options, const struct plan_host *host, struct error *err);
