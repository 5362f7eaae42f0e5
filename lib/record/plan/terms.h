/* SPDX-License-Identifier: GPL-2.0-only */
/* What stands between an event's slashes: terms that every event takes, and a PMU's own. */
#pragma once

#include "base/nearest.h"
#include "record/plan/request.h"
#include "system/host/pmu.h"

/* In each of these, pmu is NULL for an event that takes the common terms alone. */

bool terms__has(const struct pmu *pmu, const char *name);
void terms__offer(const struct pmu *pmu, struct nearest *nearest);
/* A term replaces what an earlier one put in its bits. */
int terms__apply(const struct pmu *pmu, const struct spec_term *term, struct request *request,
		 struct error *err);
/* Applies the definition of an event, in which "x=?" is a term that the user must give. */
int terms__apply_definition(const struct pmu *pmu, const char *definition,
			    const struct spec_event *given, struct request *request,
			    struct error *err);
