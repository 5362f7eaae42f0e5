// SPDX-License-Identifier: GPL-2.0-only
/* The ledgers tell which time two folders share. Of their parts in that time, one side's go. */
#include "analyze/answer/twins.h"

struct twin {
	struct summed_folder *folder;
	const struct file_run *run; /* the place in its ledger */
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
static bool broke_away(const struct twin *inner, const struct twin *outer)
{
	const struct file_run *run = inner->run;
	struct error ignored;

	return run > inner->folder->plan.summed &&
	       run[-1].last.sequence + 1 == run->first.sequence &&
	       run[-1].span.until + FILE_SEAM <= run->span.since &&
	       was_recording(outer->folder, run->span.since - FILE_SEAM / 2, &ignored) > 0;
}

/* Whether the runs at which two twins stand have files in common. */
static bool runs_meet(const struct twin twins[2], bool *parted)
{
	const struct file_run *a = twins[0].run, *b = twins[1].run;
	bool inner = b->first.sequence > a->first.sequence;

	if (!range__overlaps(a->span, b->span) ||
	    twins[inner].run->first.sequence > twins[!inner].run->last.sequence)
		return false;
	if (a->first.sequence == b->first.sequence)
		*parted = !file_run__begins_as(a, b);
	else if (names__compare(&twins[inner].run->first, &twins[!inner].run->first) < 0 ||
		 names__compare(&twins[inner].run->first, &twins[!inner].run->last) > 0)
		return false;
	else
		*parted = *parted || broke_away(&twins[inner], &twins[!inner]);
	return !*parted;
}

/* By its own times, which differ a little from the other's at the seams between files. */
static int note_shared(struct twin *twin, const struct file_run *other)
{
	struct ranges *shared = &twin->folder->plan.shared;
	const struct file_run *run = twin->run;
	struct range span = run->span;
	uint64_t before = twin->files_before - run->first.sequence;
	uint64_t expected =
		TAKE(twin->next_file, before + MIN(run->last.sequence, other->last.sequence) + 1);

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

static int find_shared(struct twin twins[2])
{
	const struct history_plan *a = &twins[0].folder->plan, *b = &twins[1].folder->plan;
	bool parted = false;

	twins[0].run = a->summed;
	twins[1].run = b->summed;
	while (twins[0].run < a->summed + a->nr_summed && twins[1].run < b->summed + b->nr_summed) {
		struct twin *behind =
			&twins[names__compare(&twins[1].run->last, &twins[0].run->last) < 0];

		if (runs_meet(twins, &parted) &&
		    (note_shared(&twins[0], twins[1].run) || note_shared(&twins[1], twins[0].run)))
			return -ENOMEM;
		behind->files_before +=
			behind->run->last.sequence - behind->run->first.sequence + 1;
		behind->run++;
	}
	return 0;
}

/* The next part that has any of the shared time, or NULL. */
static const struct history_part *next_shared(struct twin *twin)
{
	const struct history_plan *plan = &twin->folder->plan;

	for (; twin->part < plan->parts.count; twin->part++)
		if (ranges__find(&plan->shared, plan->parts.items[twin->part].extent))
			return &plan->parts.items[twin->part];
	return NULL;
}

/* What one twin has of a stretch of time in which the parts of the two overlap. */
struct claim {
	size_t first_part;
	struct range hull;
	bool has_own;  /* samples that the other lacks, which no finer part tells apart */
	int64_t worth; /* the time that it answers for, less what it has beyond the question */
};

static void take_claims(struct twin twins[2], struct range asked, struct claim claims[2])
{
	struct range both = { 0 };

	for (;;) {
		const struct history_part *parts[2] = { next_shared(twins),
							next_shared(twins + 1) };
		bool side =
			!parts[0] || (parts[1] && history_part__by_time(parts[1], parts[0]) < 0);
		struct range extent = parts[side] ? parts[side]->extent : (struct range){ 0 };
		struct range inside = range__overlap(extent, asked);

		if (!parts[side] || (both.until && extent.since >= both.until))
			return;
		both = range__hull(both, extent);
		claims[side].hull = range__hull(claims[side].hull, extent);
		claims[side].has_own |= !range__holds(
			*ranges__find(&twins[side].folder->plan.shared, extent), extent);
		claims[side].worth +=
			(int64_t)(2 * range__length(&inside) - range__length(&extent));
		twins[side].part++;
	}
}

static int leave_out(struct twin *twin, size_t first)
{
	struct history_plan *plan = &twin->folder->plan;

	for (size_t i = first; i < twin->part; i++) {
		struct range extent = plan->parts.items[i].extent;

		if (!ranges__find(&plan->shared, extent))
			continue;
		if (TAKE(twin->after_hole, i + 1) == i && i)
			extent = range__hull(extent, plan->holes.items[--plan->holes.count]);
		if (ranges__add(&plan->holes, extent))
			return -ENOMEM;
	}
	return 0;
}

static int choose_parts(struct twin twins[2], const struct query *query)
{
	while (next_shared(twins) && next_shared(twins + 1)) {
		struct claim claims[2] = { { .first_part = twins[0].part },
					   { .first_part = twins[1].part } };
		bool loser;

		take_claims(twins, query->range, claims);
		if (!claims[0].hull.until || !claims[1].hull.until)
			continue;
		loser = claims[0].has_own != claims[1].has_own ? claims[0].has_own :
								 claims[1].worth <= claims[0].worth;
		if (leave_out(&twins[loser], claims[loser].first_part))
			return -ENOMEM;
		if (claims[loser].has_own &&
		    range__overlaps(twins[loser].folder->plan.gone, claims[loser].hull))
			observer__notice(
				&query->observer,
				"some samples of %s are left out, from %s: its summaries "
				"mix them with those that %s has too. Ask of it alone for them",
				twins[loser].folder->path, RANGE_TEXT(&claims[loser].hull),
				twins[!loser].folder->path);
	}
	return 0;
}

static int plan_anew(struct twin twins[2], const struct query *query, struct error *err)
{
	twins[0].part = twins[1].part = 0;
	return summed_folder__plan(twins[0].folder, query, err) ?:
		       summed_folder__plan(twins[1].folder, query, err);
}

static int part_pair(struct summed_folder *a, struct summed_folder *b, const struct query *query,
		     struct error *err)
{
	struct twin twins[2] = { { .folder = a }, { .folder = b } };
	int ret = find_shared(twins) ? error__oom(err) : 0;
	uint64_t nr_shared = 0;

	for (size_t i = 0; i < b->plan.shared.count; i++)
		nr_shared += history_plan__count_files(
			&b->plan, range__overlap(b->plan.shared.items[i], query->range));
	b->nr_shared = MAX(b->nr_shared, nr_shared);
	if (!ret && next_shared(twins) && next_shared(twins + 1)) {
		observer__notice(
			&query->observer,
			"%s and %s have summaries of the same recording, which counts once",
			a->path, b->path);
		ret = plan_anew(twins, query, err);
		ret = ret ?: choose_parts(twins, query) ? error__oom(err) : 0;
		a->plan.shared.count = b->plan.shared.count = 0;
		ret = ret ?: plan_anew(twins, query, err);
	}
	a->plan.shared.count = b->plan.shared.count = 0;
	return ret;
}

int summed_folders__part_twins(struct summed_folders *folders, const struct query *query,
			       struct error *err)
{
	for (struct summed_folder *b = folders->items; b < folders->items + folders->count; b++)
		for (struct summed_folder *a = folders->items; a < b; a++)
			if (are_related(a, b) && part_pair(a, b, query, err))
				return -err->code;
	return 0;
}
