// SPDX-License-Identifier: GPL-2.0-only
/* Prints what inspect found, for people. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "ctl/inspect/inspect.h"

#define LABEL "%-12s"
#define LINE_WIDTH 100
#define TEXT(object, key) PRINTABLE(json__string(object, key))

static void print_value(const json_t *value)
{
	const char *key, *separator = "";
	json_t *member;
	size_t i;

	if (json_is_string(value)) {
		fputs(PRINTABLE(json_string_value(value)), stdout);
	} else if (json_is_array(value)) {
		putchar('[');
		json_array_foreach(value, i, member) {
			fputs(i ? " " : "", stdout);
			print_value(member);
		}
		putchar(']');
	} else if (json_is_object(value)) {
		json_object_foreach((json_t *)value, key, member) {
			printf("%s%s=", TAKE(separator, ","), key);
			print_value(member);
		}
	} else {
		printf("%" JSON_INTEGER_FORMAT, json_integer_value(value));
	}
}

void inspect__print_record(const json_t *record)
{
	const char *key;
	json_t *value;

	printf("%#10" PRIx64 " %s (%" PRIu64 ")", json__count(record, "offset"),
	       json__string(record, "type"), json__count(record, "type_id"));
	json_object_foreach((json_t *)record, key, value) {
		if (!strcmp(key, "offset") || !strcmp(key, "type") || !strcmp(key, "type_id"))
			continue;
		printf(" %s=", key);
		print_value(value);
	}
	putchar('\n');
}

static void print_origin(const json_t *summary)
{
	static const char *const keys[] = { "hostname", "os_release", "version", "arch",
					    "cpu",	"cpuid",      "cpus" };
	const json_t *cmdline = json_object_get(summary, "cmdline"), *word;
	size_t i;

	printf(LABEL "%s, %s-endian%s%s\n", "mode", TEXT(summary, "mode"),
	       TEXT(summary, "byte_order"),
	       json_is_true(json_object_get(summary, "compressed")) ? ", compressed" : "",
	       json_is_true(json_object_get(summary, "truncated")) ? ", truncated" : "");
	printf(LABEL "%s\n", "checksum", TEXT(summary, "checksum"));
	for (i = 0; i < ARRAY_SIZE(keys); i++) {
		if (!json_object_get(summary, keys[i]))
			continue;
		printf(LABEL, keys[i]);
		print_value(json_object_get(summary, keys[i]));
		putchar('\n');
	}
	json_array_foreach(cmdline, i, word) {
		printf(i ? "%s" : LABEL, i ? " " : "cmdline");
		print_value(word);
	}
	fputs(i ? "\n" : "", stdout);
}

static void print_features(const json_t *summary)
{
	const json_t *names = json_object_get(summary, "feature_names"), *number;
	int column = printf(LABEL, "features");
	size_t i;

	json_array_foreach(json_object_get(summary, "features"), i, number) {
		const char *name = json_string_value(json_array_get(names, i)) ?: "";

		if (i && column + strlen(name) + 8 > LINE_WIDTH)
			column = printf(",\n" LABEL, "") - 2;
		else if (i)
			column += printf(", ");
		column += printf("%s (%" JSON_INTEGER_FORMAT ")", name, json_integer_value(number));
	}
	puts(i ? "" : "none");
}

static void print_time(const json_t *summary, const char *label, const char *key)
{
	const json_t *clock = json_object_get(summary, "clock");
	uint64_t time = json__count(summary, key);
	uint64_t wall = json__count(clock, "wall_time") + time - json__count(clock, "time");
	time_t seconds = wall / SEC;
	char text[64];
	struct tm local;

	printf(LABEL "%" PRIu64 ".%09" PRIu64, label, time / SEC, time % SEC);
	if (clock && localtime_r(&seconds, &local) &&
	    strftime(text, sizeof(text), "%F %T %Z", &local))
		printf(" (%s)", text);
	putchar('\n');
}

static void print_events(const json_t *summary)
{
	const json_t *entry, *member;
	size_t i, j;

	json_array_foreach(json_object_get(summary, "attrs"), i, entry) {
		const char *rate = json_object_get(entry, "period") ? "period" : "frequency";

		printf(LABEL "%s: type %" PRIu64 ", config %s, %s %" PRIu64, i ? "" : "events",
		       TEXT(entry, "name"), json__count(entry, "type"), TEXT(entry, "config"), rate,
		       json__count(entry, rate));
		if (json_object_get(entry, "samples"))
			printf(", %" PRIu64 " samples", json__count(entry, "samples"));
		if (json__count(entry, "lost_samples"))
			printf(", %" PRIu64 " lost", json__count(entry, "lost_samples"));
		putchar('\n');
	}
	json_array_foreach(json_object_get(summary, "groups"), i, entry) {
		const char *name = json__string(entry, "name");

		printf(LABEL "%s{%s", i ? "" : "groups",
		       strcmp(name, ANONYMOUS_GROUP) ? PRINTABLE(name) : "", TEXT(entry, "leader"));
		json_array_foreach(json_object_get(entry, "members"), j, member) {
			putchar(',');
			print_value(member);
		}
		puts("}");
	}
}

static void print_counts(const json_t *summary)
{
	const json_t *types = json_object_get(summary, "record_types");
	json_t *records = json_object_get(summary, "records"), *count;
	const char *label = "records", *key;

	json_object_foreach(records, key, count) {
		char name[64];

		snprintf(name, sizeof(name), "%s (%" PRIu64 ")", key, json__count(types, key));
		printf(LABEL "%-24s %12" JSON_INTEGER_FORMAT "\n", TAKE(label, ""), name,
		       json_integer_value(count));
	}
	if (records)
		printf(LABEL "%" PRIu64 " samples by LOST_SAMPLES, %" PRIu64 " records by LOST\n",
		       "lost", json__count(summary, "lost_samples"),
		       json__count(summary, "lost_records"));
}

void inspect__print_summary(const json_t *summary)
{
	uint64_t first = json__count(summary, "first_time"),
		 last = json__count(summary, "last_time");

	print_origin(summary);
	print_features(summary);
	printf(LABEL "%zu\n", "build-ids", json_array_size(json_object_get(summary, "build_ids")));
	print_events(summary);
	if (last) {
		print_time(summary, "first", "first_time");
		print_time(summary, "last", "last_time");
		printf(LABEL "%s\n", "span", SPAN_TEXT(last - MIN(first, last)));
	}
	print_counts(summary);
}
