// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/query/candidate.h"

#include <sys/stat.h>

/* A shorter pause between two files of a session is not a gap. */
#define SEAM SEC
/* How long after the next file's start a file may still be sealed. */
#define SEAL_DELAY (10 * SEC)

static uint64_t named_start(const struct candidate *candidate)
{
	return MIN((uint64_t)candidate->found->name.start, INT64_MAX / SEC) * SEC;
}

/* For a file that does not say when it was recording, such as an open or a recovered one. */
static void guess_span(struct candidate *candidate, bool newest, uint64_t now)
{
	struct chosen_file *file = &candidate->file;
	uint64_t wall = candidate->begun + file->wall_offset, since;

	/* We read the clocks as a file begins; a snapshot holds what came before that. */
	file->span = range__hull(file->span, (struct range){ wall, wall + 1 });
	if (!candidate->found->name.open)
		return;
	if (candidate->file.snapshot)
		file->span.since = MIN(wall, named_start(candidate));
	file->span.until = MAX(file->span.until, candidate->modified);
	if (newest && coverage__is_live(candidate->found->folder, &since)) {
		file->span.since = MAX(wall, since + file->wall_offset);
		file->span.until = MAX(file->span.until, MAX(now, file->span.since + 1));
	}
}

int candidate__read_times(struct candidate *candidate, const struct header *header, bool newest,
			  uint64_t now)
{
	struct chosen_file *file = &candidate->file;
	struct coverage coverage;
	uint64_t wall = 0;
	int clockid;

	file->has_clock = header__clock(header, &clockid, &wall, &candidate->begun);
	file->wall_offset = wall - candidate->begun;
	candidate->timed = header__sample_time(header, &candidate->first, &candidate->last) &&
			   candidate->first && candidate->first <= candidate->last;
	if (candidate->timed)
		file->span = (struct range){ candidate->first + file->wall_offset,
					     candidate->last + file->wall_offset + 1 };
	if (!file->recorded || !file->has_clock)
		return 0;

	coverage__read(&coverage, header);
	candidate->ended = coverage.to;
	file->ended = coverage.to;
	file->lossless = coverage.to && !coverage.has_losses;
	if (coverage.to)
		file->span = range__hull(file->span,
					 (struct range){ coverage.from + file->wall_offset,
							 coverage.to + file->wall_offset + 1 });
	else if (file->sorted)
		guess_span(candidate, newest, now);

	if (!coverage.nr_steps)
		return 0;
	candidate->steps = calloc(coverage.nr_steps, sizeof(*coverage.steps));
	if (!candidate->steps)
		return -ENOMEM;
	candidate->nr_steps = coverage.nr_steps;
	memcpy(candidate->steps, coverage.steps, coverage.nr_steps * sizeof(*coverage.steps));
	return 0;
}

void candidate__close_seam(struct candidate *candidate, const struct candidate *next)
{
	uint64_t *until = &candidate->file.span.until, start = next->file.span.since;

	if (!candidate->file.sorted || !next->file.sorted || !candidate->file.has_clock ||
	    candidate->file.series != next->file.series || start <= *until)
		return;
	/* It was recording until it was sealed, a time that may be by a clock that had stepped. */
	if (!candidate->ended && candidate->modified < start + SEAL_DELAY) {
		uint64_t sealed = candidate->modified;

		if (next->begun >= candidate->last)
			sealed = MIN(sealed, next->begun + candidate->file.wall_offset);
		*until = MAX(*until, sealed);
	}
	if (*until + SEAM > start && !next->file.restarted)
		*until = start;
}

static uint64_t offset_of_part(const struct candidate *candidate, size_t index)
{
	uint64_t offset = candidate->file.wall_offset;

	for (size_t i = 0; i < candidate->nr_steps; i++) {
		bool before_header = candidate->steps[i].time <= candidate->begun;

		if (before_header && i >= index)
			offset -= candidate->steps[i].size;
		else if (!before_header && i < index)
			offset += candidate->steps[i].size;
	}
	return offset;
}

struct chosen_file candidate__part(const struct candidate *candidate, size_t index)
{
	struct chosen_file part = candidate->file;
	struct range own = { part.span.since - part.wall_offset,
			     part.span.until - part.wall_offset };

	part.part_until = index < candidate->nr_steps ? candidate->steps[index].time : UINT64_MAX;
	if (!candidate->nr_steps)
		return part;
	if (index) {
		part.seen_until = candidate->steps[index - 1].time;
		own.since = part.seen_until + 1;
	} else if (!candidate->ended) {
		own.since = MIN(own.since, candidate->first ?: part.part_until);
	}
	if (index < candidate->nr_steps)
		own.until = part.part_until + 1;
	part.wall_offset = offset_of_part(candidate, index);
	part.span = (struct range){ own.since + part.wall_offset,
				    MAX(own.since, own.until) + part.wall_offset };
	return part;
}

/* After a reboot the samples' clock starts again, and falls behind by all its time so far. */
bool candidate__same_boot(const struct candidate *earlier, const struct candidate *later)
{
	if (later->first == earlier->first)
		return true;
	for (size_t i = 0; later->begun >= earlier->last && i <= later->nr_steps; i++)
		if ((uint64_t)llabs((int64_t)(offset_of_part(later, i) -
					      earlier->file.wall_offset)) < earlier->last)
			return true;
	return false;
}

/* Snapshots overlap, and so do the files of sessions that were copied into one folder. */
bool candidates__go_by_name(const struct candidate *files, size_t count)
{
	for (size_t i = 1; i < count; i++)
		if (files[i].found->name.sequence <= files[i - 1].found->name.sequence)
			return false;
	return !files[0].file.snapshot && !files[count - 1].file.snapshot;
}

/*
 * Names never go backwards, so after the clock did, a file has the start of the one before it.
 * Where a file is missing, that cannot be told.
 */
static bool rises(const struct candidate *file)
{
	const struct file_name *name = &file->found->name, *before = &file[-1].found->name;

	return name->sequence == before->sequence + 1 && name->start > before->start;
}

static uint64_t modified(const struct candidate *file)
{
	struct stat status;

	return stat(file->file.path, &status) ? 0 : status.st_mtim.tv_sec * SEC;
}

/* If the clock stepped back while no recorder ran, only the files' own dates show it. */
static bool outlasts_next(const struct candidate *file, uint64_t moment)
{
	uint64_t sealed = modified(file);

	return sealed + NAME_SLACK >= moment && sealed > modified(file + 1) + NAME_SLACK;
}

bool candidates__may_hold(const struct candidate *files, size_t count, size_t index,
			  const struct range *range)
{
	const struct candidate *file = &files[index];
	uint64_t before = named_start(file - 1);

	if (!rises(file))
		return true;
	if (before > NAME_SLACK && before - NAME_SLACK > range->until)
		return false;
	/* The next file but one, since the file before the range is read for its losses. */
	return index + 2 >= count || !rises(file + 1) || !rises(file + 2) ||
	       named_start(file + 2) + NAME_SLACK >= range->since ||
	       outlasts_next(file, range->since);
}
