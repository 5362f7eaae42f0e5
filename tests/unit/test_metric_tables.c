// SPDX-License-Identifier: GPL-2.0-only
#include "perfdata/formula.h"
#include "record/plan/fit.h"
#include "record/plan/metric_formula.h"
#include "unit.h"

/* One of each model that has metrics. */
static const char *const models[] = {
	"GenuineIntel-6-BE-8",	"GenuineIntel-6-3D-8",	"GenuineIntel-6-56-8",
	"GenuineIntel-6-4F-8",	"GenuineIntel-6-96-8",	"GenuineIntel-6-CF-8",
	"GenuineIntel-6-B6-8",	"GenuineIntel-6-AD-8",	"GenuineIntel-6-3C-8",
	"GenuineIntel-6-3F-8",	"GenuineIntel-6-7D-8",	"GenuineIntel-6-6A-8",
	"GenuineIntel-6-3A-8",	"GenuineIntel-6-3E-8",	"GenuineIntel-6-2D-8",
	"GenuineIntel-6-A7-8",	"GenuineIntel-6-2A-8",	"GenuineIntel-6-8F-8",
	"GenuineIntel-6-AF-8",	"GenuineIntel-6-4E-8",	"GenuineIntel-6-86-8",
	"GenuineIntel-6-8C-8",	"GenuineIntel-6-55-4",	"GenuineIntel-6-55-7",
	"GenuineIntel-6-97-1",	"GenuineIntel-6-AA-1",	"GenuineIntel-6-BD-1",
	"AuthenticAMD-23-1-1",	"AuthenticAMD-23-31-1", "AuthenticAMD-25-1-1",
	"AuthenticAMD-25-11-1", "AuthenticAMD-26-2-1",	"0x00000000410fd0c0",
	"0x00000000410fd400",	"0x00000000410fd4f0",	"0x00000000480fd010",
	"0x00000000c00fac30",	"0x00000000c00fac40"
};

/* With all that it refers to; and what comes of that is a formula that a query can read. */
static void every_metric_of_every_cpu_parses(void **state)
{
	size_t count = 0;

	(void)state;
	for (size_t c = 0; c < ARRAY_SIZE(models); c++) {
		autocatalog struct catalog catalog;
		const struct vendor *vendor;
		struct error err;

		assert_int_equal(catalog__open(&catalog, "", models[c], &err), 0);
		vendor = catalog__vendor(&catalog);
		for (size_t i = 0; i < vendor->nr_metrics; i++, count++) {
			autoformula struct formula formula = { 0 };
			autobuf struct buf text = { 0 };

			if (metric_formula__write(&vendor->metrics[i], &catalog,
						  &(struct options){ 0 }, &text, &err) ||
			    formula__parse(&formula, (char *)text.data, NULL, NULL, &err) < 0)
				fail_msg("%s of %s: %s", vendor->metrics[i].name, vendor->model,
					 err.cause);
		}
	}
	print_message("%zu metrics\n", count);
	assert_true(count > 4000);
}

static int take_two(const struct plan_host *host, const struct perf_event_attr *attrs,
		    size_t nr_attrs, const struct cpus *cpus, const char *name, struct error *err)
{
	size_t count = 0;

	(void)host, (void)cpus;
	for (size_t i = 0; i < nr_attrs; i++)
		count += attrs[i].type == PERF_TYPE_RAW;
	return count > 2 ? error__set(err, EINVAL, "no room for %s", name) : 0;
}

static void each_part_of_a_group_that_is_read_has_the_clock(void **state)
{
	static const char list[] = "{cpu-clock/period=99999/,r1,r2,r3,r4,r5}:SW";
	const struct plan_host host = { .has[KERNEL_SAMPLES] = true, .try_group = take_two };
	CLEANUP(plan__free) struct plan *plan = calloc(1, sizeof(*plan));
	autorequests struct requests requests = { 0 };
	const struct options options = { .frequency = 99 };
	autobuf struct buf names = { 0 };
	autocatalog struct catalog catalog;
	struct error err;

	(void)state;
	assert_int_equal(catalog__open(&catalog, "", "AuthenticAMD-26-2-1", &err), 0);
	assert_int_equal(requests__parse(&requests, list, &options, &catalog, &err), 0);
	assert_int_equal(fit__in_parts(plan, requests.groups, true, &options, &host, &err), 0);
	plan__for_each_event(event, plan)
		buf__printf(&names, "%.2s ", event->name);
	assert_int_equal(plan->nr_groups, 3);
	assert_string_equal(names.data, "cp r1 r2 cp r3 r4 cp r5 ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_metric_of_every_cpu_parses),
		cmocka_unit_test(each_part_of_a_group_that_is_read_has_the_clock),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
