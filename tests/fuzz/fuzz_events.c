// SPDX-License-Identifier: GPL-2.0-only
/* The event grammar, and the planning of what it gives for a kernel that takes anything. */
#include <string.h>

#include "../unit/fake_root.h"
#include "record/plan/planner.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int take_any(const struct plan_host *host, const struct perf_event_attr *attrs,
		    size_t nr_attrs, const struct cpus *cpus, const char *name, struct error *err)
{
	(void)host, (void)attrs, (void)nr_attrs, (void)cpus, (void)name, (void)err;
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct plan_host host = { .root = fake_root__path(),
				  .max_sample_rate = 100000,
				  .try_group = take_any };
	autofree char *text = strndup((const char *)data, size);
	CLEANUP(options__free) struct options *options = NULL;
	CLEANUP(plan__free) struct plan *plan = NULL;
	struct error err = { 0 };

	/* The tables of a real CPU would slow each suggestion a hundredfold. */
	setenv("LIBPFM_FORCE_PMU", "perf_raw", 0);
	memset(host.has, true, sizeof(host.has));
	if (options__parse(&options, 2, (char *[]){ "-e", text }, &err) ||
	    plan__make(&plan, options, &host, &err)) {
		if (!err.cause[0])
			abort();
		return 0;
	}
	for (size_t i = 0; i < plan->nr_groups; i++)
		if (!plan->groups[i].nr_events || plan->groups[i].nr_events > PLAN_MAX_GROUP_SIZE)
			abort();
	return 0;
}
