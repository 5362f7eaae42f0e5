/* SPDX-License-Identifier: GPL-2.0-only */
/* Fills in attrs from the options. Nothing here can fail. */
#pragma once

#include "record/plan/planner.h"
#include "record/plan/request.h"

/* A request as an event that samples, at the rate that was asked for. */
struct perf_event_attr attrs__sampling(const struct request *request, const struct options *options,
				       const struct plan_host *host);
/* A request as an event that only counts. */
struct perf_event_attr attrs__counting(const struct request *request, const struct plan_host *host);
struct perf_event_attr attrs__sideband(const struct options *options, const struct plan_host *host);
