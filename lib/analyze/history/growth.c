// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/history/growth.h"

#include "analyze/history/key.h"
#include "analyze/history/thin_unnamed.h"

/* How many a part keeps once it has been thinned, and twice. */
#define UNNAMED_KEPT(thinned) ((thinned) == 1 ? 1024 : 256)

/* Gives 1 if it is a key or a count of a level, 0 if not, or an error. */
static int is_level(struct history *history, uint32_t id, bool is_key, struct error *err)
{
	const char *text;
	size_t size;

	if (dictionary__get(&history->dictionary, ENTRY_TEXT, id, &text, &size, err))
		return -err->code;
	if (is_key)
		return key__is_level(text, size);
	return *text == FIELD_QUALITY && (!strcmp(text + 1, quality_names[QUALITY_EXPLAINED]) ||
					  !strcmp(text + 1, quality_names[QUALITY_RESIDENT]));
}

/* Of the parts of a sum, only the last gives its levels. */
static int add_part(struct history *history, const struct history_part *part, bool is_last,
		    struct summary *sum, struct error *err)
{
	autosummary struct summary summary = EMPTY_SUMMARY;
	int ret = history__load(history, part, ALL_SUMMARY_TABLES, &summary, err);

	for (size_t row = 0; ret >= 0 && !is_last && row < summary.counts.count; row++)
		if ((ret = is_level(history, summary.counts.ids[row], false, err)) > 0)
			*sums__at(&summary.counts, row) = 0;
	for (size_t i = summary.nr_blocks; ret >= 0 && !is_last && i-- > 0;)
		if ((ret = is_level(history, summary.blocks[i].key, true, err)) > 0)
			summary__remove_block(&summary, i);
	return ret < 0 ? ret :
			 database__explain(&history->database, summary__merge(sum, &summary), err);
}

int history__add(struct history *history, uint64_t start, struct summary *summary,
		 struct loose_stacks *loose, struct error *err)
{
	struct history_part part = { .resolution = RESOLUTION_MINUTE, .start = start };

	if (database__number(&history->database,
			     "SELECT id FROM parts WHERE grain = 0 AND first = 0 AND start = ?",
			     NUMBERS(start), &part.id, err) ||
	    (part.id && add_part(history, &part, false, summary, err)) ||
	    summary__fold(summary, &history->dictionary, loose, history_part__stacks(&part), err))
		return -err->code;
	return history__store(history, &part, summary, err);
}

int history__store_sum(struct history *history, const struct history_part *parts, size_t count,
		       struct history_part *sum, struct error *err)
{
	autosummary struct summary summary = EMPTY_SUMMARY;
	autoloose struct loose_stacks none = { 0 };
	int ret = 0;

	for (size_t i = 0; !ret && i < count; i++)
		ret = add_part(history, &parts[i], i + 1 == count, &summary, err);
	ret = ret ?: summary__fold_keys(&summary, &history->dictionary, err);
	if (!ret)
		ret = summary__fold(&summary, &history->dictionary, &none,
				    history_part__stacks(sum), err);
	if (!ret && sum->thinned)
		ret = summary__thin_unnamed(&summary, &history->dictionary,
					    UNNAMED_KEPT(sum->thinned), err);
	return ret ?: history__store(history, sum, &summary, err);
}

static uint64_t parent_start(const struct history_part *part)
{
	return part->start - part->start % resolution__length(part->resolution + 1);
}

static int make_parent(struct history *history, struct history_part *run, size_t count,
		       struct error *err)
{
	struct history_part parent = { .resolution = run->resolution + 1,
				       .start = parent_start(run),
				       .first = run->first,
				       .last = run[count - 1].last,
				       .has_children = true };
	int ret = history__store_sum(history, run, count, &parent, err);

	for (size_t i = 0; !ret && i < count; i++) {
		run[i].has_parent = true;
		ret = history__update(history, &run[i], err);
	}
	return ret;
}

int history__roll_up(struct history *history, enum resolution resolution, bool all,
		     struct error *err)
{
	autoparts struct history_parts parts = { 0 };
	int ret = history__roots(history, &parts, err);

	for (size_t i = 0, count = TAKE(parts.count, 0); i < count; i++)
		if (parts.items[i].resolution == resolution && parts.items[i].first)
			parts.items[parts.count++] = parts.items[i];
	for (size_t i = 0, end; !ret && i < parts.count; i = end) {
		struct history_part *items = parts.items;

		for (end = i + 1; end < parts.count; end++)
			if (items[end].first != items[end - 1].last + 1 ||
			    parent_start(&items[end]) != parent_start(&items[i]))
				break;
		if (end < parts.count || all)
			ret = make_parent(history, items + i, end - i, err);
	}
	return ret;
}

int history__close_minutes(struct history *history, uint64_t still_open, struct error *err)
{
	autoparts struct history_parts open = { 0 };
	int ret = history__list(history, PARTS_WHERE "grain = 0 AND first = 0", NO_NUMBERS, &open,
				err);

	if (open.count)
		qsort(open.items, open.count, sizeof(*open.items), history_part__by_time);
	for (struct history_part *part = open.items; !ret && part < open.items + open.count;
	     part++) {
		if (still_open - part->start < resolution__length(RESOLUTION_MINUTE))
			continue;
		ret = database__get(&history->database, SETTING_SERIAL, &part->last, err);
		part->first = ++part->last;
		ret = ret ?: database__set(&history->database, SETTING_SERIAL, part->last, err);
		ret = ret ?: history__update(history, part, err);
	}
	ret = ret ?: history__roll_up(history, RESOLUTION_MINUTE, false, err);
	return ret ?: history__roll_up(history, RESOLUTION_HOUR, false, err);
}
