// SPDX-License-Identifier: GPL-2.0-only
/* A file's sums and its row among the summed files share a transaction, so it counts once. */
#include "analyze/summarizer/update.h"

#include <sys/stat.h>
#include <sys/statvfs.h>

#include "analyze/history/ageing.h"
#include "analyze/history/growth.h"
#include "analyze/history/references.h"
#include "analyze/history/salvage.h"
#include "analyze/history/summed_files.h"
#include "analyze/profile/build.h"
#include "analyze/profile/levels.h"
#include "analyze/query/sources.h"
#include "analyze/summarizer/minutes.h"
#include "base/compare.h"
#include "base/units.h"
#include "code/binaries/made_id.h"
#include "code/symbols/unnamed.h"

/* A commit syncs the disk, so several files share one. */
#define FILES_A_COMMIT 16
#define TIME_A_COMMIT (2 * SEC)
/* So many are chosen at a time, and share their symbols. */
#define FILES_A_ROUND 256
#define SPARE_SYMBOL_BYTES (128 << 20)
#define LEAST_FLOOR (2 << 20)
/* Of a file that spans more, the header is not to be believed. */
#define LONGEST_FILE (400 * resolution__length(RESOLUTION_DAY))

struct update {
	const char *folder;
	int dir;
	const struct summarizer_options *options;
	struct summarizer_result *committed, result;
	struct unnamed_builds *unnamed;
	struct history *history;
	struct query query;
	struct found_files found;
	struct strings notices; /* of the file in hand */
	uint64_t keep_size, committed_at;
	uint64_t symbols_of_first; /* the bytes that the first file of these symbols needed */
	bool recording;		   /* the folder has an open file */
	bool refilling; /* files that were summed are read again, for a hole that damage left */
};

static int pass_progress(void *context, const char *doing, uint64_t done, uint64_t total,
			 struct error *err)
{
	const struct update *update = context;

	return observer__progress(&update->options->observer, doing, done, total, err);
}

static void keep_notice(void *context, const char *text)
{
	struct update *update = context;

	/* The summaries keep them too, and the daemon's log needs them only once. */
	if (update->options->check && strings__find(&update->notices, text) < 0)
		observer__notice(&update->options->observer, "%s", text);
	strings__add(&update->notices, text);
}

/* The recorder goes on below the floor, and needs what is left. */
static uint64_t free_floor(const struct update *update)
{
	return MAX(update->options->free_floor, LEAST_FLOOR);
}

static int check_room(const struct update *update, uint64_t needed, struct error *err)
{
	uint64_t floor = free_floor(update) + needed;
	struct statvfs fs;

	if (fstatvfs(update->dir, &fs) || !fs.f_blocks ||
	    (uint64_t)fs.f_bavail * fs.f_frsize >= floor)
		return 0;
	return error__set(err, ENOSPC,
			  "the disk has less than %s free, which is left to the recorder",
			  SIZE_TEXT(floor));
}

static int choose_keep_size(struct update *update, struct error *err)
{
	struct database *database = &update->history->database;
	int64_t stored =
		update->options->keep_size ? MIN(update->options->keep_size, INT64_MAX) : 0;
	int ret = update->options->keep_size_given ?
			  database__set(database, SETTING_KEEP_SIZE, stored = stored ?: -1, err) :
			  database__get(database, SETTING_KEEP_SIZE, &stored, err);

	/* So small a number was given with no unit, and meant as days or gigabytes. */
	if (!update->options->keep_size_given && stored > 0 && stored < 1024) {
		observer__notice(&update->options->observer,
				 "the stored --keep-history %d has no clear unit, and deletes "
				 "nothing: give it again, as in 30G",
				 (int)stored);
		stored = -1;
	}
	update->keep_size = stored ?: DEFAULT_KEEP_HISTORY;
	return ret;
}

static int measure(struct update *update, struct error *err)
{
	struct history_progress *progress = &update->result.progress;
	autoparts struct history_parts roots = { 0 };
	autobuf struct buf text = { 0 };
	struct range reach = { 0 };
	int ret = history__roots(update->history, &roots, err) ?:
			  history__shortfall(update->history, update->keep_size, &text, err);

	snprintf(progress->shortfall, sizeof(progress->shortfall), "%s",
		 text.size ? (char *)text.data : "");
	for (size_t i = 0; i < roots.count; i++)
		reach = range__hull(reach, roots.items[i].extent);
	progress->since = reach.since;
	progress->until = reach.until;
	progress->minute_open = roots.count && !roots.items->first;
	return ret ?: database__size(&update->history->database, &progress->bytes, err);
}

static int commit(struct update *update, struct error *err)
{
	autofree struct history_cursor *cursors = NULL;
	size_t count = 0;
	int ret = history_cursors__load(update->folder, &cursors, &count) ? error__oom(err) : 0;

	ret = ret ?: history__age(update->history, update->keep_size, cursors, count, err);
	ret = ret ?: measure(update, err) ?: check_room(update, 0, err);
	ret = ret ?: history__commit(update->history, err);
	if (!ret)
		*update->committed = update->result;
	update->committed_at = clock__now(CLOCK_MONOTONIC);
	return ret;
}

/* The snapshot before may be gone, and with it the selection's word on what is not new. */
static int skip_overlap(struct update *update, struct chosen_file *file, struct error *err)
{
	struct database *database = &update->history->database;
	int64_t end;

	if (database__get(database, SETTING_SNAPSHOT_END, &end, err))
		return -err->code;
	if (file->span.since < (uint64_t)end && (uint64_t)end <= file->span.until)
		file->seen_until = MAX(file->seen_until, end - 1 - file->wall_offset);
	return database__set(database, SETTING_SNAPSHOT_END, (int64_t)file->span.until, err);
}

static int check_times(const struct chosen_file *file, struct error *err)
{
	if (!file->has_clock || !file->sorted)
		return error__set(err, ENODATA, "%s is not a session's own file", file->path);
	if (file->span.until > INT64_MAX / 2 || range__length(&file->span) > LONGEST_FILE)
		return error__set(err, ENODATA, "%s has times that cannot be true", file->path);
	return 0;
}

/* A long run keeps about twice the symbols that one file needs, and not all that it has met. */
static int prepare_symbols(struct update *update, struct error *err)
{
	struct query *query = &update->query;
	uint64_t bytes = query->symbols ? symbols__bytes(query->symbols) : 0;

	update->symbols_of_first = update->symbols_of_first ?: bytes;
	if (query->symbols && bytes <= 2 * update->symbols_of_first + SPARE_SYMBOL_BYTES)
		return 0;
	update->symbols_of_first = 0;
	symbols__free(query->symbols);
	query->symbols = symbols__new();
	if (!query->symbols)
		return error__oom(err);
	symbols__set_free_floor(query->symbols, free_floor(update));
	return 0;
}

/* parts has the parts of one file. Gives 1 if it is summed now, and 0 if it cannot be. */
static int add_file(struct update *update, const struct selection *parts,
		    const struct file_name *name, struct error *err)
{
	CLEANUP(profile__free) struct profile *profile = profile__new(update->query.step);
	struct range span = { 0 };
	int ret = profile ? prepare_symbols(update, err) : error__oom(err);

	strings__release(&update->notices);
	for (size_t i = 0; !ret && i < parts->nr_files; i++) {
		ret = check_times(&parts->files[i], err);
		if (!ret && parts->files[i].snapshot)
			ret = skip_overlap(update, &parts->files[i], err);
	}
	if (ret == -ENODATA) {
		observer__notice(&update->options->observer, "left out: %s", err->cause);
		return 0;
	}
	ret = ret ?: profile__read(profile, parts, SUMMARY_PROFILE_FLAGS, err);
	if (!profile || ret || !profile->nr_files)
		return ret;
	if (profile__settle_levels(profile))
		return error__oom(err);
	for (size_t i = 0; i < profile->nr_covered; i++)
		span = range__hull(span, profile->covered[i]);
	update->result.files++;
	update->result.samples += profile->samples;
	ret = history__add_profile(update->history, profile, parts->files, &update->notices, err);
	if (ret || update->refilling)
		return ret ?: 1;
	ret = history__note_files(update->history, &(struct file_run){ *name, *name, span }, err);
	return ret ?:
		       history__set_origin(update->history, SETTING_ORIGIN, (int64_t)parts->files->origin, err) ?:
		       1;
}

static int by_number(const void *left, const void *right)
{
	const struct chosen_file *a = left, *b = right;

	return COMPARE(a->number, b->number);
}

/* files has the new ones, and before each the one that it follows, which tells of its start. */
static int add_files(struct update *update, struct found_file *files, const bool *is_new,
		     size_t count, struct error *err)
{
	struct found_files some = { files, count, .debug_dirs = update->found.debug_dirs };
	CLEANUP(selection__free) struct selection *selection = NULL;
	int ret = selection__choose(&update->query, &some, &selection, err);
	struct selection parts = selection ? *selection : (struct selection){ 0 };
	const struct chosen_file *end = parts.files + parts.nr_files;

	symbols__free(TAKE_PTR(update->query.symbols));
	ret = ret == -ENODATA ? 0 : ret;
	if (selection)
		qsort(parts.files, parts.nr_files, sizeof(*parts.files), by_number);
	for (size_t i = 0; !ret && i < count; i++, parts.files += parts.nr_files) {
		for (parts.nr_files = parts.size = 0;
		     parts.files + parts.nr_files < end &&
		     !strcmp(parts.files[parts.nr_files].path, files[i].path);)
			parts.size += parts.files[parts.nr_files++].size;
		if (!is_new[i])
			continue;
		ret = parts.nr_files ? add_file(update, &parts, &files[i].name, err) : 0;
		if (ret < 0)
			return ret;
		update->result.left_out += !ret;
		update->result.progress.start = files[i].name.start;
		update->result.progress.sequence = files[i].name.sequence;
		ret = ret && (!(update->result.files % FILES_A_COMMIT) ||
			      clock__now(CLOCK_MONOTONIC) - update->committed_at > TIME_A_COMMIT) ?
			      commit(update, err) :
			      0;
	}
	return ret;
}

static int add_new_files(struct update *update, struct error *err)
{
	const struct found_file *end = update->found.files + update->found.count;
	const struct found_file *first = NULL, *previous = NULL;
	struct found_file files[FILES_A_ROUND + 1];
	bool is_new[FILES_A_ROUND + 1];
	size_t count = 0;
	int ret = 0;

	for (const struct found_file *file = update->found.files; !ret && file < end; file++) {
		bool is_own = file->named && !strcmp(file->folder, update->folder);

		update->recording |= is_own && file->name.open;
		if (!is_own || file->name.open)
			continue;
		first = first ?: file;
		ret = history__has_file(update->history, &file->name, err);
		ret = ret >= 0 && update->refilling ? !ret : ret;
		if (!ret && previous && (!count || files[count - 1].path != previous->path)) {
			is_new[count] = false;
			files[count++] = *previous;
		}
		if (!ret) {
			is_new[count] = true;
			files[count++] = *file;
		}
		previous = file;
		ret = count < FILES_A_ROUND ? MIN(ret, 0) :
					      add_files(update, files, is_new, TAKE(count, 0), err);
	}
	if (!ret && count)
		ret = add_files(update, files, is_new, count, err);
	if (ret || !first)
		return ret;
	update->result.progress.start = previous->name.start;
	update->result.progress.sequence = previous->name.sequence;
	return history__compact_files(update->history, &first->name, err);
}

static int list_unnamed(struct update *update, struct error *err)
{
	struct database *database = &update->history->database;
	autoreset sqlite3_stmt *query = database__query(
		database, "SELECT data FROM functions ORDER BY id DESC", NO_NUMBERS, err);
	int ret;

	while ((ret = database__step(database, query, err)) > 0) {
		const char *data = (const char *)sqlite3_column_text(query, 0);
		struct stored_function function;
		struct code_place place;

		if (data &&
		    stored_function__decode(&function, data, sqlite3_column_bytes(query, 0)) &&
		    function.place && code_place__parse(function.place, &place))
			unnamed_builds__add(
				update->unnamed,
				(struct unnamed_build){
					place.build_id,
					place.in_file || made_id__is_content(&place.build_id) });
	}
	return ret;
}

static int add_all(struct update *update, struct error *err)
{
	int ret = check_room(update, 0, err) ?:
			  history__open(update->folder, true, &update->history, err);
	struct error ignored;

	if (!ret && update->options->check)
		ret = history__check(update->history, err);
	ret = ret ?: choose_keep_size(update, err);
	ret = ret ?: sources__find(&update->query, &update->found, err);
	ret = ret ?: add_new_files(update, err);
	/* The open file has the rest of the last minute. */
	if (!ret && !update->recording)
		ret = history__close_minutes(update->history, 0, err);
	if (ret || commit(update, err) || list_unnamed(update, err))
		return -err->code;
	history__tell_mended(update->history, &update->options->observer);
	update->committed->outdated =
		update->options->check && !update->history->database.pages.checked &&
		!check_room(update, 2 * update->result.progress.bytes, &ignored);
	return 0;
}

static int refill(struct update *update, const struct ranges *holes, struct error *err)
{
	struct database *database = &update->history->database;
	int64_t snapshot_end;
	int ret = database__get(database, SETTING_SNAPSHOT_END, &snapshot_end, err);

	update->refilling = true;
	update->keep_size = UINT64_MAX;
	ret = ret ?: sources__find(&update->query, &update->found, err);
	for (size_t i = 0; !ret && i < holes->count; i++) {
		update->query.range = holes->items[i];
		ret = database__set(database, SETTING_SNAPSHOT_END, 0, err) ?:
			      add_new_files(update, err);
	}
	return ret ?: database__set(database, SETTING_SNAPSHOT_END, snapshot_end, err);
}

static int rebuild(struct update *update, struct error *err)
{
	struct ranges holes = { 0 };
	struct stat old = { 0 };
	int ret;

	fstatat(update->dir, HISTORY_DATABASE, &old, 0);
	if (check_room(update, old.st_size, err) ||
	    history__open_as(update->folder, HISTORY_NEW_DATABASE, DATABASE_WRITE, &update->history,
			     err))
		return -err->code;
	ret = history__salvage(update->history, update->folder, RANGE_ALL, EVERY_PART,
			       update->committed->outdated ? NULL : &holes, err);
	ret = ret ?: refill(update, &holes, err) ?: history__check(update->history, err);
	ranges__release(&holes);
	if (ret)
		return ret;
	return database__execute(&update->history->database,
				 "COMMIT; PRAGMA wal_checkpoint(TRUNCATE)", err);
}

int history__update_from_files(const char *folder, int dir, bool anew,
			       const struct summarizer_options *options,
			       struct summarizer_result *result, struct unnamed_builds *unnamed,
			       struct error *err)
{
	struct update update = { folder,
				 dir,
				 options,
				 result,
				 .unnamed = unnamed,
				 .committed_at = clock__now(CLOCK_MONOTONIC) };
	const struct strings *debug_dirs = options->debug_dirs;
	int ret;

	update.query = (struct query){ .range = RANGE_ALL,
				       .step = resolution__length(RESOLUTION_MINUTE),
				       .observer = { pass_progress, keep_notice, &update } };
	if (strings__add(&update.query.sources, folder) < 0 ||
	    (debug_dirs && strings__add_all(&update.query.debug_dirs, debug_dirs)))
		ret = error__oom(err);
	else
		ret = anew ? rebuild(&update, err) : add_all(&update, err);
	symbols__free(update.query.symbols);
	history__close(update.history);
	found_files__release(&update.found);
	strings__release(&update.notices);
	query__release(&update.query);
	return ret;
}
