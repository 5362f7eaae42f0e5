// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/query/events.h"

#include <fnmatch.h>

#define MODIFIERS "ukhIGHpPSDWebR"

char *event__unique_name(char out[EVENT_TEXT_MAX], const struct header *header, size_t event)
{
	const char *name = header->events[event].name;
	size_t count = 1;

	for (size_t i = 0; i < event; i++)
		count += !strcmp(header->events[i].name, name);
	if (count > 1)
		snprintf(out, EVENT_TEXT_MAX, "%.480s#%zu", name, count);
	else
		snprintf(out, EVENT_TEXT_MAX, "%s", name);
	return out;
}

static const char *usual_name(const char *name)
{
	static const char *const aliases[][2] = {
		{ "cpu-cycles", "cycles" },	    { "branch-instructions", "branches" },
		{ "faults", "page-faults" },	    { "cs", "context-switches" },
		{ "migrations", "cpu-migrations" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(aliases); i++)
		if (!strcasecmp(name, aliases[i][0]))
			return aliases[i][1];
	return name;
}

static bool same_event(const char *a, const char *b)
{
	return !strcasecmp(usual_name(a), usual_name(b));
}

#define SET_PART(part, text, length) snprintf(part, sizeof(part), "%.*s", (int)(length), text)

static void take_modifiers(struct event_parts *parts)
{
	char *mark = strrchr(parts->event, ':');

	if (mark && !mark[1 + strspn(mark + 1, MODIFIERS)]) {
		SET_PART(parts->modifiers, mark + 1, strlen(mark + 1));
		*mark = '\0';
	}
}

/* How often an event samples does not change what it counts. */
static void take_terms(struct event_parts *parts, const char *at, const char *end)
{
	for (size_t length; at < end; at += length + 1) {
		size_t used = strlen(parts->terms);

		length = strcspn(at, ",/#");
		if (length && strncmp(at, "period=", strlen("period=")) != 0 &&
		    strncmp(at, "freq=", strlen("freq=")) != 0)
			snprintf(parts->terms + used, sizeof(parts->terms) - used, "%s%.*s",
				 used ? "," : "", (int)length, at);
	}
}

void event__split(const char *recorded, struct event_parts *parts)
{
	size_t head = strcspn(recorded, "/#"), first;
	const char *body = recorded + head + 1, *end, *number = strchrnul(recorded, '#');

	*parts = (struct event_parts){ 0 };
	SET_PART(parts->number, number, strlen(number));
	if (recorded[head] != '/') {
		SET_PART(parts->event, recorded, head);
		take_modifiers(parts);
		return;
	}
	SET_PART(parts->pmu, recorded, head);
	end = body + strcspn(body, "/#");
	first = strcspn(body, ",/#=");
	if (body[first] != '=') {
		SET_PART(parts->event, body, first);
		body += first;
	}
	take_terms(parts, body, end);
	take_modifiers(parts);
	end += strspn(end, "/:");
	if (end < number)
		SET_PART(parts->modifiers, end, number - end);
}

bool pmu_name__is_core(const char *name)
{
	return !fnmatch("cpu_*", name, FNM_CASEFOLD) ||
	       !fnmatch("armv[0-9]*", name, FNM_CASEFOLD) ||
	       !fnmatch("apple_*_pmu", name, FNM_CASEFOLD);
}

char *event_parts__stem(const struct event_parts *parts, char out[EVENT_TEXT_MAX])
{
	const char *pmu = pmu_name__is_core(parts->pmu) ? "" : parts->pmu;

	if (*pmu && !*parts->event && !*parts->terms)
		snprintf(out, EVENT_TEXT_MAX, "%s%s%s", pmu, *parts->modifiers ? ":" : "",
			 parts->modifiers);
	else if (*pmu || !*parts->event)
		snprintf(out, EVENT_TEXT_MAX, "%s/%s%s%s/%s", *pmu ? pmu : "cpu", parts->event,
			 *parts->event && *parts->terms ? "," : "", parts->terms, parts->modifiers);
	else if (*parts->terms)
		snprintf(out, EVENT_TEXT_MAX, "%s/%s/%s", parts->event, parts->terms,
			 parts->modifiers);
	else
		snprintf(out, EVENT_TEXT_MAX, "%s%s%s", parts->event, *parts->modifiers ? ":" : "",
			 parts->modifiers);
	return out;
}

char *event_parts__meaning(const struct event_parts *parts, char out[EVENT_TEXT_MAX])
{
	struct event_parts plain = *parts;
	char *next = plain.modifiers;

	snprintf(plain.event, sizeof(plain.event), "%s", usual_name(parts->event));
	for (const char *mode = "ukhIGH"; *mode; mode++)
		if (strchr(parts->modifiers, *mode))
			*next++ = *mode;
	*next = '\0';
	return event_parts__stem(&plain, out);
}

/* What a name leaves out may be anything. */
static bool allows(const char *wanted, const char *found)
{
	return !*wanted || !strcmp(wanted, found);
}

static bool is_named(const char *recorded, const char *name)
{
	struct event_parts found, wanted;
	char stem[EVENT_TEXT_MAX];

	if (same_event(recorded, name))
		return true;
	event__split(recorded, &found);
	event__split(name, &wanted);
	/* What stands before the slash is an event in event/terms/. */
	if (*found.pmu && same_event(found.pmu, name))
		return true;
	if (*wanted.number && strcmp(wanted.number, found.number) != 0)
		return false;
	if (pmu_name__is_core(found.pmu) && *wanted.pmu &&
	    !strncasecmp(event_parts__stem(&found, stem), name, strcspn(name, "#")) &&
	    strlen(stem) == strcspn(name, "#"))
		return true;
	if ((*wanted.pmu && strcasecmp(wanted.pmu, found.pmu) != 0) ||
	    !same_event(wanted.event, found.event) ||
	    ((*wanted.terms || !*wanted.event) && strcasecmp(wanted.terms, found.terms) != 0))
		return false;
	return (*wanted.event || *wanted.terms) && allows(wanted.modifiers, found.modifiers);
}

static bool is_clock(const char *recorded)
{
	return is_named(recorded, "cpu-clock") || is_named(recorded, "task-clock");
}

bool event__is_cycles(const char *recorded)
{
	return is_named(recorded, "cycles") || is_named(recorded, "cpu_cycles");
}

bool event__is_named(const char *recorded, const char *name)
{
	return is_named(recorded, name) || (!strcasecmp(name, CPU_TIME_EVENT) &&
					    (is_clock(recorded) || event__is_cycles(recorded)));
}

bool event__is_dummy(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY;
}
