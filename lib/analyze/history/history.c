// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/history/history.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "analyze/history/packing.h"
#include "base/compare.h"
#include "store/session_dir.h"

#define MAX_CACHED_BYTES (64 << 20)
#define PART_NUMBERS(part)                                                             \
	NUMBERS((part)->id, (part)->resolution, (part)->start, (part)->extent.since,   \
		(part)->extent.until, (part)->first, (part)->last, (part)->has_parent, \
		(part)->has_children, (part)->thinned, (part)->bytes)
/* What a part takes beyond its blobs, about. */
#define PART_OVERHEAD 128

int history__open_as(const char *folder, const char *name, enum database_use use,
		     struct history **out, struct error *err)
{
	CLEANUP(history__close) struct history *history = calloc(1, sizeof(*history));
	autobuf struct buf path = { 0 };
	struct stat status;

	buf__printf(&path, "%s/" HISTORY_DIR "/%s", folder, name);
	if (!history || path.failed)
		return error__oom(err);
	if (use <= DATABASE_WRITE && !strcmp(name, HISTORY_DATABASE) &&
	    !stat((char *)path.data, &status) && !status.st_size &&
	    history_progress__read(AT_FDCWD, folder).until)
		return error__set(err, EBADMSG, "%s is damaged: it has been emptied", path.data);
	history->dictionary.database = &history->database;
	if (database__open(&history->database, (char *)path.data, use, err))
		return -err->code;
	*out = TAKE_PTR(history);
	return 0;
}

int history__open(const char *folder, bool writable, struct history **out, struct error *err)
{
	return history__open_as(folder, HISTORY_DATABASE, writable ? DATABASE_WRITE : DATABASE_READ,
				out, err);
}

void history__close(struct history *history)
{
	if (!history)
		return;
	dictionary__forget(&history->dictionary);
	database__close(&history->database);
	free(history);
}

int history__commit(struct history *history, struct error *err)
{
	if (history->dictionary.cached_bytes > MAX_CACHED_BYTES)
		dictionary__forget(&history->dictionary);
	return database__execute(&history->database, "COMMIT; BEGIN IMMEDIATE", err);
}

void history_parts__release(struct history_parts *parts)
{
	free(TAKE_PTR(parts->items));
	parts->count = 0;
}

int ranges__add(struct ranges *ranges, struct range range)
{
	struct range *slot = ARRAY_APPEND(ranges->items, ranges->count);

	if (slot)
		*slot = range;
	return slot ? 0 : -ENOMEM;
}

const struct range *ranges__find(const struct ranges *ranges, struct range range)
{
	for (size_t i = 0; i < ranges->count; i++)
		if (range__overlaps(ranges->items[i], range))
			return &ranges->items[i];
	return NULL;
}

void ranges__release(struct ranges *ranges)
{
	free(TAKE_PTR(ranges->items));
	ranges->count = 0;
}

int history_part__by_time(const void *left, const void *right)
{
	const struct history_part *a = left, *b = right;

	return COMPARE(a->extent.since, b->extent.since);
}

static bool is_sound(const struct history_part *part)
{
	return part->resolution < NR_RESOLUTIONS &&
	       !(part->start % resolution__length(part->resolution)) &&
	       part->start <= part->extent.since && part->extent.since < part->extent.until &&
	       part->extent.until - part->start <= resolution__length(part->resolution) &&
	       part->first >= 0 && part->first <= part->last && part->last < INT64_MAX &&
	       (part->resolution == RESOLUTION_MINUTE ?
			!part->has_children && part->first == part->last :
			part->first) &&
	       part->id > 0 && part->id < INT64_MAX / NR_SUMMARY_TABLES - 1;
}

int history__list(struct history *history, const char *sql, const int64_t *numbers, size_t count,
		  struct history_parts *parts, struct error *err)
{
	autoreset sqlite3_stmt *query =
		database__query(&history->database, sql, numbers, count, err);
	int ret;

	while ((ret = database__step(&history->database, query, err)) > 0) {
		struct history_part *part = ARRAY_APPEND(parts->items, parts->count);
		int64_t n[11];

		if (!part)
			return error__oom(err);
		for (size_t i = 0; i < ARRAY_SIZE(n); i++)
			n[i] = sqlite3_column_int64(query, (int)i);
		*part = (struct history_part){ n[0], n[1], n[2], { n[3], n[4] }, n[5],
					       n[6], n[7], n[8], n[9],		 n[10] };
		if (is_sound(part))
			continue;
		parts->count--;
		return database__damaged(&history->database, "a part makes no sense", err);
	}
	return ret;
}

int history__roots(struct history *history, struct history_parts *parts, struct error *err)
{
	return history__list(history, PARTS_WHERE "NOT has_parent ORDER BY first", NO_NUMBERS,
			     parts, err);
}

int history__children(struct history *history, const struct history_part *parent,
		      struct history_parts *parts, struct error *err)
{
	size_t start = parts->count;
	int64_t next = parent->first, last = parent->last;
	int ret = history__list(history,
				PARTS_WHERE "grain = ? AND first BETWEEN ? AND ? ORDER BY first",
				NUMBERS((int)parent->resolution - 1, next, last), parts, err);

	for (size_t i = start; !ret && i < parts->count && parts->items[i].first == next; i++)
		next = parts->items[i].last + 1;
	if (!ret && next != last + 1)
		return database__damaged(&history->database, "a minute or an hour is missing", err);
	return ret;
}

int history__parts_from(struct history *history, enum resolution resolution, int64_t serial,
			size_t limit, struct history_parts *parts, struct error *err)
{
	return history__list(history,
			     PARTS_WHERE
			     "grain = ?1 AND last >= ?2 AND"
			     " first >= coalesce((SELECT max(first) FROM parts"
			     " WHERE grain = ?1 AND first <= ?2), 0) ORDER BY first LIMIT ?3",
			     NUMBERS(resolution, serial, limit), parts, err);
}

/* table is NR_SUMMARY_TABLES for the head. */
static int load_blob(struct history *history, const struct history_part *part, size_t table,
		     struct summary *summary, struct error *err)
{
	struct database *database = &history->database;
	bool head = table == NR_SUMMARY_TABLES;
	autoreset sqlite3_stmt *query = database__query(
		database,
		head ? "SELECT head FROM parts WHERE id = ?" : "SELECT data FROM sums WHERE id = ?",
		NUMBERS(head ? part->id : part->id * NR_SUMMARY_TABLES + (int)table), err);
	int ret = database__step(database, query, err);
	const void *data = ret > 0 ? sqlite3_column_blob(query, 0) : NULL;
	size_t size = data ? sqlite3_column_bytes(query, 0) : 0;

	if (ret < 0)
		return ret;
	if (!data && sqlite3_errcode(database->sqlite) == SQLITE_NOMEM)
		return error__oom(err);
	return database__explain(database,
				 head ? summary__unpack_head(summary, data, size) :
					summary__unpack_table(summary, table, data, size),
				 err);
}

static struct range extent_of(const struct history_part *part, const struct summary *summary)
{
	struct range slot = { part->start, part->start + resolution__length(part->resolution) };
	struct range extent = { 0 };

	if (summary->nr_spans)
		extent = range__overlap(
			range__hull(*summary->spans, summary->spans[summary->nr_spans - 1]), slot);
	return range__length(&extent) ? extent : slot;
}

int history__load(struct history *history, const struct history_part *part, unsigned int tables,
		  struct summary *summary, struct error *err)
{
	int ret = load_blob(history, part, NR_SUMMARY_TABLES, summary, err);
	struct range extent = extent_of(part, summary);

	if (!ret && part->extent.until && memcmp(&extent, &part->extent, sizeof(extent)) != 0)
		return database__damaged(&history->database, "a part has the wrong time", err);
	for (size_t table = 0; !ret && table < NR_SUMMARY_TABLES; table++)
		if (tables & 1 << table)
			ret = load_blob(history, part, table, summary, err);
	return ret;
}

int history__store(struct history *history, struct history_part *part, struct summary *summary,
		   struct error *err)
{
	struct database *database = &history->database;
	autobuf struct buf blob = { 0 };
	int ret = summary__fold_keys(summary, &history->dictionary, err);
	int64_t row;

	if (!ret && !part->id)
		ret = database__number(database, "SELECT coalesce(max(id), 0) + 1 FROM parts",
				       NO_NUMBERS, &part->id, err);
	if (!ret && part->thinned)
		ret = database__allow_tight(database, err);
	part->extent = extent_of(part, summary);
	part->bytes = PART_OVERHEAD;
	for (int table = 0; !ret && table < NR_SUMMARY_TABLES; table++) {
		ret = database__explain(
			database, summary__pack_table(summary, table, part->thinned, &blob), err);
		if (!ret)
			ret = database__with_blob(database,
						  "INSERT OR REPLACE INTO sums VALUES (?, ?)",
						  NUMBERS(part->id * NR_SUMMARY_TABLES + table),
						  blob.data, blob.size, &row, err);
		part->bytes += TAKE(blob.size, 0);
	}
	ret = ret ?: database__explain(database, summary__pack_head(summary, &blob), err);
	part->bytes += blob.size;
	if (ret)
		return ret;
	return database__with_blob(database,
				   "INSERT OR REPLACE INTO parts (" PART_COLUMNS ", head)"
				   " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
				   PART_NUMBERS(part), blob.data, blob.size, &row, err);
}

int history__update(struct history *history, const struct history_part *part, struct error *err)
{
	return database__run(&history->database,
			     "UPDATE parts SET first = ?, last = ?, has_parent = ?,"
			     " has_children = ?, thinned = ? WHERE id = ?",
			     NUMBERS(part->first, part->last, part->has_parent, part->has_children,
				     part->thinned, part->id),
			     err);
}

int history__delete(struct history *history, const struct history_part *part, struct error *err)
{
	struct database *database = &history->database;
	int64_t first = part->id * NR_SUMMARY_TABLES;

	if (database__run(database, "DELETE FROM parts WHERE id = ?", NUMBERS(part->id), err))
		return -err->code;
	return database__run(database, "DELETE FROM sums WHERE id BETWEEN ? AND ?",
			     NUMBERS(first, first + NR_SUMMARY_TABLES - 1), err);
}
