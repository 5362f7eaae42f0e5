// SPDX-License-Identifier: GPL-2.0-only
/* A session's status, as a person reads it. */
#include "ctl/session/session_print.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "analyze/query/when.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "ctl/common/ctl.h"

/* A few stacks are cut on any host, and a short report need not say so. */
#define POOR_STACK_SHARE 0.95
#define TEXT(object, key) PRINTABLE(json__string(object, key))

static uint64_t sum_of_groups(const json_t *status, const char *key)
{
	const json_t *group;
	uint64_t sum = 0;
	size_t i;

	json_array_foreach(json_object_get(status, "groups"), i, group)
		sum += json__count(group, key);
	return sum;
}

void session_print__fallbacks(const json_t *status)
{
	const json_t *fallback;
	size_t i;

	json_array_foreach(json_object_get(status, "fallbacks"), i, fallback)
		ctl__notice("fallback %s: %s", json__string(fallback, "feature"),
			    json__string(fallback, "effect"));
}

/* The share of whole stacks, rounded down, and the main cause of the rest with its cure. */
static void print_stacks(FILE *out, const json_t *status, double if_at_most)
{
	const json_t *stacks = json_object_get(status, "stacks");
	const json_t *share = json_object_get(stacks, "whole_stack_share");

	if (!share || json_number_value(share) > if_at_most)
		return;
	fprintf(out, "  %-10s %.1f%% whole", "stacks", floor(1000 * json_number_value(share)) / 10);
	if (*json__string(stacks, "cause"))
		fprintf(out, "; most often, %s\n  %-10s cure: %s", TEXT(stacks, "cause"), "",
			TEXT(stacks, "cure"));
	fputc('\n', out);
}

void session_print__totals(FILE *out, const json_t *status)
{
	uint64_t files = json__count(status, "files");

	if (*json__string(status, "name"))
		fprintf(out, "%s: ", TEXT(status, "name"));
	fprintf(out,
		"%" PRIu64 " samples, %" PRIu64 " lost, %" PRIu64 " throttled, %" PRIu64
		" side-band records lost",
		sum_of_groups(status, "samples"), sum_of_groups(status, "lost"),
		sum_of_groups(status, "throttled"), json__count(status, "lost_sideband"));
	if (*json__string(status, "directory"))
		fprintf(out, "; %" PRIu64 " file%s, %s, in %s", files, files == 1 ? "" : "s",
			SIZE_TEXT(json__count(status, "bytes")), TEXT(status, "directory"));
	fputc('\n', out);
	print_stacks(out, status, POOR_STACK_SHARE);
}

/* Prints nothing if the object has no such text. */
static void print_field(const char *label, const json_t *object, const char *key)
{
	if (*json__string(object, key))
		printf("  %-10s %s\n", label, TEXT(object, key));
}

static void print_group(const json_t *group)
{
	const json_t *share = json_object_get(group, "counted_share"), *count;
	const char *event;

	printf("  %-10s %s: %" PRIu64 " samples, %" PRIu64 " lost, %" PRIu64 " throttled", "group",
	       TEXT(group, "leader"), json__count(group, "samples"), json__count(group, "lost"),
	       json__count(group, "throttled"));
	if (json_is_number(share) && json_number_value(share) < 0.9995)
		printf(", counted %.1f%% of the time", 100 * json_number_value(share));
	putchar('\n');
	json_object_foreach(json_object_get(group, "counts"), event, count) {
		const json_t *own =
			json_object_get(json_object_get(group, "member_samples"), event);

		printf("  %-10s %20lld  %s", "", json_integer_value(count), PRINTABLE(event));
		if (own)
			printf(" (%lld samples)", json_integer_value(own));
		putchar('\n');
	}
}

static void print_history(const json_t *history)
{
	struct range reach = { json__count(history, "since") * SEC,
			       json__count(history, "until") * SEC };

	if (!history)
		return;
	printf("  %-10s %s%s%s; files to be summed: %" PRIu64, "history",
	       SIZE_TEXT(json__count(history, "bytes")), reach.until ? ", " : "",
	       reach.until ? RANGE_TEXT(&reach) : "", json__count(history, "backlog_files"));
	if (json__count(history, "missed_files"))
		printf(", deleted before they were: %" PRIu64,
		       json__count(history, "missed_files"));
	putchar('\n');
	print_field("history", history, "error");
	print_field("history", history, "shortfall");
}

void session_print__details(const json_t *status)
{
	const json_t *item;
	size_t i;

	printf("%s: %s\n", TEXT(status, "name"), TEXT(status, "state"));
	print_field("reason", status, "reason");
	print_field("error", status, "error");
	print_field("cure", status, "cure");
	print_field("warning", status, "warning");
	print_field("disk", status, "disk");
	print_field("notice", status, "target_notice");
	if (json_array_size(json_object_get(status, "options"))) {
		printf("  %-10s", "options");
		json_array_foreach(json_object_get(status, "options"), i, item)
			printf(" %s",
			       json_is_string(item) ? PRINTABLE(json_string_value(item)) : "");
		putchar('\n');
	}
	printf("  %-10s %" PRIu64 ", %s, in %s\n", "files", json__count(status, "files"),
	       SIZE_TEXT(json__count(status, "bytes")), TEXT(status, "directory"));
	print_history(json_object_get(status, "history"));
	json_array_foreach(json_object_get(status, "groups"), i, item)
		print_group(item);
	print_stacks(stdout, status, 1);
	if (json__count(status, "lost_sideband"))
		printf("  %-10s %" PRIu64 " records lost\n", "side-band",
		       json__count(status, "lost_sideband"));
	if (json__count(status, "restarts"))
		printf("  %-10s %" PRIu64 "\n", "restarts", json__count(status, "restarts"));
	if (json__count(status, "not_recorded_ns"))
		printf("  %-10s %.3f s not recorded across restarts\n", "gaps",
		       (double)json__count(status, "not_recorded_ns") / SEC);
	json_array_foreach(json_object_get(status, "fallbacks"), i, item)
		printf("  %-10s %s: %s\n", "fallback", TEXT(item, "feature"), TEXT(item, "effect"));
}

static void print_row(int width, const json_t *status)
{
	const json_t *item;
	size_t i;

	printf("%-*s  %-10s %12" PRIu64 " %9" PRIu64 " %6" PRIu64 " %10s ", width,
	       TEXT(status, "name"), TEXT(status, "state"), sum_of_groups(status, "samples"),
	       sum_of_groups(status, "lost"), json__count(status, "files"),
	       SIZE_TEXT(json__count(status, "bytes")));
	json_array_foreach(json_object_get(status, "groups"), i, item)
		printf(" %s", TEXT(item, "leader"));
	putchar('\n');
	print_field("error", status, "error");
	print_field("warning", status, "warning");
	print_field("disk", status, "disk");
	print_field("history", json_object_get(status, "history"), "error");
	print_field("history", json_object_get(status, "history"), "shortfall");
	print_field("notice", status, "target_notice");
	print_stacks(stdout, status, POOR_STACK_SHARE);
	json_array_foreach(json_object_get(status, "fallbacks"), i, item)
		print_field("fallback", item, "effect");
}

void session_print__table(const json_t *sessions)
{
	int width = strlen("NAME");
	const json_t *status;
	size_t i;

	json_array_foreach(sessions, i, status)
		width = MAX(width, (int)strlen(json__string(status, "name")));
	printf("%-*s  %-10s %12s %9s %6s %10s  %s\n", width, "NAME", "STATE", "SAMPLES", "LOST",
	       "FILES", "SIZE", "LEADERS");
	json_array_foreach(sessions, i, status)
		print_row(width, status);
}
