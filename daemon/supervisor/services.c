// SPDX-License-Identifier: GPL-2.0-only
#include "supervisor/services.h"

#include <fnmatch.h>

#include "analyze/profile/profile.h"
#include "analyze/query/events.h"
#include "analyze/query/hybrid.h"
#include "analyze/query/sample_labels.h"
#include "base/labels.h"
#include "base/memory.h"
#include "perfdata/memory_events.h"
#include "system/container/place.h"

/* As in reports. */
#define NO_UNIT "[none]"
#define OTHER_UNITS "[other]"
#define POD_UNIT "[pod]"
/* One message may not have all the units that run, so they want a place for this long. */
#define STILL_RUNNING (90 * SEC)

/* An event that is given again has a number, and counts what the first does. */
int services__name_events(const struct header *header, struct counted_event *events)
{
	struct interner texts = { 0 };
	autofree struct joined_event *joined = hybrid__join(header, &texts);
	int ret = joined ? 0 : -ENOMEM;

	for (size_t i = 0; !ret && i < header->nr_events; i++) {
		if (!fnmatch("*#+([0-9])", joined[i].name, FNM_EXTMATCH) ||
		    member__is_hidden(joined[i].name) || !strcmp(joined[i].name, HELD_EVENT) ||
		    event__is_dummy(&header->events[i].attr))
			continue;
		events[i].is_cycles = event__is_cycles(joined[i].name);
		events[i].name = strdup(joined[i].name);
		ret = events[i].name ? 0 : -ENOMEM;
	}
	interner__release(&texts);
	return ret;
}

static struct service *get_unit(struct services *services, const char *name, enum standing if_new)
{
	size_t size = strlen(name) + 1;
	struct service *unit;

	HASH_FIND_STR(services->units, name, unit);
	if (unit)
		return unit;
	unit = memory__insist(sizeof(*unit) + size);
	*unit = (struct service){ .standing = if_new };
	memcpy(unit->name, name, size);
	HASH_ADD_STR(services->units, name, unit);
	return unit;
}

static void forget_unit(struct services *services, struct service *unit)
{
	HASH_DEL(services->units, unit);
	json_decref(unit->counts);
	free(unit);
}

static struct service *unit_of_cgroup(struct services *services, const char *path)
{
	static const struct header no_labels;
	struct interner texts = { 0 };
	struct labeller labeller = { .texts = &texts };
	const char *set =
		labeller__labels(&labeller, &(struct label_source){ &no_labels, .cgroup = path });
	struct label label;

	labels__get(set ?: "", "unit", &label);
	labeller__release(&labeller);
	interner__release(&texts);
	return *label.value ? get_unit(services, label.value, WAITING) :
			      get_unit(services, NO_UNIT, PERMANENT);
}

/* Each container of a pod has a scope of its own, or no unit at all. So pods go by workload. */
static struct service *unit_of_row(struct services *services, const json_t *row)
{
	const char *path = json__string(row, "path");
	char name[3 * sizeof(struct label)];
	struct container_place place;

	container_place__parse(&place, path);
	if (!*place.pod_uid)
		return unit_of_cgroup(services, path);
	snprintf(name, sizeof(name), "namespace=%s\nunit=" POD_UNIT "\nworkload=%s\n",
		 json__string(row, "namespace"), json__string(row, "workload"));
	return get_unit(services, name, WAITING);
}

static bool is_shown(const struct service *unit)
{
	return unit->standing == PLACED || unit->standing == PERMANENT;
}

static size_t count_units(const struct services *services, enum standing standing)
{
	size_t count = 0;

	for (const struct service *unit = services->units; unit; unit = unit->hh.next)
		count += unit->standing == standing;
	return count;
}

/* A scope's name is seldom used again. */
static bool is_retired_scope(const struct service *unit)
{
	const char *type = unit->standing == RETIRED ? strrchr(unit->name, '.') : NULL;

	return type && !strcmp(type, ".scope");
}

static struct service *find_least_missed(const struct services *services, enum standing standing)
{
	struct service *least = NULL;

	for (struct service *unit = services->units; unit; unit = unit->hh.next)
		if (unit->standing == standing &&
		    (!least || (is_retired_scope(unit) == is_retired_scope(least) ?
					unit->counted_at < least->counted_at :
					is_retired_scope(unit))))
			least = unit;
	return least;
}

/* Those that have been known the longest come first, so no run of new ones can keep them out. */
static void give_places(struct services *services, uint64_t now)
{
	size_t placed = count_units(services, PLACED);

	for (struct service *unit = services->units; unit; unit = unit->hh.next) {
		if (is_shown(unit) || now - unit->counted_at > STILL_RUNNING)
			continue;
		if (placed < SERVICES_PLACES) {
			placed++;
		} else {
			struct service *quietest = find_least_missed(services, PLACED);

			if (now - quietest->counted_at < SERVICES_GRACE)
				return;
			quietest->standing = RETIRED;
		}
		unit->standing = PLACED;
	}
}

static void trim(struct services *services, enum standing standing, size_t most)
{
	for (size_t count = count_units(services, standing); count > most; count--)
		forget_unit(services, find_least_missed(services, standing));
}

static uint64_t add_up(uint64_t sum, uint64_t more)
{
	return MIN(sum + more, INT64_MAX);
}

static void add_row(struct service *unit, json_t *events, const json_t *row)
{
	const json_t *counts = json_object_get(row, "counts");
	const char *event;
	json_t *column;

	unit->cpu_time = add_up(unit->cpu_time, json__count(row, "cpu_ns"));
	unit->counts = unit->counts ?: json_object();
	json_object_foreach(events, event, column) {
		json_int_t count =
			json_integer_value(json_array_get(counts, json_integer_value(column)));

		json_object_set_new(unit->counts, event,
				    json_integer((json_int_t)add_up(
					    json__count(unit->counts, event), MAX(count, 0))));
	}
}

void services__add(struct services *services, const json_t *counted, uint64_t now)
{
	const json_t *rows = json_object_get(counted, "cgroups"), *row;
	const char *given = json__string(counted, "unit");
	autofree struct service **units =
		memory__insist((json_array_size(rows) + 1) * sizeof(struct service *));
	/* It is there from the start, since Prometheus sees no rise in a series' first value. */
	struct service *others = get_unit(services, OTHER_UNITS, PERMANENT);
	size_t i;

	json_decref(TAKE(services->events, json_incref(json_object_get(counted, "events"))));
	services->has_time = json_is_true(json_object_get(counted, "has_time"));
	services->heard_at = now;
	json_array_foreach(rows, i, row) {
		units[i] = *given ? get_unit(services, given, WAITING) : unit_of_row(services, row);
		units[i]->counted_at = now;
	}
	give_places(services, now);
	json_array_foreach(rows, i, row)
		add_row(is_shown(units[i]) ? units[i] : others, services->events, row);
	trim(services, WAITING, SERVICES_WAITING);
	trim(services, RETIRED, SERVICES_RETIRED);
}

static json_t *unit_status(const struct services *services, const struct service *unit)
{
	json_t *counts = json_object(), *labels = NULL, *column;
	const char *event;
	struct label label;

	for (const char *set = unit->name; strchr(set, '\n') && labels__next(&set, &label);) {
		labels = labels ?: json_object();
		if (*label.value)
			json_object_set_new(labels, label.key, json_string(label.value));
	}
	json_object_foreach(services->events, event, column)
		json_object_set_new(counts, event,
				    json_integer((json_int_t)json__count(unit->counts, event)));
	return json_pack("{so* so* so}", "labels", labels, "cpu_seconds",
			 services->has_time ? json_real((double)unit->cpu_time / SEC) : NULL,
			 "counts", counts);
}

json_t *services__status(const struct services *services)
{
	json_t *status = json_object();

	for (const struct service *unit = services->units; unit; unit = unit->hh.next)
		if (is_shown(unit))
			json_object_set_new(status, unit->name, unit_status(services, unit));
	return status;
}

void services__release(struct services *services)
{
	struct service *unit, *next;

	HASH_ITER(hh, services->units, unit, next)
		forget_unit(services, unit);
	json_decref(TAKE_PTR(services->events));
}
