// SPDX-License-Identifier: GPL-2.0-only
#include "record/plan/plan.h"

#include <stdarg.h>
#include <string.h>

#define EFFECT_SIZE sizeof(((struct fallback *)NULL)->effect)

void plan__free(struct plan *plan)
{
	if (!plan)
		return;
	plan__for_each_event(event, plan) {
		free(event->name);
		free(event->filter);
	}
	for (size_t i = 0; i < plan->nr_groups; i++)
		free(plan->groups[i].events);
	free(plan->groups);
	buf__release(&plan->tracing_data);
	buf__release(&plan->metric_notes);
	free(plan->fallbacks);
	free(plan);
}

struct perf_event_attr plan__asked_attr(const struct plan *plan, const struct plan_event *event)
{
	struct perf_event_attr attr = event->attr;

	if (!plan->stores_times)
		attr.read_format &= ~(uint64_t)READ_TIMES;
	if (!event->frequency)
		return attr;
	attr.freq = 1;
	attr.sample_freq = event->frequency;
	attr.sample_type |= PERF_SAMPLE_PERIOD;
	if (!event->stores_reads)
		attr.sample_type &= ~(uint64_t)(PERF_SAMPLE_READ | PERF_SAMPLE_STREAM_ID);
	return attr;
}

static struct fallback *find_or_add(struct plan *plan, const char *feature)
{
	struct fallback *fallback;

	for (size_t i = 0; i < plan->nr_fallbacks; i++)
		if (!strcmp(plan->fallbacks[i].feature, feature))
			return &plan->fallbacks[i];
	fallback = ARRAY_APPEND(plan->fallbacks, plan->nr_fallbacks);
	if (fallback)
		snprintf(fallback->feature, sizeof(fallback->feature), "%s", feature);
	return fallback;
}

int plan__add_fallback(struct plan *plan, const char *feature, const char *effect)
{
	struct fallback *fallback = find_or_add(plan, feature);

	if (fallback)
		snprintf(fallback->effect, EFFECT_SIZE, "%s", effect);
	return fallback ? 0 : -ENOMEM;
}

static void add_clause(char *effect, const char *clause)
{
	static const char more[] = "and more";
	char have[EFFECT_SIZE + 4], want[EFFECT_SIZE + 4];
	size_t used = strlen(effect);

	snprintf(have, sizeof(have), "; %s;", effect);
	if (used + strlen(clause) + sizeof(more) + 4 > EFFECT_SIZE && !strstr(have, clause))
		clause = more;
	snprintf(want, sizeof(want), "; %s;", clause);
	if (!strstr(have, want) && !strstr(have, more))
		snprintf(effect + used, EFFECT_SIZE - used, "%s%s", used ? "; " : "", clause);
}

int plan__extend_fallback(struct plan *plan, const char *feature, const char *effect_fmt, ...)
{
	struct fallback *fallback = find_or_add(plan, feature);
	char clauses[EFFECT_SIZE], *rest = clauses;
	va_list args;

	if (!fallback)
		return -ENOMEM;
	va_start(args, effect_fmt);
	vsnprintf(clauses, sizeof(clauses), effect_fmt, args);
	va_end(args);
	while (rest) {
		const char *clause = strsep(&rest, ";");

		add_clause(fallback->effect, clause + (*clause == ' '));
	}
	return 0;
}
