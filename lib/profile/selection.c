// SPDX-License-Identifier: GPL-2.0-only
/* Chooses files. Names say which headers are worth reading, and headers decide. */
#include "profile/selection.h"

#include <stdarg.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "profile/events.h"
#include "profile/sources.h"

/* A name is floored to a second, and a file's first samples were taken before it was made. */
#define NAME_SLACK (3 * SEC)
/* A shorter pause between two files of a session is not a gap. */
#define SEAM SEC
/* How long after the next file's start a file may still be sealed. */
#define SEAL_DELAY (10 * SEC)

struct candidate {
	struct found_file *found;
	struct chosen_file file;
	bool examined, readable;
	bool timed;	 /* its header gives the times of its first and last samples */
	bool snapshot;	 /* a flight recorder wrote it */
	bool restarted;	 /* it does not follow on from the file before it */
	bool damaged;	 /* what its header says may be wrong */
	bool other_host; /* --host leaves it out */
	uint64_t first, last, modified;
};

struct chooser {
	struct selection *selection;
	const struct query *query;
	struct found_files found;
	struct candidate *candidates;
	struct interner texts, series;
	struct strings hosts, events; /* all that were met */
	size_t nr_examined, nr_readable, nr_clockless;
	struct error unreadable;
};

void selection__notice(const struct selection *selection, const char *fmt, ...)
{
	const struct observer *observer = &selection->query->observer;
	char text[1536];
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	if (observer->notice)
		observer->notice(observer->context, text);
}

int selection__open(const struct chosen_file *file, unsigned int flags, struct reader **reader,
		    struct error *err)
{
	const char *suffix = strrchr(file->path, '.');
	autofree char *sealed = NULL;
	int ret;

	if (file->fd >= 0)
		return reader__open_fd(file->fd, file->path, flags, reader, err);
	ret = reader__open(file->path, flags, reader, err);
	if (ret != -ENOENT || !suffix || strcmp(suffix, STORE_OPEN_SUFFIX) != 0)
		return ret;
	sealed = strndup(file->path, suffix - file->path);
	return sealed ? reader__open(sealed, flags, reader, err) : error__oom(err);
}

static uint64_t named_start(const struct candidate *candidate)
{
	return MIN((uint64_t)candidate->found->name.start, INT64_MAX / SEC) * SEC;
}

/* Our command lines are "perfrecd --name NAME OPTIONS...". Gives NAME. */
static const char *read_command(struct candidate *candidate, const struct header *header)
{
	const char *word = header__next_word(header, NULL), *session = "";

	candidate->file.ours = word && !strcmp(word, "perfrecd");
	for (int i = 1; candidate->file.ours && (word = header__next_word(header, word)); i++) {
		if (!strcmp(word, "--"))
			break;
		if (i == 2)
			session = word;
		candidate->snapshot |= !strncasecmp(word, "--overwrite", strlen("--overwrite"));
		candidate->restarted |= !strcmp(word, STORE_RESTART_NOTE);
	}
	while (candidate->file.ours && word && (word = header__next_word(header, word)))
		candidate->restarted |= !strcmp(word, STORE_RESTART_NOTE);
	return session;
}

static void read_times(struct candidate *candidate, const struct header *header)
{
	struct chosen_file *file = &candidate->file;
	uint64_t wall = 0, clock = 0;
	int clockid;

	file->has_clock = header__clock(header, &clockid, &wall, &clock);
	file->wall_offset = wall - clock;
	candidate->timed = header__sample_time(header, &candidate->first, &candidate->last) &&
			   candidate->first && candidate->first <= candidate->last;
	if (candidate->timed)
		file->span = (struct range){ candidate->first + file->wall_offset,
					     candidate->last + file->wall_offset + 1 };
	if (!file->sorted || !file->has_clock)
		return;

	/* We read the clocks as a file begins; a snapshot holds what came before that. */
	file->span = range__hull(file->span, (struct range){ wall, wall + 1 });
	if (candidate->found->name.open) {
		if (candidate->snapshot)
			file->span.since = MIN(wall, named_start(candidate));
		file->span.until = MAX(file->span.until, candidate->modified);
	}
}

static int note_events(struct chooser *chooser, const struct header *header)
{
	char label[EVENT_LABEL_MAX];

	for (size_t i = 0; chooser->query->filter.events.count && i < header->nr_events; i++)
		if (!event__is_dummy(&header->events[i].attr) &&
		    strings__add(&chooser->events, event__label(label, header, i)) < 0)
			return -ENOMEM;
	return 0;
}

static int describe(struct chooser *chooser, struct candidate *candidate,
		    const struct header *header)
{
	const char *host = candidate->found->host ?: header__text(header, FEATURE_HOSTNAME) ?: "";
	struct chosen_file *file = &candidate->file;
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
	file->sorted = file->ours && candidate->found->named;
	read_times(candidate, header);

	candidate->readable = true;
	chooser->nr_readable++;
	candidate->other_host = !filter__has_host(&chooser->query->filter, host);
	if (candidate->other_host)
		return 0;
	chooser->nr_clockless += !file->has_clock;
	if (file->has_clock)
		chooser->selection->recorded =
			range__hull(chooser->selection->recorded, file->span);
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
	ret = selection__open(&candidate->file, READER_HEADER_ONLY, &reader, err);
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

static bool is_wanted(const struct chooser *chooser, const struct candidate *candidate)
{
	const struct range *range = &chooser->query->range;
	struct range span = candidate->file.span;

	if (!candidate->readable || candidate->other_host)
		return false;
	if (range__is_all(range) || !candidate->file.has_clock)
		return range__is_all(range);
	if (!candidate->timed)
		span = (struct range){ span.since - MIN(span.since, NAME_SLACK), UINT64_MAX };
	span = range__overlap(span, *range);
	return range__length(&span);
}

static int examine_all(struct chooser *chooser, struct candidate *files, size_t count,
		       struct error *err)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < count; i++)
		ret = examine(chooser, &files[i], err);
	return ret;
}

/* Names never go backwards, so after the clock did, a run of files has one start, a late one. */
static int examine_clock_steps(struct chooser *chooser, struct candidate *files, size_t count,
			       struct error *err)
{
	int ret = 0;

	for (size_t i = 0, run; !ret && i < count; i += run) {
		struct candidate *middle;

		for (run = 1; i + run < count; run++)
			if (named_start(&files[i + run]) != named_start(&files[i]))
				break;
		if (run == 1)
			continue;
		middle = &files[i + run / 2];
		ret = examine(chooser, middle, err);
		if (!ret && middle->file.span.since + NAME_SLACK < named_start(middle))
			ret = examine_all(chooser, files + i, run, err);
	}
	return ret;
}

/* Examines those of one folder's named files that may hold a part of the range. */
static int examine_by_name(struct chooser *chooser, struct candidate *files, size_t count,
			   struct error *err)
{
	const struct range *range = &chooser->query->range;
	bool one_session = true;
	int ret = examine_clock_steps(chooser, files, count, err);

	for (size_t i = 1; i < count; i++)
		one_session &= files[i].found->name.sequence > files[i - 1].found->name.sequence;

	for (size_t i = 0; !ret && i < count; i++) {
		const struct file_name *name = &files[i].found->name;
		/* The next file but one, since the clock may have stepped back during this one. */
		bool ended = one_session && i + 2 < count &&
			     files[i + 2].found->name.sequence == name->sequence + 2 &&
			     named_start(&files[i + 2]) + NAME_SLACK < range->since;
		bool later = i && named_start(&files[i - 1]) > NAME_SLACK &&
			     named_start(&files[i - 1]) - NAME_SLACK > range->until;

		/* The first and the last tell what range there is. */
		if (!i || i + 1 == count || !(ended || later) || is_wanted(chooser, &files[i - 1]))
			ret = examine(chooser, &files[i], err);
	}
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

/* A file stands for the idle time after its last sample too, up to when it was sealed. */
static void close_seams(struct chooser *chooser)
{
	for (size_t i = 0; i + 1 < chooser->found.count; i++) {
		struct candidate *this = &chooser->candidates[i], *next = this + 1;
		uint64_t *until = &this->file.span.until, start = next->file.span.since;

		if (!this->file.sorted || !next->file.sorted || !this->file.has_clock ||
		    this->file.series != next->file.series || start <= *until)
			continue;
		if (this->modified < start + SEAL_DELAY)
			*until = MAX(*until, this->modified);
		if (*until + SEAM > start && !next->restarted)
			*until = start;
	}
}

/* After a reboot the samples' clock starts again, and falls behind by all its time so far. */
static bool same_boot(const struct candidate *earlier, const struct candidate *later)
{
	return (uint64_t)llabs((int64_t)(later->file.wall_offset - earlier->file.wall_offset)) <
	       earlier->last;
}

static int take_wanted(struct chooser *chooser)
{
	struct selection *selection = chooser->selection;
	const struct candidate *previous = NULL;

	close_seams(chooser);
	for (size_t i = 0; i < chooser->found.count; i++) {
		struct candidate *candidate = &chooser->candidates[i];
		struct chosen_file *file;
		int host;

		if (!is_wanted(chooser, candidate)) {
			if (candidate->damaged)
				selection__notice(selection,
						  "%s is left out by its header, which is damaged",
						  candidate->file.path);
			continue;
		}
		host = strings__add(&selection->hosts, candidate->file.host);
		file = host < 0 ? NULL : ARRAY_APPEND(selection->files, selection->nr_files);
		if (!file)
			return -ENOMEM;
		*file = candidate->file;
		file->host = selection->hosts.items[host];
		candidate->found->path = NULL;
		candidate->found->fd = -1;
		selection->size += file->size;

		if (!candidate->snapshot || !file->sorted)
			continue;
		if (previous && previous->file.series == file->series &&
		    same_boot(previous, candidate))
			file->seen_until = previous->last;
		previous = candidate->timed ? candidate : previous;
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
		has_host |= filter__has_host(&query->filter, chooser->hosts.items[i]);
	if (!chooser->nr_readable) {
		error__set(err, ENODATA, "there is no %sperf.data in %s",
			   chooser->unreadable.code ? "readable " : "",
			   strings__join(&query->sources, &wanted));
		return error__cure(err, "A flight recorder has files only after a snapshot.");
	}
	if (!has_host) {
		error__set(err, ENODATA, "no file is from the host %s",
			   strings__join(&query->filter.hosts, &wanted));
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

static int check_events(const struct chooser *chooser, struct error *err)
{
	const struct strings *wanted = &chooser->query->filter.events;
	autobuf struct buf there = { 0 };

	for (size_t i = 0; i < wanted->count; i++) {
		bool found = false;

		for (size_t e = 0; !found && e < chooser->events.count; e++)
			found = event__is_named(chooser->events.items[e], wanted->items[i]);
		if (found)
			continue;
		error__set(err, ENOENT, "the event '%s' was not recorded", wanted->items[i]);
		return error__cure(err, "The events are: %s",
				   strings__join(&chooser->events, &there));
	}
	return 0;
}

static int compare_starts(const void *left, const void *right)
{
	const struct chosen_file *a = left, *b = right;

	if (a->span.since != b->span.since)
		return a->span.since < b->span.since ? -1 : 1;
	return strcmp(a->path, b->path);
}

static int add_debug_dirs(struct selection *selection, const struct strings *dirs)
{
	for (size_t i = 0; i < dirs->count; i++)
		if (strings__add(&selection->debug_dirs, dirs->items[i]) < 0)
			return -ENOMEM;
	return 0;
}

static int choose(struct chooser *chooser, struct error *err)
{
	struct selection *selection = chooser->selection;
	struct found_files *found = &chooser->found;
	int ret = sources__find(chooser->query, found, err);

	if (ret)
		return ret;
	chooser->candidates = calloc(found->count + 1, sizeof(*chooser->candidates));
	if (!chooser->candidates || add_debug_dirs(selection, &chooser->query->debug_dirs) ||
	    add_debug_dirs(selection, &found->debug_dirs))
		return error__oom(err);
	for (size_t i = 0; i < found->count; i++)
		chooser->candidates[i] = (struct candidate){
			.found = &found->files[i],
			.file = { .path = found->files[i].path, .fd = found->files[i].fd },
		};

	ret = examine_folders(chooser, err);
	if (ret)
		return ret;
	if (take_wanted(chooser))
		return error__oom(err);
	if (!selection->nr_files)
		return explain_no_files(chooser, err);
	if (chooser->nr_clockless && !range__is_all(&chooser->query->range))
		selection__notice(selection,
				  "files left out because they do not give the time of day "
				  "(no CLOCK_DATA): %zu",
				  chooser->nr_clockless);
	qsort(selection->files, selection->nr_files, sizeof(*selection->files), compare_starts);
	return check_events(chooser, err);
}

int selection__new(const struct query *query, struct selection **out, struct error *err)
{
	CLEANUP(selection__free) struct selection *selection = calloc(1, sizeof(*selection));
	struct chooser chooser = { .selection = selection, .query = query };
	int ret;

	if (!selection)
		return error__oom(err);
	selection->query = query;
	ret = choose(&chooser, err);

	free(chooser.candidates);
	found_files__release(&chooser.found);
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
	for (size_t i = 0; i < selection->nr_files; i++) {
		free(selection->files[i].path);
		close_fd(&selection->files[i].fd);
	}
	free(selection->files);
	strings__release(&selection->hosts);
	strings__release(&selection->debug_dirs);
	free(selection);
}
