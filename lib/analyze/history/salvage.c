// SPDX-License-Identifier: GPL-2.0-only
/* Nothing is trusted: blobs and names have checksums, and a row must agree with its blobs. */
#include "analyze/history/salvage.h"

#include <fcntl.h>

#include "analyze/history/dictionary.h"
#include "analyze/history/growth.h"
#include "analyze/history/summed_files.h"
#include "analyze/history/tally.h"
#include "base/compare.h"
#include "store/session_dir.h"

/* In a new id of a path. */
#define IS_WHOLE (UINT64_C(1) << 32)
#define IS_LOST (UINT64_C(1) << 33)
#define PARTS_A_COMMIT 256
#define HURT_NOTICE \
	"the summaries were damaged, and some of their names, stacks or counts are missing"

struct salvager {
	struct history *from, *into;
	struct error *err;
	struct sums new_ids[NR_ENTRY_KINDS];
	struct history_parts parts; /* of the old one */
	struct stored_file *files;
	size_t nr_files;
	uint64_t files_since;
	struct range lost;
	bool part_is_hurt;
};

static void salvager__release(struct salvager *salvager)
{
	history__close(salvager->from);
	for (size_t kind = 0; kind < NR_ENTRY_KINDS; kind++)
		sums__release(&salvager->new_ids[kind]);
	history_parts__release(&salvager->parts);
	free(salvager->files);
}

/* Gives 1 for damage, which is no error here. */
static int excuse(int ret)
{
	return ret == -EBADMSG ? 1 : ret;
}

static int by_resolution(const void *left, const void *right)
{
	const struct history_part *a = left, *b = right;

	return (int)b->resolution - (int)a->resolution ?: COMPARE(a->id, b->id);
}

/* By no index. Past a page that cannot be read, it feels for the next in ever longer strides. */
static int list_parts(struct salvager *salvager)
{
	struct history_parts *parts = &salvager->parts;
	int ret = 1;

	for (int64_t id = 0, good = 0; ret > 0 && id < UINT32_MAX; id += 1 + (id - good) / 64) {
		size_t before = parts->count;

		ret = excuse(history__list(salvager->from, PARTS_WHERE "id >= ? ORDER BY id",
					   NUMBERS(id), parts, salvager->err));
		if (parts->count > before)
			id = good = MAX(id, parts->items[parts->count - 1].id);
	}
	if (parts->count)
		qsort(parts->items, parts->count, sizeof(*parts->items), by_resolution);
	return MIN(ret, 0);
}

/* Gives the id that an entry has in the new dictionary, with the flags above. */
/* NOLINTNEXTLINE(misc-no-recursion): a path has functions, which have nothing. */
static int64_t copy_entry(struct salvager *salvager, enum entry_kind kind, uint32_t id)
{
	struct dictionary *from = &salvager->from->dictionary, *into = &salvager->into->dictionary;
	uint64_t *known = sums__row(&salvager->new_ids[kind], id), whole = 0;
	autobuf struct buf path = { 0 };
	uint32_t *steps, new_id = 0;
	const char *data = NULL;
	size_t size;
	int ret;

	if (!known || *known)
		return known ? (int64_t)*known : error__oom(salvager->err);
	ret = excuse(kind == ENTRY_PATH ?
			     dictionary__path(from, id, &path, &size, salvager->err) :
			     dictionary__get(from, kind, id, &data, &size, salvager->err));
	steps = (uint32_t *)path.data;
	for (size_t i = 0; !ret && steps && i < size; i++) {
		int64_t step = steps[i] == PATH_END ?
				       PATH_END :
				       copy_entry(salvager, ENTRY_FUNCTION, steps[i]);

		ret = step < 0 ? (int)step : step == IS_LOST;
		steps[i] = step;
		whole = step == PATH_END ? IS_WHOLE : 0;
	}
	if (!ret)
		ret = steps ? dictionary__add_path(into, steps, size, &new_id, salvager->err) :
			      dictionary__add(into, kind, data, size, &new_id, salvager->err);
	return ret < 0 ? ret : (int64_t)(*known = ret ? IS_LOST : new_id | whole);
}

/* A row whose entry is lost goes to the id of a stand-in, if there is one. */
static int copy_sums(struct salvager *salvager, enum entry_kind kind, const struct sums *from,
		     struct sums *into, const struct stored_function *stand_in, uint64_t *folded)
{
	for (size_t row = 0; row < from->count; row++) {
		int64_t copied = copy_entry(salvager, kind, from->ids[row]);
		uint32_t id = copied;

		salvager->part_is_hurt |= copied == IS_LOST;
		if (copied < 0 || (!id && stand_in &&
				   dictionary__add_function(&salvager->into->dictionary, stand_in,
							    &id, salvager->err)))
			return -salvager->err->code;
		if (id && sums__add(into, id, sums__at(from, row)))
			return error__oom(salvager->err);
		*folded -= copied & IS_WHOLE ? *sums__at(from, row) : 0;
	}
	return 0;
}

/* Without its key, nothing says what a block's numbers count. Its samples are booked as lost. */
static int copy_block(struct salvager *salvager, const struct summary_block *from,
		      struct summary *into)
{
	static const struct stored_function unknown = { .name = UNKNOWN_NAME,
							.binary = UNKNOWN_NAME };
	int64_t key = copy_entry(salvager, ENTRY_TEXT, from->key);
	uint64_t total[MAX_SUMS_WIDTH] = { 0 };
	struct summary_block *block;
	int ret = 0;

	sums__total(&from->tables[TABLE_OWN], total);
	salvager->part_is_hurt |= key == IS_LOST;
	if (key < 0 || key == IS_LOST)
		return key < 0 ? (int)key :
				 summary__count_field(into, &salvager->into->dictionary,
						      FIELD_QUALITY, quality_names[QUALITY_LOST],
						      *total, salvager->err);
	block = summary__block(into, key, from->tables->width);
	if (!block || block->tables->width != from->tables->width)
		return database__explain(&salvager->from->database, block ? -EBADMSG : -ENOMEM,
					 salvager->err);
	into->folded += *total;
	for (size_t table = 0; !ret && table < NR_SUMMARY_TABLES; table++)
		ret = copy_sums(salvager, table == TABLE_STACKS ? ENTRY_PATH : ENTRY_FUNCTION,
				&from->tables[table], &block->tables[table],
				table == TABLE_OWN ? &unknown : NULL, &into->folded);
	return ret;
}

/* Gives 1 if it is left behind. It has neither parent nor children yet. */
static int copy_part(struct salvager *salvager, struct history_part part)
{
	autosummary struct summary old = EMPTY_SUMMARY, new = EMPTY_SUMMARY;
	int ret = excuse(
		history__load(salvager->from, &part, ALL_SUMMARY_TABLES, &old, salvager->err));

	/* The stacks are the largest blob. Where no other part has the sums, they do without. */
	salvager->part_is_hurt = ret > 0 && !part.has_parent && !part.has_children;
	if (salvager->part_is_hurt) {
		summary__release(&old);
		ret = excuse(history__load(salvager->from, &part,
					   1 << TABLE_OWN | 1 << TABLE_CALLERS, &old,
					   salvager->err));
		salvager->lost = ret ? range__hull(salvager->lost, part.extent) : salvager->lost;
	}
	new.spans = TAKE_PTR(old.spans);
	new.nr_spans = TAKE(old.nr_spans, 0);
	ret = ret ?: copy_sums(salvager, ENTRY_TEXT, &old.counts, &new.counts, NULL, &new.folded);
	for (size_t i = 0; !ret && i < old.nr_blocks; i++)
		ret = excuse(copy_block(salvager, &old.blocks[i], &new));
	dictionary__forget(&salvager->from->dictionary);
	/* The files can give it whole. */
	if (!ret && salvager->part_is_hurt && part.extent.since >= salvager->files_since)
		return 1;
	if (!ret && salvager->part_is_hurt)
		ret = summary__count_field(&new, &salvager->into->dictionary, FIELD_NOTICE,
					   HURT_NOTICE, 1, salvager->err);
	part.id = part.has_parent = part.has_children = false;
	return ret ?: history__store(salvager->into, &part, &new, salvager->err);
}

static int copy_parts(struct salvager *salvager, struct range range, uint64_t step)
{
	/* The time of the parts whose children are not needed. */
	struct ranges enough[NR_RESOLUTIONS] = { 0 };
	int ret = 0;

	for (size_t i = 0; ret >= 0 && i < salvager->parts.count; i++) {
		const struct history_part *part = &salvager->parts.items[i];
		bool needed = !i || part->id != part[-1].id;

		for (int resolution = part->resolution + 1;
		     part->has_parent && resolution < NR_RESOLUTIONS; resolution++)
			needed &= !ranges__find(&enough[resolution], part->extent);
		ret = needed ? copy_part(salvager, *part) : 1;
		if (!ret && step != EVERY_PART && part->has_children &&
		    (!range__overlaps(range, part->extent) ||
		     (range__holds(range, part->extent) && !history_part__straddles(part, step))) &&
		    ranges__add(&enough[part->resolution], part->extent))
			ret = error__oom(salvager->err);
		if (!ret && !(i % PARTS_A_COMMIT))
			ret = history__commit(salvager->into, salvager->err);
	}
	for (int resolution = 0; resolution < NR_RESOLUTIONS; resolution++)
		ranges__release(&enough[resolution]);
	return MIN(ret, 0);
}

/* A parent stands alone for children that are not all there, and gives way to ones it belies. */
static int adopt_children(struct history *history, struct history_part *parent, struct error *err)
{
	autoparts struct history_parts children = { 0 };
	int ret = history__children(history, parent, &children, err);
	struct range hull = { 0 };

	for (size_t i = 0; i < children.count; i++)
		hull = range__hull(hull, children.items[i].extent);
	if (!ret && memcmp(&hull, &parent->extent, sizeof(hull)) != 0)
		return history__delete(history, parent, err);
	parent->has_children = !ret;
	for (size_t i = 0; !ret && i < children.count; i++) {
		children.items[i].has_parent = true;
		ret = history__update(history, &children.items[i], err);
	}
	if (ret != -EBADMSG)
		return ret ?: history__update(history, parent, err);

	children.count = ret = 0;
	for (enum resolution resolution = 0; !ret && resolution < parent->resolution; resolution++)
		ret = history__parts_from(history, resolution, parent->first,
					  parent->last - parent->first + 1, &children, err);
	for (const struct history_part *child = children.items;
	     !ret && child < children.items + children.count; child++)
		if (child->first <= parent->last &&
		    child->start - parent->start < resolution__length(parent->resolution))
			ret = history__delete(history, child, err);
	return ret;
}

/* An hour or a day that was lost is summed anew from what it has left. */
static int link_parts(struct history *history, struct error *err)
{
	int ret = 0;

	for (enum resolution resolution = RESOLUTION_HOUR; !ret && resolution < NR_RESOLUTIONS;
	     resolution++) {
		autoparts struct history_parts parents = { 0 };

		ret = history__parts_from(history, resolution, 1, INT64_MAX, &parents, err);
		for (size_t i = 0; !ret && i < parents.count; i++)
			ret = adopt_children(history, &parents.items[i], err);
		ret = ret ?: history__roll_up(history, resolution - 1, false, err);
	}
	return ret;
}

static int copy_settings(struct salvager *salvager)
{
	struct database *from = &salvager->from->database, *into = &salvager->into->database;
	autoreset sqlite3_stmt *query =
		database__query(from, "SELECT id, value FROM settings", NO_NUMBERS, salvager->err);
	int ret;

	while ((ret = database__step(from, query, salvager->err)) > 0)
		if (database__run(
			    into, "INSERT OR REPLACE INTO settings VALUES (?, ?)",
			    NUMBERS(sqlite3_column_int64(query, 0), sqlite3_column_int64(query, 1)),
			    salvager->err))
			return -salvager->err->code;
	if (excuse(ret) < 0)
		return ret;
	return database__run(
		into,
		"INSERT OR REPLACE INTO settings SELECT ?1, max(coalesce(max(last), 0),"
		" (SELECT coalesce(max(value), 0) FROM settings WHERE id = ?1)) FROM parts",
		NUMBERS(SETTING_SERIAL), salvager->err);
}

/* A file that a spoilt table has forgotten would count twice, so then one run stands for all. */
static int copy_summed_files(struct salvager *salvager, const struct history_progress *progress,
			     struct range *recorded)
{
	struct file_run all = { .last = { progress->start, progress->sequence, false },
				.span = *recorded };
	size_t count = 0, failed = salvager->from->database.pages.failed;
	autofree struct file_run *runs = NULL;
	int ret = excuse(history__files(salvager->from, NULL, &runs, &count, salvager->err));

	if (!ret && failed == salvager->from->database.pages.failed) {
		for (size_t i = 0; !ret && i < count; i++) {
			ret = history__note_files(salvager->into, &runs[i], salvager->err);
			recorded->since = recorded->since ?: runs[i].span.since;
			recorded->until = MAX(recorded->until, runs[i].span.until);
		}
		return ret;
	}
	for (const struct stored_file *file = salvager->files;
	     file < salvager->files + salvager->nr_files; file++)
		if (!file->name.open && (uint64_t)file->name.start < recorded->until / SEC &&
		    names__compare(&file->name, &all.last) > 0)
			all.last = file->name;
	return ret < 0 || !all.last.start ?
		       MIN(ret, 0) :
		       history__note_files(salvager->into, &all, salvager->err);
}

/* A row that cannot be read leaves a break in the serials, or a shorter reach than there was. */
static void find_lost(struct salvager *salvager, const struct history_parts *roots,
		      struct range reach, struct range recorded)
{
	struct range *lost = &salvager->lost;

	for (const struct history_part *part = roots->items; part + 1 < roots->items + roots->count;
	     part++) {
		struct range between = { part->extent.until, part[1].extent.since };

		if (part->first && part->last + 1 != part[1].first)
			*lost = range__hull(*lost,
					    range__length(&between) ?
						    between :
						    range__hull(part->extent, part[1].extent));
	}
	*lost = range__hull(*lost, (struct range){ recorded.since,
						   roots->count ? reach.since : recorded.until });
	*lost = range__hull(*lost,
			    (struct range){ MAX(reach.until, recorded.since), recorded.until });
}

void history__tell_mended(const struct history *history, const struct observer *observer)
{
	if (history->database.pages.mended)
		observer__notice(
			observer,
			"%s was damaged by a flipped bit, which its checksum has put right. "
			"Nothing is lost, but check the disk",
			history->database.path);
}

int history__lost(struct history *history, struct range *lost, struct error *err)
{
	int64_t since = 0, until = 0;
	int ret = database__get(&history->database, SETTING_LOST_SINCE, &since, err) ?:
			  database__get(&history->database, SETTING_LOST_UNTIL, &until, err);

	*lost = (struct range){ since, until };
	return ret;
}

/* What the files put back gets new serials, and a sender must not take it for new samples. */
static int note_lost(struct history *history, struct range lost, uint64_t files_since,
		     struct error *err)
{
	struct range for_good;
	int64_t identity;

	if (history__lost(history, &for_good, err))
		return -err->code;
	for_good = range__hull(range__overlap(lost, (struct range){ 0, files_since }), for_good);
	if (database__set(&history->database, SETTING_LOST_SINCE, (int64_t)for_good.since, err) ||
	    database__set(&history->database, SETTING_LOST_UNTIL, (int64_t)for_good.until, err))
		return -err->code;
	sqlite3_randomness(sizeof(identity), &identity);
	return lost.until > files_since ?
		       history__set_origin(history, SETTING_IDENTITY, identity, err) :
		       0;
}

static int list_holes(struct range lost, struct history_parts *roots, struct ranges *holes)
{
	if (roots->count)
		qsort(roots->items, roots->count, sizeof(*roots->items), history_part__by_time);
	for (size_t i = 0; i <= roots->count; i++) {
		struct range next = i < roots->count ? roots->items[i].extent :
						       (struct range){ UINT64_MAX, UINT64_MAX };
		struct range hole = { lost.since, MIN(lost.until, next.since) };

		if (range__length(&hole) && ranges__add(holes, hole))
			return -ENOMEM;
		lost.since = MAX(lost.since, next.until);
	}
	return 0;
}

int history__salvage(struct history *empty, const char *folder, struct range range, uint64_t step,
		     struct ranges *holes, struct error *err)
{
	__attribute__((cleanup(salvager__release))) struct salvager salvager = {
		.into = empty,
		.err = err,
		.new_ids = { { .width = 1 }, { .width = 1 }, { .width = 1 } }
	};
	struct history_progress progress = history_progress__read(AT_FDCWD, folder);
	struct range reach = { 0 }, recorded = { progress.since, progress.until };
	autoparts struct history_parts roots = { 0 };
	int ret = history__open_as(folder, HISTORY_DATABASE, DATABASE_SALVAGE, &salvager.from, err);

	if (ret == -EBADMSG || ret == -ENOENT)
		ret = history__open_as(folder, HISTORY_DATABASE, DATABASE_IN_MEMORY, &salvager.from,
				       err);
	if (!ret && session_dir__list(AT_FDCWD, folder, FILES_ALL, &salvager.files,
				      &salvager.nr_files) == -ENOMEM)
		return error__oom(err);
	salvager.files_since =
		salvager.nr_files ? (uint64_t)salvager.files->name.start * SEC : UINT64_MAX;
	ret = ret ?: list_parts(&salvager) ?: copy_parts(&salvager, range, step);
	ret = ret ?: link_parts(empty, err) ?: copy_settings(&salvager);
	ret = ret ?: history__roots(empty, &roots, err);
	for (size_t i = 0; i < roots.count; i++)
		reach = range__hull(reach, roots.items[i].extent);
	recorded = range__hull(recorded, reach);
	ret = ret ?: copy_summed_files(&salvager, &progress, &recorded);
	if (ret || !holes)
		return ret;
	find_lost(&salvager, &roots, reach, recorded);
	return list_holes(salvager.lost, &roots, holes) ?
		       error__oom(err) :
		       note_lost(empty, salvager.lost, salvager.files_since, err);
}
