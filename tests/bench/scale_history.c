// SPDX-License-Identifier: GPL-2.0-only
/*
 * scale_history RECORDING FOLDER DAYS END: makes the history of a busy host of 64 CPUs from a
 * recording with {cpu-clock,...}:S. It has DAYS by the hour up to the Unix time END, a midnight,
 * and the last seven of them by the minute too.
 *
 * Sixty minutes are drawn, and summed into their hour, and a day of 24 of those. All the others are
 * copies. It prints the samples of one hour.
 */
#include <inttypes.h>

#include "analyze/history/growth.h"
#include "analyze/history/packing.h"
#include "drawn_minutes.h"
#include "store/session_dir.h"

#define CPUS 64
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

static struct history *history;

/* The copy's serials are those of its minutes, counted from the first of all. */
static void copy(const struct history_part *model, uint64_t start, uint64_t first,
		 bool has_children)
{
	struct range span = { start, start + resolution__length(model->resolution) };
	autosummary struct summary summary = EMPTY_SUMMARY;
	struct database *database = &history->database;
	autobuf struct buf head = { 0 };
	autoreset sqlite3_stmt *insert = database__query(
		database, "INSERT INTO parts VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
		NUMBERS(model->resolution, start, start, span.until,
			1000 + (start - first) / MINUTE, 999 + (span.until - first) / MINUTE,
			model->resolution != RESOLUTION_DAY, has_children, model->thinned,
			model->bytes),
		&err);

	check(history__load(history, model, 0, &summary, &err));
	summary.nr_spans = 0;
	check(database__explain(database,
				spans__cover(&summary.spans, &summary.nr_spans, span) ?:
					summary__pack_head(&summary, &head),
				&err));
	sqlite3_bind_blob64(insert, 11, head.data, head.size, SQLITE_STATIC);
	check(database__step(database, insert, &err));
	check(database__run(database,
			    "INSERT INTO sums SELECT id + 3 * (?1 - ?2), data FROM sums"
			    " WHERE id BETWEEN 3 * ?2 AND 3 * ?2 + 2",
			    NUMBERS(sqlite3_last_insert_rowid(database->sqlite), model->id), &err));
}

/* Ageing does the same to each old part in turn, when a week and a year would not fit otherwise. */
static void thin_to_fit(struct history_parts *minutes, struct history_part *hour,
			struct history_part *day, uint64_t days)
{
	for (unsigned int level = 1; level <= 2; level++) {
		uint64_t bytes = days * (24 * hour->bytes + day->bytes);

		for (size_t i = 0; i < minutes->count; i++)
			bytes += minutes->items[i].bytes * 7 * 24;
		if (bytes + bytes / 16 < DEFAULT_KEEP_HISTORY)
			return;
		for (size_t i = 0; i < minutes->count + 2; i++) {
			struct history_part *part = i > 1 ? &minutes->items[i - 2] : i ? hour : day;
			struct history_part old = *part;

			part->thinned = level;
			check(history__store_sum(history, &old, 1, part, &err));
		}
	}
}

int main(int argc, char **argv)
{
	struct history_part hour = { .resolution = RESOLUTION_HOUR },
			    day = { .resolution = RESOLUTION_DAY }, hours[24];
	autoparts struct history_parts minutes = { 0 };
	uint64_t end, first;

	if (argc != 5)
		check(error__usage(&err, "usage: scale_history RECORDING FOLDER DAYS END"));
	end = strtoull(argv[4], NULL, 10) * SEC;
	hour.start = day.start = first = end - strtoull(argv[3], NULL, 10) * DAY;
	check(history__open(argv[2], true, &history, &err));

	printf("%" PRIu64 "\n", add_minutes(history, load_recording(argv[1]), CPUS,
					    (struct range){ first, first + HOUR }));
	check(history__close_minutes(history, 0, &err) ?: history__roots(history, &minutes, &err));
	check(history__store_sum(history, minutes.items, minutes.count, &hour, &err));
	for (size_t i = 0; i < ARRAY_SIZE(hours); i++)
		hours[i] = hour;
	check(history__store_sum(history, hours, ARRAY_SIZE(hours), &day, &err));
	thin_to_fit(&minutes, &hour, &day, (end - first) / DAY);

	for (uint64_t at = first; at < end; at += MINUTE) {
		bool recent = at + 7 * DAY >= end;

		if (recent)
			copy(&minutes.items[at / MINUTE % minutes.count], at, first, false);
		if (!(at % HOUR))
			copy(&hour, at, first, recent);
		if (!(at % DAY))
			copy(&day, at, first, true);
		if (!(at % (recent ? DAY : 16 * DAY)))
			check(history__commit(history, &err));
	}
	for (size_t i = 0; i < minutes.count; i++)
		check(history__delete(history, &minutes.items[i], &err));
	check(history__delete(history, &hour, &err) ?: history__delete(history, &day, &err));
	check(database__set(&history->database, SETTING_SERIAL,
			    (int64_t)(999 + (end - first) / MINUTE), &err));
	check(history__commit(history, &err));
	history__close(history);
	return 0;
}
