// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/history/references.h"

#define ENTRIES_BETWEEN_FORGETTING 65536

/* marks has, for an id, a bit for each kind of entry of which it is in use. */
static int mark(struct sums *marks, enum entry_kind kind, const uint32_t *ids, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		uint64_t *kinds = sums__row(marks, ids[i]);

		if (!kinds)
			return -ENOMEM;
		*kinds |= 1 << kind;
	}
	return 0;
}

/* A path has no function that the part's other tables lack. */
static int mark_part(struct history *history, const struct history_part *part, struct sums *marks,
		     struct error *err)
{
	autosummary struct summary summary = EMPTY_SUMMARY;
	int ret = history__load(history, part, ALL_SUMMARY_TABLES, &summary, err);

	if (ret)
		return ret;
	ret = mark(marks, ENTRY_TEXT, summary.counts.ids, summary.counts.count);
	for (size_t i = 0; !ret && i < summary.nr_blocks; i++) {
		const struct sums *tables = summary.blocks[i].tables;

		ret = mark(marks, ENTRY_TEXT, &summary.blocks[i].key, 1);
		for (size_t table = 0; !ret && table < NR_SUMMARY_TABLES; table++)
			ret = mark(marks, table == TABLE_STACKS ? ENTRY_PATH : ENTRY_FUNCTION,
				   tables[table].ids, tables[table].count);
	}
	return ret ? error__oom(err) : 0;
}

static int mark_all(struct history *history, struct sums *marks, struct error *err)
{
	autoparts struct history_parts todo = { 0 };
	int ret = history__roots(history, &todo, err);

	while (!ret && todo.count) {
		struct history_part part = todo.items[--todo.count];

		ret = mark_part(history, &part, marks, err);
		if (!ret && part.has_children)
			ret = history__children(history, &part, &todo, err);
	}
	return ret;
}

/* For SQL: whether an id is marked. */
static void is_marked(sqlite3_context *context, int count, sqlite3_value **arguments)
{
	uint64_t *kinds = sums__row(sqlite3_user_data(context), sqlite3_value_int64(arguments[1]));

	(void)count;
	if (kinds)
		sqlite3_result_int(context, !!(*kinds & 1 << sqlite3_value_int(arguments[0])));
	else
		sqlite3_result_error_nomem(context);
}

int history__prune(struct history *history, struct error *err)
{
	static const char *const deletions[NR_ENTRY_KINDS] = {
		"DELETE FROM texts WHERE NOT is_marked(?, id)",
		"DELETE FROM functions WHERE NOT is_marked(?, id)",
		"DELETE FROM paths WHERE NOT is_marked(?, id)",
	};
	struct database *database = &history->database;
	autosums struct sums marks = { .width = 1 };
	int ret = mark_all(history, &marks, err);

	if (!ret &&
	    sqlite3_create_function(database->sqlite, "is_marked", 2,
				    SQLITE_UTF8 | SQLITE_DIRECTONLY, &marks, is_marked, NULL, NULL))
		ret = error__oom(err);
	dictionary__forget(&history->dictionary);
	for (int kind = 0; !ret && kind < NR_ENTRY_KINDS; kind++)
		ret = database__run(database, deletions[kind], NUMBERS(kind), err);
	return ret;
}

int history__check(struct history *history, struct error *err)
{
	autosums struct sums marks = { .width = 1 };
	int ret = database__check(&history->database, true, err) ?: mark_all(history, &marks, err);

	for (int kind = 0; kind < NR_ENTRY_KINDS; kind++) {
		for (size_t i = 0, size; !ret && i < marks.count; i++) {
			const char *data;

			if (!(i % ENTRIES_BETWEEN_FORGETTING))
				dictionary__forget(&history->dictionary);
			if (marks.values[i] & 1 << kind)
				ret = dictionary__get(&history->dictionary, kind, marks.ids[i],
						      &data, &size, err);
		}
	}
	dictionary__forget(&history->dictionary);
	return ret;
}
