// SPDX-License-Identifier: GPL-2.0-only
#include "record/plan/common_metrics.h"

#include "base/buf.h"

/* They have the names that perf gave them after 6.12. */
static const struct vendor_metric common[] = {
	{ "insn_per_cycle", "", "", "instructions / cycles", "", "Instructions for each cycle" },
	{ "cycles_frequency", "", "", "cycles / cpu\\-clock", "1GHz",
	  "Cycles for each nanosecond of cpu-clock" },
	{ "branch_miss_rate", "", "", "branch\\-misses / branches", "100%",
	  "The share of branches that were mispredicted" },
	{ "page_faults_per_second", "", "", "page\\-faults * 1e9 / cpu\\-clock", "",
	  "Page faults for each second of cpu-clock" },
	{ "cs_per_second", "", "", "context\\-switches * 1e9 / cpu\\-clock", "",
	  "Context switches for each second of cpu-clock" },
	{ "migrations_per_second", "", "", "cpu\\-migrations * 1e9 / cpu\\-clock", "",
	  "Moves to another CPU for each second of cpu-clock" },
};

int common_metrics__add(struct vendor *vendor)
{
	for (size_t i = 0; i < ARRAY_SIZE(common); i++) {
		if (vendor__metric(vendor, common[i].name, NULL))
			continue;
		if (!ARRAY_APPEND(vendor->metrics, vendor->nr_metrics))
			return -ENOMEM;
		vendor->metrics[vendor->nr_metrics - 1] = common[i];
	}
	return 0;
}

bool metric__is_common(const struct vendor_metric *metric)
{
	for (size_t i = 0; i < ARRAY_SIZE(common); i++)
		if (metric->formula == common[i].formula)
			return true;
	return false;
}
