// SPDX-License-Identifier: GPL-2.0-only
/* Nothing is taken on trust: blobs and names have checksums, and a row must agree with its blobs.
 */
#include "history/salvage.h"

#include <fcntl.h>

#include "history/growth.h"
#include "history/key.h"
#include "history/ledger.h"
#include "history/path.h"
#include "store/history_files.h"

/* In a new id of a path. */
#define IS_WHOLE (UINT64_C(1) << 32)
#define IS_LOST (UINT64_C(1) << 33)
#define PARTS_A_COMMIT 256

struct salvage {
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

static void salvage__release(struct salvage *salvage)
{
	history__close(salvage->from);
	for (size_t kind = 0; kind < NR_ENTRY_KINDS; kind++)
		sums__release(&salvage->new_ids[kind]);
	history_parts__release(&salvage->parts);
	free(salvage->files);
}

/* Gives 1 for damage, which is no error here. */
static int excuse(int ret)
{
	return ret == -EBADMSG ? 1 : ret;
}

static int by_grain(const void *left, const void *right)
{
	const struct history_part *a = left, *b = right;

	return (int)b->grain - (int)a->grain ?: (a->id > b->id) - (a->id < b->id);
}

/* Past a page that cannot be read, it feels for the next in longer and longer strides. */
static int list_parts(struct salvage *salvage)
{
	struct history_parts *parts = &salvage->parts;
	int ret = 1;

	for (int64_t id = 0, good = 0; ret > 0 && id < UINT32_MAX; id += 1 + (id - good) / 64) {
		size_t before = parts->count;

		ret = excuse(history__parts_by_id(salvage->from, id, parts, salvage->err));
		if (parts->count > before)
			id = good = MAX(id, parts->items[parts->count - 1].id);
	}
	if (parts->count)
		qsort(parts->items, parts->count, sizeof(*parts->items), by_grain);
	return MIN(ret, 0);
}

/* Gives the id that an entry has in the new dictionary, with the flags above. */
/* NOLINTNEXTLINE(misc-no-recursion): a path has functions, which have nothing. */
static int64_t copy_entry(struct salvage *salvage, enum entry_kind kind, uint32_t id)
{
	struct dictionary *from = &salvage->from->dictionary, *into = &salvage->into->dictionary;
	uint64_t *known = sums__row(&salvage->new_ids[kind], id), whole = 0;
	autobuf struct buf path = { 0 };
	uint32_t *steps, new_id = 0;
	const char *data = NULL;
	size_t size;
	int ret;

	if (!known || *known)
		return known ? (int64_t)*known : error__oom(salvage->err);
	ret = excuse(kind == ENTRY_PATH ?
			     dictionary__path(from, id, &path, &size, salvage->err) :
			     dictionary__get(from, kind, id, &data, &size, salvage->err));
	steps = (uint32_t *)path.data;
	for (size_t i = 0; !ret && steps && i < size; i++) {
		int64_t step = steps[i] == PATH_END ? PATH_END :
						      copy_entry(salvage, ENTRY_FUNCTION, steps[i]);

		ret = step < 0 ? (int)step : step == IS_LOST;
		steps[i] = step;
		whole = step == PATH_END ? IS_WHOLE : 0;
	}
	if (!ret)
		ret = steps ? dictionary__add_path(into, steps, size, &new_id, salvage->err) :
			      dictionary__add(into, kind, data, size, &new_id, salvage->err);
	return ret < 0 ? ret : (int64_t)(*known = ret ? IS_LOST : new_id | whole);
}

/* A row whose entry is lost goes to the id of a stand-in, if there is one. */
static int copy_sums(struct salvage *salvage, enum entry_kind kind, const struct sums *from,
		     struct sums *into, const struct stored_function *stand_in, uint64_t *folded)
{
	for (size_t row = 0; row < from->count; row++) {
		int64_t copied = copy_entry(salvage, kind, from->ids[row]);
		uint32_t id = copied;

		salvage->part_is_hurt |= copied == IS_LOST;
		if (copied < 0 || (!id && stand_in &&
				   dictionary__add_function(&salvage->into->dictionary, stand_in,
							    &id, salvage->err)))
			return -salvage->err->code;
		if (id && sums__add(into, id, sums__at(from, row)))
			return error__oom(salvage->err);
		*folded -= copied & IS_WHOLE ? *sums__at(from, row) : 0;
	}
	return 0;
}

static int add_count(struct salvage *salvage, struct summary *summary, enum key_field field,
		     const char *text, uint64_t count)
{
	autobuf struct buf name = { 0 };
	uint32_t id;

	key__add(&name, field, text);
	if (!name.failed && dictionary__add(&salvage->into->dictionary, ENTRY_TEXT, name.data,
					    name.size, &id, salvage->err))
		return -salvage->err->code;
	return name.failed || sums__add(&summary->counts, id, &count) ? error__oom(salvage->err) :
									0;
}

/* Without its key, nothing says what a block's numbers count. Its samples are booked as lost. */
static int copy_block(struct salvage *salvage, const struct summary_block *from,
		      struct summary *into)
{
	static const struct stored_function unknown = { LOCATION_USER, UNKNOWN_NAME, UNKNOWN_NAME };
	int64_t key = copy_entry(salvage, ENTRY_TEXT, from->key);
	uint64_t total[MAX_SUMS_WIDTH];
	struct summary_block *block;
	int ret = 0;

	sums__total(&from->tables[TABLE_OWN], total);
	salvage->part_is_hurt |= key == IS_LOST;
	if (key < 0 || key == IS_LOST)
		return key < 0 ? (int)key :
				 add_count(salvage, into, FIELD_QUALITY,
					   quality_names[QUALITY_LOST], *total);
	block = summary__block(into, key, from->tables->width);
	if (!block || block->tables->width != from->tables->width)
		return database__explain(&salvage->from->database, block ? -EBADMSG : -ENOMEM,
					 salvage->err);
	into->folded += *total;
	for (size_t table = 0; !ret && table < NR_SUMMARY_TABLES; table++)
		ret = copy_sums(salvage, table == TABLE_STACKS ? ENTRY_PATH : ENTRY_FUNCTION,
				&from->tables[table], &block->tables[table],
				table == TABLE_OWN ? &unknown : NULL, &into->folded);
	return ret;
}

/* Gives 1 if it is left behind. It has neither parent nor children yet. */
static int copy_part(struct salvage *salvage, struct history_part part)
{
	autosummary struct summary old = EMPTY_SUMMARY, new = EMPTY_SUMMARY;
	int ret =
		excuse(history__load(salvage->from, &part, ALL_SUMMARY_TABLES, &old, salvage->err));

	/* The stacks are the largest blob, and where no other part has them, the sums can do
	 * without. */
	salvage->part_is_hurt = ret > 0 && !part.has_parent && !part.has_children;
	if (salvage->part_is_hurt) {
		summary__release(&old);
		ret = excuse(history__load(salvage->from, &part,
					   1 << TABLE_OWN | 1 << TABLE_CALLERS, &old,
					   salvage->err));
		salvage->lost = ret ? range__hull(salvage->lost, part.extent) : salvage->lost;
	}
	new.spans = TAKE_PTR(old.spans);
	new.nr_spans = TAKE(old.nr_spans, 0);
	ret = ret ?: copy_sums(salvage, ENTRY_TEXT, &old.counts, &new.counts, NULL, &new.folded);
	for (size_t i = 0; !ret && i < old.nr_blocks; i++)
		ret = excuse(copy_block(salvage, &old.blocks[i], &new));
	dictionary__forget(&salvage->from->dictionary);
	/* The files can give it whole. */
	if (!ret && salvage->part_is_hurt)
		ret = part.extent.since >= salvage->files_since ?
			      1 :
			      add_count(salvage, &new, FIELD_NOTICE,
					"the summaries were damaged, and some of their names, "
					"stacks or counts are missing",
					1);
	part.id = part.has_parent = part.has_children = false;
	return ret ?: history__store(salvage->into, &part, &new, salvage->err);
}

static int copy_parts(struct salvage *salvage, struct range range, uint64_t step)
{
	struct ranges enough[NR_GRAINS] = { 0 }; /* of the parts whose children are not needed */
	int ret = 0;

	for (size_t i = 0; ret >= 0 && i < salvage->parts.count; i++) {
		const struct history_part *part = &salvage->parts.items[i];
		bool needed = !i || part->id != part[-1].id;

		for (int grain = part->grain + 1; part->has_parent && grain < NR_GRAINS; grain++)
			needed &= !ranges__find(&enough[grain], part->extent);
		ret = needed ? copy_part(salvage, *part) : 1;
		if (!ret && step != EVERY_PART && part->has_children &&
		    (!range__overlaps(range, part->extent) ||
		     (range__holds(range, part->extent) && !history_part__straddles(part, step))) &&
		    ranges__add(&enough[part->grain], part->extent))
			ret = error__oom(salvage->err);
		if (!ret && !(i % PARTS_A_COMMIT))
			ret = history__commit(salvage->into, salvage->err);
	}
	for (int grain = 0; grain < NR_GRAINS; grain++)
		ranges__release(&enough[grain]);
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
	for (enum grain grain = 0; !ret && grain < parent->grain; grain++)
		ret = history__parts_from(history, grain, parent->first,
					  parent->last - parent->first + 1, &children, err);
	for (const struct history_part *child = children.items;
	     !ret && child < children.items + children.count; child++)
		if (child->first <= parent->last &&
		    child->start - parent->start < grain__length(parent->grain))
			ret = history__delete(history, child, err);
	return ret;
}

/* An hour or a day that was lost is summed anew from what it has left. */
static int link_parts(struct history *history, struct error *err)
{
	int ret = 0;

	for (enum grain grain = GRAIN_HOUR; !ret && grain < NR_GRAINS; grain++) {
		autoparts struct history_parts parents = { 0 };

		ret = history__parts_from(history, grain, 1, INT64_MAX, &parents, err);
		for (size_t i = 0; !ret && i < parents.count; i++)
			ret = adopt_children(history, &parents.items[i], err);
		ret = ret ?: history__roll_up(history, grain - 1, false, err);
	}
	return ret;
}

static int copy_settings(struct salvage *salvage)
{
	struct database *from = &salvage->from->database, *into = &salvage->into->database;
	autoreset sqlite3_stmt *query =
		database__query(from, "SELECT id, value FROM settings", NO_NUMBERS, salvage->err);
	int ret;

	while ((ret = database__step(from, query, salvage->err)) > 0)
		if (database__run(
			    into, "INSERT OR REPLACE INTO settings VALUES (?, ?)",
			    NUMBERS(sqlite3_column_int64(query, 0), sqlite3_column_int64(query, 1)),
			    salvage->err))
			return -salvage->err->code;
	return MIN(excuse(ret), 0) ?:
				     database__run(into,
						   "INSERT OR REPLACE INTO settings SELECT ?1, "
								 "max(coalesce(max(last), 0),"
								 " (SELECT coalesce(max(value), 0) FROM settings WHERE id = "
								 "?1)) FROM parts",
						   NUMBERS(SETTING_SERIAL), salvage->err);
}

/* A file that a spoilt ledger has forgotten would count twice, so then one run stands for all. */
static int copy_ledger(struct salvage *salvage, const struct history_progress *progress,
		       struct range *recorded)
{
	struct file_run all = { .last = { progress->start, progress->sequence, false },
				.span = *recorded };
	size_t count = 0, failed = salvage->from->database.pages.failed;
	autofree struct file_run *runs = NULL;
	int ret = excuse(history__files(salvage->from, &runs, &count, salvage->err));

	if (!ret && failed == salvage->from->database.pages.failed) {
		for (size_t i = 0; !ret && i < count; i++) {
			ret = history__note_files(salvage->into, &runs[i], salvage->err);
			recorded->since = recorded->since ?: runs[i].span.since;
			recorded->until = MAX(recorded->until, runs[i].span.until);
		}
		return ret;
	}
	for (const struct stored_file *file = salvage->files;
	     file < salvage->files + salvage->nr_files; file++)
		if (!file->name.open && (uint64_t)file->name.start < recorded->until / SEC &&
		    names__compare(&file->name, &all.last) > 0)
			all.last = file->name;
	return ret < 0 || !all.last.start ? MIN(ret, 0) :
					    history__note_files(salvage->into, &all, salvage->err);
}

/* A row that cannot be read leaves a break in the serials, or a shorter reach than there was. */
static void find_lost(struct salvage *salvage, const struct history_parts *roots,
		      struct range reach, struct range recorded)
{
	struct range *lost = &salvage->lost;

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
static int note_lost(struct salvage *salvage)
{
	struct database *database = &salvage->into->database;
	struct range for_good = range__overlap(salvage->lost,
					       (struct range){ 0, salvage->files_since }),
		     earlier;
	int ret = history__lost(salvage->into, &earlier, salvage->err);

	for_good = range__hull(for_good, earlier);
	ret = ret   ?:
		      database__set(database, SETTING_LOST_SINCE, (int64_t)for_good.since,
				    salvage->err);
	ret = ret   ?:
		      database__set(database, SETTING_LOST_UNTIL, (int64_t)for_good.until,
				    salvage->err);
	return ret ?:
		       salvage->lost.until > salvage->files_since ?
		       history__renew_identity(salvage->into, salvage->err) :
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
	__attribute__((cleanup(salvage__release))) struct salvage salvage = {
		.into = empty,
		.err = err,
		.new_ids = { { .width = 1 }, { .width = 1 }, { .width = 1 } }
	};
	struct history_progress progress = history_progress__read(AT_FDCWD, folder);
	struct range reach = { 0 }, recorded = { progress.since, progress.until };
	autoparts struct history_parts roots = { 0 };
	int ret = history__open_as(folder, HISTORY_DATABASE, DATABASE_SALVAGE, &salvage.from, err);

	if (ret == -EBADMSG || ret == -ENOENT)
		ret = history__open_as(folder, HISTORY_DATABASE, DATABASE_IN_MEMORY, &salvage.from,
				       err);
	if (!ret && history_files__list(folder, &salvage.files, &salvage.nr_files) == -ENOMEM)
		return error__oom(err);
	salvage.files_since =
		salvage.nr_files ? (uint64_t)salvage.files->name.start * SEC : UINT64_MAX;
	ret = ret ?: list_parts(&salvage) ?: copy_parts(&salvage, range, step);
	ret = ret ?: link_parts(empty, err) ?: copy_settings(&salvage);
	ret = ret ?: history__roots(empty, &roots, err);
	for (size_t i = 0; i < roots.count; i++)
		reach = range__hull(reach, roots.items[i].extent);
	recorded = range__hull(recorded, reach);
	ret = ret ?: copy_ledger(&salvage, &progress, &recorded);
	if (ret || !holes)
		return ret;
	find_lost(&salvage, &roots, reach, recorded);
	return list_holes(salvage.lost, &roots, holes) ? error__oom(err) : note_lost(&salvage);
}
