// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/answer/plan.h"

#include <fcntl.h>

#include "store/session_dir.h"

static int compare_names(const void *name, const void *file)
{
	return names__compare(name, &((const struct stored_file *)file)->name);
}

static int find_files(struct history_plan *plan, struct history *history, const char *folder,
		      struct range asked, struct error *err)
{
	autofree struct stored_file *files = NULL;
	size_t count = 0;

	if (history__files(history, NULL, &plan->summed, &plan->nr_summed, err))
		return -err->code;
	if (session_dir__list(AT_FDCWD, folder, FILES_ALL, &files, &count) == -ENOMEM)
		return error__oom(err);
	plan->files_since = count ? (uint64_t)files->name.start * SEC : 0;
	for (const struct file_run *run = plan->summed; run < plan->summed + plan->nr_summed;
	     run++) {
		const struct stored_file *file =
			count ? bsearch(&run->first, files, count, sizeof(*files), compare_names) :
				NULL;
		size_t length = run->last.sequence - run->first.sequence + 1;

		if (!range__overlaps(run->span, asked))
			continue;
		if (file && length && length <= (size_t)(files + count - file) &&
		    !names__compare(&file[length - 1].name, &run->last))
			while (length--)
				plan->files_bytes += file[length].size;
		else
			plan->gone = range__hull(plan->gone, range__overlap(run->span, asked));
	}
	return 0;
}

static bool must_split(const struct history_plan *plan, const struct history_part *part,
		       uint64_t step)
{
	const struct range *shared = ranges__find(&plan->shared, part->extent);

	return !range__holds(plan->range, part->extent) || history_part__straddles(part, step) ||
	       (shared && !range__holds(*shared, part->extent));
}

/* Lists the coarsest parts that fit in the plan's range, and the finest of those that do not. */
static int list_parts(struct history_plan *plan, struct history *history, uint64_t step,
		      struct error *err)
{
	autoparts struct history_parts todo = { 0 };
	int ret = history__roots(history, &todo, err);

	plan->parts.count = 0;
	while (!ret && todo.count) {
		struct history_part part = todo.items[--todo.count], *slot;
		const struct range *hole = ranges__find(&plan->holes, part.extent);

		if (!range__overlaps(part.extent, plan->range) ||
		    (hole && (!part.has_children || range__holds(*hole, part.extent))))
			continue;
		if (part.has_children && (hole || must_split(plan, &part, step)))
			ret = history__children(history, &part, &todo, err);
		else if ((slot = ARRAY_APPEND(plan->parts.items, plan->parts.count)))
			*slot = part;
		else
			ret = error__oom(err);
	}
	if (plan->parts.count)
		qsort(plan->parts.items, plan->parts.count, sizeof(*plan->parts.items),
		      history_part__by_time);
	return ret;
}

/* Leaves to the files what does not fit, as far as they are there. */
static struct range narrow(const struct history_plan *plan, struct range asked, uint64_t step)
{
	struct range range = plan->range;

	for (size_t i = 0; i < plan->parts.count; i++) {
		const struct history_part *part = &plan->parts.items[i];
		struct range extent = part->extent;

		if (extent.since < range.since &&
		    !range__overlaps(plan->gone, (struct range){ asked.since, extent.until }))
			range.since = MAX(range.since, MIN(extent.until, range.until));
		else if ((extent.until > range.until || history_part__straddles(part, step)) &&
			 !range__overlaps(plan->gone, (struct range){ extent.since, asked.until }))
			range.until = MIN(range.until, MAX(extent.since, range.since));
	}
	return range;
}

static struct range widen(const struct history_plan *plan)
{
	struct range range = plan->range;

	for (size_t i = 0; i < plan->parts.count; i++)
		range = range__hull(range, plan->parts.items[i].extent);
	return range;
}

/* A very small history may have dropped days whose files are still there. */
static int leave_dropped_days(struct history_plan *plan, struct history *history, struct error *err)
{
	int64_t first;

	if (database__number(&history->database,
			     "SELECT min(since) FROM parts WHERE NOT has_parent", NO_NUMBERS,
			     &first, err))
		return -err->code;
	if (plan->files_bytes && plan->summed->span.since < (uint64_t)first)
		plan->range.since = MIN(MAX(plan->range.since, (uint64_t)first), plan->range.until);
	return 0;
}

int history_plan__make(struct history_plan *plan, struct history *history, const char *folder,
		       struct range asked, uint64_t step, struct error *err)
{
	int ret = find_files(plan, history, folder, asked, err);
	bool widening = false;

	plan->range = asked;
	ret = ret ?: leave_dropped_days(plan, history, err);
	ret = ret ?: list_parts(plan, history, step, err);
	/* What came late makes parts overlap, so each move of an edge may cut through another. */
	while (!ret) {
		struct range range = widening ? widen(plan) : narrow(plan, asked, step);

		if (range.since != plan->range.since || range.until != plan->range.until) {
			plan->range = range;
			ret = list_parts(plan, history, step, err);
		} else if (TAKE(widening, true)) {
			break;
		}
	}
	for (size_t i = 0; i < plan->parts.count; i++) {
		const struct history_part *part = &plan->parts.items[i];

		if (history_part__straddles(part, step))
			plan->least_step =
				MAX(plan->least_step, resolution__length(part->resolution));
	}
	return ret;
}

static int compare_to_run(const void *name, const void *item)
{
	const struct file_run *run = item;

	return names__compare(name, &run->first) < 0 ? -1 : names__compare(name, &run->last) > 0;
}

const struct file_run *history_plan__find_file(const struct history_plan *plan,
					       const struct file_name *name)
{
	const struct file_run *run = plan->nr_summed ? bsearch(name, plan->summed, plan->nr_summed,
							       sizeof(*run), compare_to_run) :
						       NULL;

	return run && name->sequence >= run->first.sequence &&
			       name->sequence <= run->last.sequence ?
		       run :
		       NULL;
}

uint64_t history_plan__count_files(const struct history_plan *plan, struct range range)
{
	uint64_t count = 0;

	for (const struct file_run *run = plan->summed; run < plan->summed + plan->nr_summed;
	     run++) {
		struct range inside = range__overlap(run->span, range);

		if (range__length(&inside))
			count += 1 + (uint64_t)((double)(run->last.sequence - run->first.sequence) *
						((double)range__length(&inside) /
						 (double)range__length(&run->span)));
	}
	return count;
}

void history_plan__release(struct history_plan *plan)
{
	history_parts__release(&plan->parts);
	free(plan->summed);
	*plan = (struct history_plan){ .holes = plan->holes, .shared = plan->shared };
}
