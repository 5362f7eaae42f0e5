/* SPDX-License-Identifier: GPL-2.0-only */
/* The errors for names that mean nothing here, with what was most likely meant. */
#pragma once

#include "record/plan/catalog.h"
#include "record/spec/events.h"

/* vendor_reason is why libpfm4 refused an event that it has, or NULL. Points at the place. */
int suggest__event(struct catalog *catalog, const struct spec *spec, const struct spec_event *event,
		   const char *vendor_reason, struct error *err);
/* For a word between a PMU's slashes. has_event says that an earlier one named the event. */
int suggest__term(struct catalog *catalog, const struct pmu *pmu, const char *name, bool has_event,
		  struct error *err);
