// SPDX-License-Identifier: GPL-2.0-only
/* A query's lists, and what its filter lets through. */
#include "analyze/query/query.h"

#include <stdarg.h>
#include <sys/stat.h>

#include "analyze/query/events.h"
#include "perfdata/off_cpu.h"

#define MAX_JOINED 12

int strings__find(const struct strings *strings, const char *text)
{
	for (size_t i = strings->count; i-- > 0;)
		if (!strcmp(strings->items[i], text))
			return i;
	return -1;
}

int strings__append(struct strings *strings, const char *text)
{
	autofree char *copy = strdup(text);
	char **slot = copy ? ARRAY_APPEND(strings->items, strings->count) : NULL;

	if (!slot)
		return -ENOMEM;
	*slot = TAKE_PTR(copy);
	return strings->count - 1;
}

int strings__add(struct strings *strings, const char *text)
{
	int index = strings__find(strings, text);

	return index >= 0 ? index : strings__append(strings, text);
}

int strings__add_all(struct strings *strings, const struct strings *others)
{
	for (size_t i = 0; i < others->count; i++)
		if (strings__add(strings, others->items[i]) < 0)
			return -ENOMEM;
	return 0;
}

const char *strings__join(const struct strings *strings, struct buf *out)
{
	for (size_t i = 0; i < MIN(strings->count, MAX_JOINED); i++)
		buf__printf(out, "%s%s", i ? ", " : "", strings->items[i]);
	if (strings->count > MAX_JOINED)
		buf__printf(out, " and %zu more", strings->count - MAX_JOINED);
	return out->size && !out->failed ? (char *)out->data : "";
}

void strings__release(struct strings *strings)
{
	while (strings->count)
		free(strings->items[--strings->count]);
	free(TAKE_PTR(strings->items));
}

size_t filter__alternative(const struct filter *filter, enum dimension_id id, const char *item,
			   size_t from)
{
	const struct strings *list = &filter->lists[id];

	while (from < list->count && !dimension__are_alternatives(id, item, list->items[from]))
		from++;
	return from;
}

bool filter__has_but(const struct filter *filter, enum dimension_id id, const char *value,
		     const char *ignored)
{
	const struct strings *list = &filter->lists[id];

	for (size_t i = 0; i < list->count; i++) {
		const char *item = list->items[i];
		size_t at = i;

		if (filter__alternative(filter, id, item, 0) != i ||
		    (ignored && dimension__are_alternatives(id, ignored, item)))
			continue;
		while (value && at < list->count && !dimension__matches(id, value, list->items[at]))
			at = filter__alternative(filter, id, item, at + 1);
		if (!value || at == list->count)
			return false;
	}
	return true;
}

unsigned int filter__dimensions(const struct filter *filter)
{
	unsigned int used = 0;

	for (int id = 0; id < NR_DIMENSIONS; id++)
		used |= filter->lists[id].count ? 1 << id : 0;
	return used;
}

const char *filter__weight(const struct filter *filter, const char *first)
{
	if (filter->events.count)
		return *filter->events.items;
	return event__is_named(first, CPU_TIME_EVENT) ? CPU_TIME_EVENT : first;
}

bool filter__has_event(const struct filter *filter, const char *event)
{
	for (size_t i = 0; i < filter->events.count; i++)
		if (event__is_named(event, filter->events.items[i]))
			return true;
	return !filter->events.count;
}

int filter__check_events(const struct filter *filter, const struct strings *recorded,
			 struct error *err)
{
	autobuf struct buf there = { 0 };

	for (size_t i = 0; i < filter->events.count; i++) {
		const char *name = filter->events.items[i];
		bool found = false;

		for (size_t e = 0; !found && e < recorded->count; e++)
			found = event__is_named(recorded->items[e], name);
		if (found)
			continue;
		error__set(err, ENOENT, "the event '%s' was not recorded", name);
		return error__cure(err, "The events are: %s%s", strings__join(recorded, &there),
				   !strcasecmp(name, WALL_EVENT) ||
						   !strcasecmp(name, OFF_CPU_EVENT) ?
					   "\nRecord with --off-cpu to have this one." :
					   "");
	}
	return 0;
}

void observer__notice(const struct observer *observer, const char *fmt, ...)
{
	char text[1536];
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	if (observer->notice)
		observer->notice(observer->context, text);
}

int observer__progress(const struct observer *observer, const char *doing, uint64_t done,
		       uint64_t total, struct error *err)
{
	return observer->progress ? observer->progress(observer->context, doing, done, total, err) :
				    0;
}

static int pass_progress(void *context, const char *doing, uint64_t done, uint64_t total,
			 struct error *err)
{
	const struct notice_log *log = context;

	return observer__progress(log->next, doing, done, total, err);
}

static void log_notice(void *context, const char *text)
{
	struct notice_log *log = context;

	if (strings__find(&log->notices, text) < 0)
		observer__notice(log->next, "%s", text);
	strings__add(&log->notices, text);
}

struct observer notice_log__observer(struct notice_log *log)
{
	return (struct observer){ pass_progress, log_notice, log };
}

struct range query__asked(const struct query *query, uint64_t now, struct range held)
{
	struct range asked = query->range;

	if (range__is_all(&asked))
		return held;
	asked.since = asked.since ?: held.since;
	asked.until = MIN(asked.until, now);
	return range__hull(asked, held);
}

bool query__is_read_once(const struct query *query)
{
	struct stat status;

	for (size_t i = 0; i < query->sources.count; i++)
		if (!strcmp(query->sources.items[i], "-") ||
		    (!stat(query->sources.items[i], &status) && S_ISFIFO(status.st_mode)))
			return true;
	return false;
}

void query__release(struct query *query)
{
	strings__release(&query->sources);
	strings__release(&query->debug_dirs);
	for (int id = 0; id < NR_DIMENSIONS; id++)
		strings__release(&query->filter.lists[id]);
	strings__release(&query->filter.events);
}
