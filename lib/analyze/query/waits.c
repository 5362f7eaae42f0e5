// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/query/waits.h"

#include <ctype.h>

#define PREFIX WAIT_LABEL "="

const char *const wait_names[NR_WAIT_KINDS] = {
	[WAIT_RUN_QUEUE] = "run-queue", [WAIT_LOCK] = "lock",	[WAIT_DISK] = "disk",
	[WAIT_NETWORK] = "network",	[WAIT_SLEEP] = "sleep", [WAIT_CHILD] = "child",
	[WAIT_OTHER] = "other",		[WAIT_IDLE] = "idle",
};

static int add_kind(struct filter *filter, const char *name)
{
	char pair[32];

	snprintf(pair, sizeof(pair), PREFIX "%s", name);
	return strings__add(&filter->lists[DIM_LABELS], pair) < 0 ? -ENOMEM : 0;
}

/* "Run queue", "run_queue" and "runqueue" are all one. */
static bool has_same_letters(const char *typed, size_t length, const char *name)
{
	for (size_t i = 0; i < length; i++) {
		name += *name == '-';
		if (!strchr("-_ \t\r\n", typed[i]) && tolower((unsigned char)typed[i]) != *name++)
			return false;
	}
	return !*name;
}

static const char *find_kind(const char *typed, size_t length)
{
	for (size_t i = 0; i < NR_WAIT_KINDS; i++)
		if (has_same_letters(typed, length, wait_names[i]))
			return wait_names[i];
	return has_same_letters(typed, length, WAIT_NONE_NAME) ? "" : NULL;
}

size_t filter__count_waits(const struct filter *filter)
{
	size_t count = 0;

	for (size_t i = 0; i < filter->lists[DIM_LABELS].count; i++)
		count += !strncmp(filter->lists[DIM_LABELS].items[i], PREFIX, strlen(PREFIX));
	return count;
}

static bool leaves_out_only_idle(const struct filter *filter)
{
	return filter__count_waits(filter) == NR_WAIT_KINDS &&
	       strings__find(&filter->lists[DIM_LABELS], PREFIX "idle") < 0;
}

static int refuse_both(struct error *err)
{
	return error__usage(err, "--wait says which kinds to keep, so leave out --no-idle");
}

int filter__add_waits(struct filter *filter, const char *list, struct error *err)
{
	if (leaves_out_only_idle(filter))
		return refuse_both(err);
	do {
		size_t length = strcspn(list, ",");
		const char *name = find_kind(list, length);

		if (!name) {
			error__usage(err, "there is no kind of wait '%.*s'", (int)MIN(length, 64),
				     list);
			return error__cure(
				err, "Choose from run-queue, lock, disk, network, sleep, child, "
				     "other and idle; or " WAIT_NONE_NAME " for time on a CPU.");
		}
		if (add_kind(filter, name))
			return error__oom(err);
		list += length + !!list[length];
	} while (*list);
	return 0;
}

int filter__leave_out_idle(struct filter *filter, struct error *err)
{
	if (filter__count_waits(filter) && !leaves_out_only_idle(filter))
		return refuse_both(err);
	for (size_t i = 0; i < NR_WAIT_KINDS; i++)
		if (add_kind(filter, i == WAIT_IDLE ? "" : wait_names[i]))
			return error__oom(err);
	return 0;
}

static bool is_off_cpu(const struct header *header, size_t event)
{
	return !strcmp(header->events[event].name, OFF_CPU_EVENT);
}

bool header__is_part_of_wall(const struct header *header, size_t event)
{
	size_t clock = SIZE_MAX, off_cpu = SIZE_MAX;

	if (!attr__is_cpu_time(&header->events[event].attr) && !is_off_cpu(header, event))
		return false;
	for (size_t i = header->nr_events; i-- > 0;) {
		if (attr__is_cpu_time(&header->events[i].attr))
			clock = i;
		if (is_off_cpu(header, i))
			off_cpu = i;
	}
	return clock != SIZE_MAX && off_cpu != SIZE_MAX && (event == clock || event == off_cpu);
}
