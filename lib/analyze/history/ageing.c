// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/history/ageing.h"

#include "analyze/history/growth.h"
#include "analyze/history/references.h"
#include "base/units.h"

/* The index of the log. */
#define BESIDE_DATABASE 32768
/* A resolution's reach is its number of parts over these: a week, a year, and a little more. */
static const double aims[NR_RESOLUTIONS] = { 7 * 24 * 60, 366 * 24, 400 };
/* Stacks are thinned a second time only where that may well bring the aim within reach. */
#define NEARLY 0.75

struct ager {
	struct history *history;
	uint64_t keep_size;
	const struct history_cursor *cursors;
	size_t nr_cursors;
	int64_t parts[NR_RESOLUTIONS]; /* as measure() found them, less those that have gone */
	/* Serials before these have been thinned, or dropped in favour of a parent. */
	int64_t next_thin[NR_THINNINGS][NR_RESOLUTIONS], next_close[NR_RESOLUTIONS];
	int64_t dictionary, pruned; /* its sizes: now, and when it was last pruned */
	int64_t freed;		    /* since this run last pruned it */
};

/* The steps below give 1 if they did something, 0 if they found nothing to do, or an error. */

/* A clock that jumps to and fro leaves a day in many pieces, which bring no day nearer its end. */
static int count_parts(struct ager *ager, struct error *err)
{
	int ret = 0;

	for (int resolution = 0; !ret && resolution < NR_RESOLUTIONS; resolution++)
		ret = database__number(
			&ager->history->database,
			resolution == RESOLUTION_DAY ?
				"SELECT count(DISTINCT start) FROM parts WHERE grain = ?" :
				"SELECT count(*) FROM parts WHERE grain = ?",
			NUMBERS(resolution), &ager->parts[resolution], err);
	return ret;
}

static int measure(struct ager *ager, struct error *err)
{
	static const char dictionary_size[] =
		"SELECT (SELECT total(length(data) + 32) FROM texts) +"
		" (SELECT total(length(data) + 32) FROM functions) +"
		" (SELECT total(length(data) + 32) FROM paths)";
	struct database *database = &ager->history->database;
	int ret = count_parts(ager, err);

	ret = ret ?: database__get(database, SETTING_PRUNED_SIZE, &ager->pruned, err);
	return ret   ?:
		       database__number(database, dictionary_size, NO_NUMBERS, &ager->dictionary,
					err);
}

static int find_part(struct ager *ager, enum resolution resolution, int64_t serial,
		     struct history_part *part, struct error *err)
{
	autoparts struct history_parts found = { 0 };
	int ret = history__parts_from(ager->history, resolution, MAX(serial, 1), 1, &found, err);

	*part = found.count ? *found.items : (struct history_part){ 0 };
	return ret ?: (int)found.count;
}

static bool is_spared(const struct ager *ager, int64_t first, int64_t last)
{
	for (size_t i = 0; i < ager->nr_cursors; i++) {
		const struct history_cursor *at = &ager->cursors[i];

		if (last > at->sent && first <= MAX(at->sending, at->sent + 1))
			return true;
	}
	return false;
}

static void account(struct ager *ager, enum resolution resolution, uint64_t before, uint64_t after)
{
	ager->parts[resolution] -= !after;
	ager->freed += (int64_t)(before - after);
}

/* Drops all that is below a part, and unless it stays, the part too. */
/* NOLINTNEXTLINE(misc-no-recursion): children are of a finer resolution. */
static int drop(struct ager *ager, struct history_part *part, bool stays, struct error *err)
{
	autoparts struct history_parts children = { 0 };
	int ret = TAKE(part->has_children, false) ?
			  history__children(ager->history, part, &children, err) :
			  0;

	for (size_t i = 0; !ret && i < children.count; i++)
		ret = drop(ager, &children.items[i], false, err);
	if (ret || stays)
		return ret ?: history__update(ager->history, part, err);
	account(ager, part->resolution, part->bytes, 0);
	return history__delete(ager->history, part, err);
}

/* A small history has to roll up an hour or a day before it is over, and so gets it in pieces. */
static int join_previous(struct ager *ager, const struct history_part *part, struct error *err)
{
	struct history_part pair[2] = { [1] = *part }, parent = { 0 }, joined;
	int ret = find_part(ager, part->resolution, part->first - 1, pair, err);

	if (ret > 0 && pair->has_parent)
		ret = find_part(ager, part->resolution + 1, pair->first, &parent, err);
	if (ret <= 0 || pair->last + 1 != part->first || pair->start != part->start ||
	    pair->has_children || pair->has_parent != part->has_parent ||
	    (pair->has_parent && parent.last < part->last) ||
	    is_spared(ager, pair->first, part->last))
		return MIN(ret, 0);
	joined = *pair;
	joined.last = part->last;
	ret = history__store_sum(ager->history, pair, 2, &joined, err);
	account(ager, part->resolution, pair->bytes, joined.bytes);
	return ret ?: drop(ager, &pair[1], false, err);
}

/* Lets the oldest parts of a resolution go, for which their parent then stands. */
static int coarsen(struct ager *ager, enum resolution resolution, struct error *err)
{
	struct history_part child, parent;
	int ret;

	do {
		ret = find_part(ager, resolution, ager->next_close[resolution], &child, err);
		if (ret <= 0 || !child.has_parent)
			return MIN(ret, 0);
		ret = find_part(ager, resolution + 1, child.first, &parent, err);
		if (ret < 0)
			return ret;
		if (!ret || !parent.has_children || parent.first > child.first)
			return database__damaged(&ager->history->database,
						 "an hour or a day is missing", err);
		ager->next_close[resolution] = parent.last + 1;
	} while (is_spared(ager, parent.first, parent.last));

	return drop(ager, &parent, true, err) ?: join_previous(ager, &parent, err) ?: 1;
}

static int thin(struct ager *ager, enum resolution resolution, unsigned int level,
		struct error *err)
{
	struct history_part part, thinned;
	int ret;

	do {
		ret = find_part(ager, resolution, ager->next_thin[level][resolution], &part, err);
		if (ret <= 0)
			return ret;
		ager->next_thin[level][resolution] = part.last + 1;
	} while (part.thinned >= level ||
		 (resolution != RESOLUTION_DAY && is_spared(ager, part.first, part.last)));

	thinned = part;
	thinned.thinned = level;
	ret = history__store_sum(ager->history, &part, 1, &thinned, err);
	account(ager, resolution, part.bytes, thinned.bytes);
	return ret ?: 1;
}

static double reach(const struct ager *ager, enum resolution resolution)
{
	return (double)ager->parts[resolution] / aims[resolution];
}

static int relieve(struct ager *ager, enum resolution resolution, struct error *err)
{
	struct history_part oldest;
	int ret = reach(ager, resolution) > 1 ? 0 : thin(ager, resolution, 1, err);

	if (!ret && reach(ager, resolution) <= 1 && reach(ager, resolution) > NEARLY)
		ret = thin(ager, resolution, 2, err);
	if (ret || resolution != RESOLUTION_DAY)
		return ret ?: coarsen(ager, resolution, err);
	ret = find_part(ager, resolution, 0, &oldest, err);
	return ret > 0 && reach(ager, resolution) > 1 && !oldest.has_children ?
		       (drop(ager, &oldest, false, err) ?: 1) :
		       MIN(ret, 0);
}

/* Tries each resolution, beginning with the one that has the longest reach. */
static int relieve_any(struct ager *ager, struct error *err)
{
	bool tried[NR_RESOLUTIONS] = { false };
	int ret = 0;

	for (int round = 0; !ret && round < NR_RESOLUTIONS; round++) {
		int most = -1;

		for (int resolution = 0; resolution < NR_RESOLUTIONS; resolution++)
			if (!tried[resolution] &&
			    (most < 0 || reach(ager, resolution) > reach(ager, most)))
				most = resolution;
		tried[most] = true;
		ret = relieve(ager, most, err);
	}
	return ret;
}

static int prune(struct ager *ager, bool at_any_price, struct error *err)
{
	bool worth_it = (uint64_t)ager->dictionary > ager->keep_size / 32 &&
			(ager->dictionary > ager->pruned + ager->pruned / 4 ||
			 ager->freed > MAX(ager->dictionary, (int64_t)(ager->keep_size / 4)));

	if (!(at_any_price ? ager->freed || ager->dictionary != ager->pruned : worth_it))
		return 0;
	ager->freed = 0;
	if (history__prune(ager->history, err) || measure(ager, err))
		return -err->code;
	ager->pruned = ager->dictionary;
	return database__set(&ager->history->database, SETTING_PRUNED_SIZE, ager->pruned, err) ?: 1;
}

/* By serial and not by time, so that a clock that was far ahead gives its day no privilege. */
static int drop_oldest(struct ager *ager, struct error *err)
{
	struct history_part oldest = { 0 }, newest = { 0 };
	int64_t serial;
	int ret = database__get(&ager->history->database, SETTING_SERIAL, &serial, err);

	ret = ret ?: find_part(ager, RESOLUTION_DAY, serial, &newest, err);
	if (ret > 0)
		ret = find_part(ager, RESOLUTION_DAY, 0, &oldest, err);
	return ret > 0 && oldest.start != newest.start ? (drop(ager, &oldest, false, err) ?: 1) :
							 MIN(ret, 0);
}

static int last_resort(struct ager *ager, unsigned int *level, struct error *err)
{
	int ret = 0;

	for (int resolution = 0; !ret && resolution < RESOLUTION_DAY; resolution++)
		ret = history__roll_up(ager->history, resolution, true, err) ?:
			      measure(ager, err)			     ?:
			      coarsen(ager, resolution, err);
	ret = ret ?: prune(ager, true, err);
	while (!ret && *level < NR_THINNINGS) {
		int thinned = 0;

		while ((ret = thin(ager, RESOLUTION_DAY, *level, err)) > 0)
			thinned = 1;
		ret = ret ?: thinned;
		++*level;
	}
	return ret ?: drop_oldest(ager, err);
}

int history__age(struct history *history, uint64_t keep_size, const struct history_cursor *cursors,
		 size_t nr_cursors, struct error *err)
{
	struct ager ager = { history, keep_size, cursors, .nr_cursors = nr_cursors };
	uint64_t size, limit = keep_size - MIN(keep_size, BESIDE_DATABASE);
	int ret = database__size(&history->database, &size, err);
	unsigned int level = 2;

	if (ret || size <= limit)
		return ret;
	ret = measure(&ager, err) ?: 1;
	/* Somewhat more than is needed, so that the next runs have nothing to do. */
	while (ret > 0 && size > limit - limit / 64) {
		ret = prune(&ager, false, err) ?: relieve_any(&ager, err);
		if (!ret && size > limit)
			ret = last_resort(&ager, &level, err);
		if (ret > 0)
			ret = database__size(&history->database, &size, err) ?: 1;
	}
	return ret < 0 ? ret :
			 database__run(&history->database, "PRAGMA incremental_vacuum", NO_NUMBERS,
				       err);
}

int history__shortfall(struct history *history, uint64_t keep_size, struct buf *text,
		       struct error *err)
{
	struct ager ager = { history, .keep_size = keep_size };
	struct history_part oldest;
	int64_t coarser = 0;
	uint64_t size;
	int ret = database__size(&history->database, &size, err);

	/* What is missing then is not for want of room. */
	if (ret || size + BESIDE_DATABASE < keep_size / 2)
		return ret;
	ret = count_parts(&ager, err);
	for (int resolution = RESOLUTION_DAY; ret >= 0 && resolution >= 0;
	     coarser += ager.parts[resolution--]) {
		ret = find_part(&ager, resolution, 0, &oldest, err);
		if ((ret > 0 ? oldest.first > 1 : coarser) && reach(&ager, resolution) < 1)
			buf__printf(
				text, "%s%.1f of %.0f days by the %s",
				text->size ? ", " : "the limit holds only ",
				(double)(ager.parts[resolution] * resolution__length(resolution)) /
					(double)resolution__length(RESOLUTION_DAY),
				aims[resolution] * (double)resolution__length(resolution) /
					(double)resolution__length(RESOLUTION_DAY),
				resolution__name(resolution__length(resolution)));
	}
	if (size > keep_size)
		buf__printf(text, "%sthe newest day alone is over the limit",
			    text->size ? "; " : "");
	if (text->size)
		buf__printf(text, ". Raise --keep-history from %s", SIZE_TEXT(keep_size));
	return text->failed ? error__oom(err) : MIN(ret, 0);
}
