// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/history/summed_files.h"

#define RUNS_KEPT 64

int history__files(struct history *history, const struct file_name *before, struct file_run **runs,
		   size_t *count, struct error *err)
{
	autobuf struct buf rows = { 0 };
	int ret = database__rows(
		&history->database,
		"SELECT start, sequence, last_start, last_sequence, since, until FROM files"
		" WHERE ? OR (start, sequence) < (?, ?) ORDER BY start, sequence",
		NUMBERS(!before, before ? before->start : 0, before ? before->sequence : 0), &rows,
		err);

	for (size_t at = 0; !ret && at < rows.size; at += 6 * sizeof(int64_t)) {
		const int64_t *n = (const int64_t *)(rows.data + at);

		if (!ARRAY_APPEND(*runs, *count))
			return error__oom(err);
		(*runs)[*count - 1] = (struct file_run){ { n[0], n[1], false },
							 { n[2], n[3], false },
							 { n[4], n[5] } };
	}
	return ret;
}

int history__has_file(struct history *history, const struct file_name *name, struct error *err)
{
	int64_t found;

	return database__number(&history->database,
				"SELECT 1 FROM files WHERE start = ?1 AND sequence = ?2 UNION ALL"
				" SELECT 1 FROM files INDEXED BY runs WHERE last_sequence > sequence"
				" AND ?1 BETWEEN start AND last_start"
				" AND ?2 BETWEEN sequence AND last_sequence",
				NUMBERS(name->start, name->sequence), &found, err) ?:
		       (int)found;
}

int history__note_files(struct history *history, const struct file_run *run, struct error *err)
{
	return database__run(&history->database,
			     "INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?)",
			     NUMBERS(run->first.start, run->first.sequence, run->last.start,
				     run->last.sequence, run->span.since, run->span.until),
			     err);
}

int history__origins(struct history *history, struct buf *origins, struct error *err)
{
	return database__rows(&history->database,
			      "SELECT value FROM settings WHERE id IN (?, ?) OR id < 0",
			      NUMBERS(SETTING_IDENTITY, SETTING_ORIGIN), origins, err);
}

int history__set_origin(struct history *history, enum history_setting setting, int64_t value,
			struct error *err)
{
	return database__run(&history->database,
			     "INSERT OR IGNORE INTO settings SELECT value | 1 << 63, value"
			     " FROM settings WHERE id = ? AND value != ?",
			     NUMBERS(setting, value), err) ?:
		       database__set(&history->database, setting, value, err);
}

/* Joins runs that are less than seam apart, as long as there are too many. */
static int join_runs(struct history *history, const struct file_name *before, uint64_t seam,
		     struct error *err)
{
	autofree struct file_run *runs = NULL;
	size_t count = 0;
	int ret = history__files(history, before, &runs, &count, err);

	for (size_t i = 1, head = 0, left = count; !ret && i < count && left > RUNS_KEPT; i++) {
		struct range between = { runs[head].span.until, runs[i].span.since };

		if (runs[i].first.sequence - 1 != runs[head].last.sequence ||
		    range__length(&between) >= seam) {
			head = i;
			continue;
		}
		left--;
		runs[head].last = runs[i].last;
		runs[head].span = range__hull(runs[head].span, runs[i].span);
		ret = history__note_files(history, &runs[head], err);
		if (!ret)
			ret = database__run(&history->database,
					    "DELETE FROM files WHERE start = ? AND sequence = ?",
					    NUMBERS(runs[i].first.start, runs[i].first.sequence),
					    err);
	}
	return ret;
}

/* Copies of a folder part ways at a restart, so the breaks in a recording are the last to go. */
int history__compact_files(struct history *history, const struct file_name *before,
			   struct error *err)
{
	return join_runs(history, before, FILE_SEAM, err) ?:
		       join_runs(history, before, UINT64_MAX, err);
}
