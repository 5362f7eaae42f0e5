// SPDX-License-Identifier: GPL-2.0-only
/*
 * Folders may have summed some of the same files: a backup, a clone, a copy of a bucket. Their
 * lists of summed files tell which time two share. Of their parts in that time, one side's go.
 */
#include "analyze/answer/folders.h"

struct copy {
	struct summed_folder *folder;
	const struct file_run *run; /* the place among its summed files */
	uint64_t files_before;	    /* that run */
	uint64_t next_file;	    /* after the last that is shared, counted likewise */
	size_t part;		    /* the place in its plan */
	size_t after_hole;	    /* the part after the last that was left out, or 0 */
};

static bool are_related(const struct summed_folder *a, const struct summed_folder *b)
{
	for (size_t i = 0; i < a->origins.size / sizeof(uint64_t); i++)
		if (summed_folder__has_origin(b, ((const uint64_t *)a->origins.data)[i]))
			return true;
	return false;
}

/* Gives 1 if a folder's summaries were recording at a moment. */
static int was_recording(const struct summed_folder *folder, uint64_t moment, struct error *err)
{
	CLEANUP(history__close) struct history *history = NULL;
	autoparts struct history_parts roots = { 0 };
	struct range instant = { moment, moment + 1 };
	int ret = history__open(folder->path, false, &history, err);

	ret = ret ?: history__roots(history, &roots, err);
	for (size_t i = 0; !ret && i < roots.count; i++) {
		autosummary struct summary head = EMPTY_SUMMARY;

		if (range__holds(roots.items[i].extent, instant))
			ret = history__load(history, &roots.items[i], 0, &head, err);
		ret = ret ?: !!ranges__find(&(struct ranges){ head.spans, head.nr_spans }, instant);
	}
	return ret;
}

/*
 * A run knows only its first and last names, so one that begins inside another is taken for a part
 * of it. But not after a break through which the other went on: that is a clone's own recording.
 */
static bool broke_away(const struct copy *inner, const struct copy *outer)
{
	const struct file_run *run = inner->run;
	struct error ignored;

	return run > inner->folder->plan.summed &&
	       run[-1].last.sequence + 1 == run->first.sequence &&
	       run[-1].span.until + FILE_SEAM <= run->span.since &&
	       was_recording(outer->folder, run->span.since - FILE_SEAM / 2, &ignored) > 0;
}

/* Whether the runs at which two copies stand have files in common. */
static bool runs_meet(const struct copy copies[2], bool *parted)
{
	const struct file_run *a = copies[0].run, *b = copies[1].run;
	bool inner = b->first.sequence > a->first.sequence;

	if (!range__overlaps(a->span, b->span) ||
	    copies[inner].run->first.sequence > copies[!inner].run->last.sequence)
		return false;
	if (a->first.sequence == b->first.sequence)
		*parted = !file_run__begins_as(a, b);
	else if (names__compare(&copies[inner].run->first, &copies[!inner].run->first) < 0 ||
		 names__compare(&copies[inner].run->first, &copies[!inner].run->last) > 0)
		return false;
	else
		*parted = *parted || broke_away(&copies[inner], &copies[!inner]);
	return !*parted;
}

/* By its own times, which differ a little from the other's at the seams between files. */
static int note_shared(struct copy *copy, const struct file_run *other)
{
	struct ranges *shared = &copy->folder->plan.shared;
	const struct file_run *run = copy->run;
	struct range span = run->span;
	uint64_t before = copy->files_before - run->first.sequence;
	uint64_t expected =
		TAKE(copy->next_file, before + MIN(run->last.sequence, other->last.sequence) + 1);

	if (other->first.sequence > run->first.sequence)
		span.since = other->span.since;
	/* A copy that was taken while a file was open has less of that file. */
	if (other->last.sequence < run->last.sequence || other->span.until + FILE_SEAM < span.until)
		span.until = other->span.until;
	if (!shared->count || expected != before + MAX(run->first.sequence, other->first.sequence))
		return ranges__add(shared, span);
	shared->items[shared->count - 1] = range__hull(shared->items[shared->count - 1], span);
	return 0;
}

static int find_shared(struct copy copies[2])
{
	const struct history_plan *a = &copies[0].folder->plan, *b = &copies[1].folder->plan;
	bool parted = false;

	copies[0].run = a->summed;
	copies[1].run = b->summed;
	while (copies[0].run < a->summed + a->nr_summed &&
	       copies[1].run < b->summed + b->nr_summed) {
		struct copy *behind =
			&copies[names__compare(&copies[1].run->last, &copies[0].run->last) < 0];

		if (runs_meet(copies, &parted) && (note_shared(&copies[0], copies[1].run) ||
						   note_shared(&copies[1], copies[0].run)))
			return -ENOMEM;
		behind->files_before +=
			behind->run->last.sequence - behind->run->first.sequence + 1;
		behind->run++;
	}
	return 0;
}

/* The next part that has any of the shared time, or NULL. */
static const struct history_part *next_shared(struct copy *copy)
{
	const struct history_plan *plan = &copy->folder->plan;

	for (; copy->part < plan->parts.count; copy->part++)
		if (ranges__find(&plan->shared, plan->parts.items[copy->part].extent))
			return &plan->parts.items[copy->part];
	return NULL;
}

/* What one copy has of a stretch of time in which the parts of the two overlap. */
struct claim {
	size_t first_part;
	struct range hull;
	bool has_own;  /* samples that the other lacks, which no finer part tells apart */
	int64_t worth; /* the time that it answers for, less what it has beyond the question */
};

static void take_claims(struct copy copies[2], struct range asked, struct claim claims[2])
{
	struct range both = { 0 };

	for (;;) {
		const struct history_part *parts[2] = { next_shared(copies),
							next_shared(copies + 1) };
		bool side =
			!parts[0] || (parts[1] && history_part__by_time(parts[1], parts[0]) < 0);
		struct range extent = parts[side] ? parts[side]->extent : (struct range){ 0 };
		struct range inside = range__overlap(extent, asked);

		if (!parts[side] || (both.until && extent.since >= both.until))
			return;
		both = range__hull(both, extent);
		claims[side].hull = range__hull(claims[side].hull, extent);
		claims[side].has_own |= !range__holds(
			*ranges__find(&copies[side].folder->plan.shared, extent), extent);
		claims[side].worth +=
			(int64_t)(2 * range__length(&inside) - range__length(&extent));
		copies[side].part++;
	}
}

static int leave_out(struct copy *copy, size_t first)
{
	struct history_plan *plan = &copy->folder->plan;

	for (size_t i = first; i < copy->part; i++) {
		struct range extent = plan->parts.items[i].extent;

		if (!ranges__find(&plan->shared, extent))
			continue;
		if (TAKE(copy->after_hole, i + 1) == i && i)
			extent = range__hull(extent, plan->holes.items[--plan->holes.count]);
		if (ranges__add(&plan->holes, extent))
			return -ENOMEM;
	}
	return 0;
}

static int choose_parts(struct copy copies[2], const struct query *query)
{
	while (next_shared(copies) && next_shared(copies + 1)) {
		struct claim claims[2] = { { .first_part = copies[0].part },
					   { .first_part = copies[1].part } };
		bool loser;

		take_claims(copies, query->range, claims);
		if (!claims[0].hull.until || !claims[1].hull.until)
			continue;
		loser = claims[0].has_own != claims[1].has_own ? claims[0].has_own :
								 claims[1].worth <= claims[0].worth;
		if (leave_out(&copies[loser], claims[loser].first_part))
			return -ENOMEM;
		if (claims[loser].has_own &&
		    range__overlaps(copies[loser].folder->plan.gone, claims[loser].hull))
			observer__notice(
				&query->observer,
				"some samples of %s are left out, from %s: its summaries "
				"mix them with those that %s has too. Ask of it alone for them",
				copies[loser].folder->path, RANGE_TEXT(&claims[loser].hull),
				copies[!loser].folder->path);
	}
	return 0;
}

static int plan_anew(struct copy copies[2], const struct query *query, struct error *err)
{
	copies[0].part = copies[1].part = 0;
	return summed_folder__plan(copies[0].folder, query, err) ?:
		       summed_folder__plan(copies[1].folder, query, err);
}

static int separate_pair(struct summed_folder *a, struct summed_folder *b,
			 const struct query *query, struct error *err)
{
	struct copy copies[2] = { { .folder = a }, { .folder = b } };
	int ret = find_shared(copies) ? error__oom(err) : 0;
	uint64_t nr_shared = 0;

	for (size_t i = 0; i < b->plan.shared.count; i++)
		nr_shared += history_plan__count_files(
			&b->plan, range__overlap(b->plan.shared.items[i], query->range));
	b->nr_shared = MAX(b->nr_shared, nr_shared);
	if (!ret && next_shared(copies) && next_shared(copies + 1)) {
		observer__notice(
			&query->observer,
			"%s and %s have summaries of the same recording, which counts once",
			a->path, b->path);
		ret = plan_anew(copies, query, err);
		ret = ret ?: choose_parts(copies, query) ? error__oom(err) : 0;
		a->plan.shared.count = b->plan.shared.count = 0;
		ret = ret ?: plan_anew(copies, query, err);
	}
	a->plan.shared.count = b->plan.shared.count = 0;
	return ret;
}

int summed_folders__separate_copies(struct summed_folders *folders, const struct query *query,
				    struct error *err)
{
	for (struct summed_folder *b = folders->items; b < folders->items + folders->count; b++)
		for (struct summed_folder *a = folders->items; a < b; a++)
			if (are_related(a, b) && separate_pair(a, b, query, err))
				return -err->code;
	return 0;
}
