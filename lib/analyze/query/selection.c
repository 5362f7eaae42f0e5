// SPDX-License-Identifier: GPL-2.0-only
/* Chooses files. Names say which headers are worth reading, and headers decide. */
#include "analyze/query/selection.h"

#include <fcntl.h>
#include <sys/stat.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "analyze/query/copies.h"
#include "analyze/query/events.h"
#include "analyze/query/losses.h"
#include "analyze/query/waits.h"
#include "base/compare.h"

struct chooser {
	struct selection *selection;
	const struct query *query;
	struct found_files found; /* borrowed */
	struct candidate *candidates;
	struct interner texts, series;
	struct strings hosts, events; /* all that were met */
	size_t nr_examined, nr_readable, nr_clockless;
	struct error unreadable;
};

static uint64_t origin_of(const char *host, const char *session)
{
	return XXH64(session, strlen(session), XXH64(host, strlen(host), 0));
}

/* Our command lines are "perfrecd --name NAME OPTIONS...". Gives NAME. */
static const char *read_command(struct candidate *candidate, const struct header *header)
{
	const char *word = header__next_word(header, NULL), *session = "";

	candidate->file.ours = word && !strcmp(word, "perfrecd");
	for (int i = 1; candidate->file.ours && (word = header__next_word(header, word)); i++) {
		if (!strcmp(word, "--"))
			break;
		if (i == 1)
			candidate->file.recorded = !strcmp(word, "--name");
		if (i == 2)
			session = word;
		candidate->file.snapshot |=
			!strncasecmp(word, "--overwrite", strlen("--overwrite"));
		candidate->file.restarted |= !strcmp(word, STORE_RESTART_NOTE);
	}
	while (candidate->file.ours && word && (word = header__next_word(header, word)))
		candidate->file.restarted |= !strcmp(word, STORE_RESTART_NOTE);
	return session;
}

static int note_events(struct chooser *chooser, const struct header *header)
{
	char unique[EVENT_TEXT_MAX];
	bool has_wall = false;

	for (size_t i = 0; chooser->query->filter.events.count && i < header->nr_events; i++) {
		if (!event__is_dummy(&header->events[i].attr) &&
		    strings__add(&chooser->events, event__unique_name(unique, header, i)) < 0)
			return -ENOMEM;
		has_wall |= header__is_part_of_wall(header, i);
	}
	return has_wall && strings__add(&chooser->events, WALL_EVENT) < 0 ? -ENOMEM : 0;
}

static int describe(struct chooser *chooser, struct candidate *candidate,
		    const struct header *header)
{
	const char *host = candidate->found->host ?: header__text(header, FEATURE_HOSTNAME) ?: "";
	struct chosen_file *file = &candidate->file;
	const struct found_file *next = candidate[1].found;
	bool newest = !next || !next->named || next->folder != candidate->found->folder;
	const char *series[3];
	struct stat status;

	if (!(file->fd >= 0 ? fstat(file->fd, &status) : stat(file->path, &status))) {
		file->size = status.st_size;
		candidate->modified = status.st_mtim.tv_sec * SEC + status.st_mtim.tv_nsec;
	}
	series[0] = file->host = interner__text(&chooser->texts, host);
	series[1] = interner__text(&chooser->texts, read_command(candidate, header));
	series[2] = file->ours ? candidate->found->folder : file->path;
	if (!series[0] || !series[1] || strings__add(&chooser->hosts, host) < 0 ||
	    !interner__add(&chooser->series, series, sizeof(series), &file->series))
		return -ENOMEM;
	file->origin = origin_of(header__text(header, FEATURE_HOSTNAME) ?: "", series[1]);
	file->sorted = file->ours && candidate->found->named;
	/* In another's file, finding the losses takes a pass that only a range needs. */
	file->lossless = !file->ours && range__is_all(&chooser->query->range);
	if (candidate__read_times(candidate, header, newest, chooser->selection->now))
		return -ENOMEM;
	file->mark = XXH64((uint64_t[]){ file->wall_offset, candidate->begun },
			   2 * sizeof(uint64_t), file->origin + candidate->found->name.sequence);

	candidate->readable = true;
	chooser->nr_readable++;
	candidate->other_host = !filter__has(&chooser->query->filter, DIM_HOST, host);
	if (candidate->other_host)
		return 0;
	chooser->nr_clockless += !file->has_clock;
	for (size_t i = 0; file->has_clock && i <= candidate->nr_steps; i++)
		chooser->selection->recorded = range__hull(chooser->selection->recorded,
							   candidate__part(candidate, i).span);
	return note_events(chooser, header);
}

static int examine(struct chooser *chooser, struct candidate *candidate, struct error *err)
{
	CLEANUP(reader__free) struct reader *reader = NULL;
	const struct found_file *found = candidate->found;
	int ret;

	if (TAKE(candidate->examined, true))
		return 0;
	ret = observer__progress(&chooser->query->observer, "Choosing files",
				 chooser->nr_examined++, chooser->found.count, err);
	if (ret)
		return ret;
	ret = chosen_file__open(&candidate->file, READER_HEADER_ONLY, &reader, err);
	candidate->damaged = !ret && reader__status(reader)->mismatch;
	if (!ret)
		return describe(chooser, candidate, reader__header(reader)) ? error__oom(err) : 0;
	if (ret == -EACCES)
		error__cure(err, "A session's files are for root and the group perfrecd.");
	if (found->asked_for || ret == -ENOMEM ||
	    (ret == -EACCES && !chooser->nr_readable && found->named))
		return ret;
	/* Retention may have taken it, and an open file may have no header yet. */
	if (ret != -ENOENT && !(ret == -ENODATA && found->named && found->name.open))
		selection__notice(chooser->selection, "left out: %s", err->cause);
	chooser->unreadable = *err;
	return 0;
}

static bool is_usable(const struct candidate *candidate)
{
	return candidate->readable && !candidate->other_host && !candidate->copy;
}

static bool part_is_wanted(const struct chooser *chooser, const struct candidate *candidate,
			   struct range span)
{
	const struct range *range = &chooser->query->range;

	if (range__is_all(range) || !candidate->file.has_clock)
		return range__is_all(range);
	if (!candidate->timed && !candidate->ended)
		span = (struct range){ candidate->file.snapshot ?
					       0 :
					       span.since - MIN(span.since, NAME_SLACK),
				       UINT64_MAX };
	span = range__overlap(span, *range);
	return range__length(&span);
}

static bool is_wanted(const struct chooser *chooser, const struct candidate *candidate)
{
	for (size_t i = 0; is_usable(candidate) && i <= candidate->nr_steps; i++)
		if (part_is_wanted(chooser, candidate, candidate__part(candidate, i).span))
			return true;
	return false;
}

/* Examines those of one folder's named files that may hold a part of the range. */
static int examine_by_name(struct chooser *chooser, struct candidate *files, size_t count,
			   struct error *err)
{
	/* The first and the last tell what range there is. */
	int ret = examine(chooser, files, err) ?: examine(chooser, &files[count - 1], err);
	bool by_name = candidates__go_by_name(files, count);

	for (size_t i = 1; !ret && i < count; i++)
		if (!by_name || is_wanted(chooser, &files[i - 1]) ||
		    candidates__may_hold(files, count, i, &chooser->query->range))
			ret = examine(chooser, &files[i], err);
	return ret;
}

static int examine_folders(struct chooser *chooser, struct error *err)
{
	struct candidate *files = chooser->candidates;
	size_t count = chooser->found.count;
	int ret = 0;

	for (size_t i = 0, run; !ret && i < count; i += MAX(run, 1)) {
		for (run = 0; i + run < count && files[i + run].found->named; run++)
			if (files[i + run].found->folder != files[i].found->folder)
				break;
		ret = run ? examine_by_name(chooser, files + i, run, err) :
			    examine(chooser, &files[i], err);
	}
	return ret;
}

static bool is_next(const struct candidate *candidate, const struct candidate *next)
{
	return is_usable(candidate) && is_usable(next) && candidate->file.sorted &&
	       next->file.sorted && candidate->file.series == next->file.series;
}

/* A loss in the range may be booked in the file after it, and may have begun in the one before. */
static bool is_beside_range(const struct chooser *chooser, const struct candidate *candidate)
{
	const struct range *range = &chooser->query->range;
	const struct candidate *next = candidate + 1;

	if (!is_usable(candidate) || !candidate->file.sorted || !candidate->file.has_clock)
		return false;
	if (candidate->file.span.since >= range->since)
		return candidate > chooser->candidates && is_next(candidate - 1, candidate) &&
		       candidate[-1].file.span.since < range->until;
	if (is_next(candidate, next))
		return next->file.span.until > range->since;
	return !next->found || next->found->folder != candidate->found->folder || next->examined;
}

static int take_parts(struct chooser *chooser, const struct candidate *candidate,
		      uint64_t seen_until, bool follows_on)
{
	struct selection *selection = chooser->selection;

	for (size_t i = 0; i <= candidate->nr_steps; i++) {
		struct chosen_file *file = ARRAY_APPEND(selection->files, selection->nr_files);

		if (!file)
			return -ENOMEM;
		*file = candidate__part(candidate, i);
		file->seen_until = MAX(file->seen_until, seen_until);
		file->number = selection->nr_files;
		selection->size += file->size;
		file->follows_on = follows_on || i;
		file->beside = !part_is_wanted(chooser, candidate, file->span);
		file->path = strdup(file->path);
		if (!file->path)
			file->fd = -1;
		if (!file->path ||
		    (file->fd >= 0 && (file->fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0)) < 0))
			return -ENOMEM;
	}
	return 0;
}

static int take_wanted(struct chooser *chooser)
{
	struct candidate *first = chooser->candidates, *end = first + chooser->found.count;
	const struct candidate *snapshot = NULL, *taken = NULL;

	for (struct candidate *candidate = first; candidate + 1 < end; candidate++)
		candidate__close_seam(candidate, candidate + 1);
	for (const struct candidate *candidate = first; candidate < end; candidate++) {
		bool wanted = is_wanted(chooser, candidate);
		bool follows_on = taken && taken + 1 == candidate && is_next(taken, candidate) &&
				  !candidate->file.restarted && candidate->begun >= taken->last;
		uint64_t seen_until = 0;

		if (!wanted && candidate->damaged && !candidate->copy)
			selection__notice(chooser->selection,
					  "%s is left out by its header, which is damaged",
					  candidate->file.path);
		if (!wanted && !is_beside_range(chooser, candidate))
			continue;
		if (candidate->file.snapshot && candidate->file.sorted) {
			if (snapshot && snapshot->file.series == candidate->file.series &&
			    candidate__same_boot(snapshot, candidate))
				seen_until = MAX(snapshot->last, snapshot->ended);
			snapshot = candidate->timed ? candidate : snapshot;
		}
		if (take_parts(chooser, candidate, seen_until, follows_on))
			return -ENOMEM;
		taken = candidate;
	}
	return 0;
}

static void release_file(struct chosen_file *file)
{
	free(file->path);
	close_fd(&file->fd);
	spreads__release(&file->spreads);
}

void selection__leave_out(struct selection *selection,
			  bool (*unwanted)(void *context, const struct chosen_file *file),
			  void *context)
{
	size_t kept = 0;

	for (size_t i = 0; i < selection->nr_files; i++) {
		struct chosen_file *file = &selection->files[i];

		if (unwanted(context, file)) {
			selection->size -= file->size;
			release_file(file);
		} else {
			selection->files[kept++] = *file;
		}
	}
	selection->nr_files = kept;
}

/* Of the files beside the range, only those that have a loss in it are needed. */
static bool is_needless(void *context, const struct chosen_file *file)
{
	const struct selection *selection = context;

	for (size_t i = 0; file->beside && i < file->spreads.count; i++)
		if (spread__touches(&file->spreads.items[i], &selection->query->range))
			return false;
	return file->beside;
}

static int keep_needed(struct selection *selection)
{
	selection__leave_out(selection, is_needless, selection);
	for (size_t i = 0; i < selection->nr_files; i++) {
		struct chosen_file *file = &selection->files[i];
		int host = strings__add(&selection->hosts, file->host);

		if (host < 0)
			return host;
		file->host = selection->hosts.items[host];
		file->later_part = i && !strcmp(file[-1].path, file->path);
	}
	return 0;
}

int selection__offer_range(const struct selection *selection, struct error *err)
{
	if (!range__length(&selection->recorded))
		return -err->code;
	return error__cure(err, "The recordings run from %s.", RANGE_TEXT(&selection->recorded));
}

static int explain_no_files(const struct chooser *chooser, struct error *err)
{
	const struct query *query = chooser->query;
	autobuf struct buf wanted = { 0 }, there = { 0 };
	bool has_host = false;

	for (size_t i = 0; i < chooser->hosts.count; i++)
		has_host |= filter__has(&query->filter, DIM_HOST, chooser->hosts.items[i]);
	if (!chooser->nr_readable) {
		error__set(err, ENODATA, "there is no %sperf.data in %s",
			   chooser->unreadable.code ? "readable " : "",
			   strings__join(&query->sources, &wanted));
		return error__cure(err, "A flight recorder has files only after a snapshot.");
	}
	if (!has_host) {
		error__set(err, ENODATA, "no file is from the host %s",
			   strings__join(&query->filter.lists[DIM_HOST], &wanted));
		return error__cure(err, "The hosts are: %s",
				   strings__join(&chooser->hosts, &there));
	}
	if (chooser->nr_clockless && !range__length(&chooser->selection->recorded)) {
		error__set(err, ENODATA,
			   "%s does not say at what time of day its samples were taken "
			   "(it has no CLOCK_DATA), so no range can be cut from it",
			   strings__join(&query->sources, &wanted));
		return error__cure(err, "Leave out --since and --until, or record with "
					"'perf record -k monotonic'.");
	}
	if (query->range.since >= query->range.until)
		error__usage(err, "the range is empty: its start, %s, is not before its end, %s",
			     WHEN(query->range.since), WHEN(query->range.until));
	else
		error__set(err, ENODATA, "nothing was recorded in the range %s",
			   RANGE_TEXT(&query->range));
	return selection__offer_range(chooser->selection, err);
}

static int compare_starts(const void *left, const void *right)
{
	const struct chosen_file *a = left, *b = right;

	return COMPARE(a->span.since, b->span.since) ?:
		       strcmp(a->path, b->path)	     ?:
						       COMPARE(a->number, b->number);
}

static int choose(struct chooser *chooser, struct error *err)
{
	struct selection *selection = chooser->selection;
	struct found_files *found = &chooser->found;
	int ret;

	chooser->candidates = calloc(found->count + 1, sizeof(*chooser->candidates));
	if (!chooser->candidates ||
	    strings__add_all(&selection->debug_dirs, &chooser->query->debug_dirs) ||
	    strings__add_all(&selection->debug_dirs, &found->debug_dirs))
		return error__oom(err);
	for (size_t i = 0; i < found->count; i++)
		chooser->candidates[i] = (struct candidate){
			.found = &found->files[i],
			.file = { .path = found->files[i].path, .fd = found->files[i].fd },
		};

	ret = examine_folders(chooser, err);
	if (ret)
		return ret;
	if (copies__mark(chooser->candidates, found->count, &chooser->query->observer) ||
	    take_wanted(chooser))
		return error__oom(err);
	ret = losses__spread(selection->files, selection->nr_files, chooser->query, err);
	if (ret)
		return ret;
	if (keep_needed(selection))
		return error__oom(err);
	if (!selection->nr_files)
		return explain_no_files(chooser, err);
	if (chooser->nr_clockless && !range__is_all(&chooser->query->range))
		selection__notice(selection,
				  "files left out because they do not give the time of day "
				  "(no CLOCK_DATA): %zu",
				  chooser->nr_clockless);
	qsort(selection->files, selection->nr_files, sizeof(*selection->files), compare_starts);
	return filter__check_events(&chooser->query->filter, &chooser->events, err);
}

int selection__choose(const struct query *query, const struct found_files *found,
		      struct selection **out, struct error *err)
{
	CLEANUP(selection__free) struct selection *selection = calloc(1, sizeof(*selection));
	struct chooser chooser = { .selection = selection, .query = query, .found = *found };
	int ret;

	if (!selection)
		return error__oom(err);
	selection->query = query;
	selection->now = clock__now(CLOCK_REALTIME);
	ret = choose(&chooser, err);

	for (size_t i = 0; chooser.candidates && i < chooser.found.count; i++)
		free(chooser.candidates[i].steps);
	free(chooser.candidates);
	interner__release(&chooser.texts);
	interner__release(&chooser.series);
	strings__release(&chooser.hosts);
	strings__release(&chooser.events);
	if (!ret)
		*out = TAKE_PTR(selection);
	return ret;
}

void selection__free(struct selection *selection)
{
	if (!selection)
		return;
	for (size_t i = 0; i < selection->nr_files; i++)
		release_file(&selection->files[i]);
	free(selection->files);
	strings__release(&selection->hosts);
	strings__release(&selection->debug_dirs);
	free(selection);
}
