// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/answer/answer.h"

#include "analyze/answer/fleet.h"
#include "analyze/answer/folders.h"
#include "analyze/answer/gather.h"
#include "analyze/history/salvage.h"
#include "analyze/profile/build.h"
#include "analyze/profile/levels.h"
#include "analyze/query/events.h"
#include "base/units.h"
#include "code/symbols/symbols.h"

/* Up to so much, a few seconds' reading, files are read for rare stacks, lines or names. */
#define FEW_BYTES (64 << 20)
#define FILE_DIMENSIONS ((1 << NR_KEY_DIMENSIONS) - (1 << NR_STORED_DIMENSIONS))
#define FOLDED_DIMENSIONS (1 << DIM_COMM | 1 << DIM_CGROUP | 1 << DIM_LABELS)

struct answering {
	struct query query;    /* borrows all from the caller's */
	struct notice_log log; /* since one file may be read for several pieces of the range */
	unsigned int flags;
	struct found_files found;
	struct summed_folders folders;
	struct gathering gathering;
};

static int survey(struct answering *answer, struct error *err)
{
	return summed_folders__survey(&answer->folders, &answer->found, &answer->query, err) ?:
		       summed_folders__separate_copies(&answer->folders, &answer->query, err);
}

static int search_for_names_in(const struct query *query, const struct strings *folders)
{
	for (size_t i = 0; query->symbols && i < folders->count; i++)
		if (symbols__add_directory(query->symbols, folders->items[i]))
			return -ENOMEM;
	return 0;
}

static int begin(struct answering *answer, const struct query *query, struct error *err)
{
	*answer = (struct answering){ .query = *query, .log.next = &query->observer };
	answer->query.observer = notice_log__observer(&answer->log);
	if (search_for_names_in(query, &query->debug_dirs))
		return error__oom(err);
	if (query__fleet(query))
		return 0;
	if (sources__find(&answer->query, &answer->found, err) ||
	    (query->vet && query->vet(query->vet_context, query, &answer->found, err)))
		return -err->code;
	if (search_for_names_in(query, &answer->found.debug_dirs))
		return error__oom(err);
	return query->no_history ? 0 : survey(answer, err);
}

static void end(struct answering *answer)
{
	profile__free(answer->gathering.profile);
	gathering__release(&answer->gathering);
	summed_folders__release(&answer->folders);
	found_files__release(&answer->found);
	strings__release(&answer->log.notices);
}

#define autoanswer __attribute__((cleanup(end)))
#define FOR_EACH_FOLDER(folder, answer)                              \
	for (struct summed_folder *folder = (answer)->folders.items; \
	     folder < (answer)->folders.items + (answer)->folders.count; folder++)

/* The time that any folder has summaries for. */
static struct range reach_of(const struct answering *answer)
{
	struct range reach = { 0 };

	FOR_EACH_FOLDER(folder, answer)
		reach = range__hull(reach, folder->reach);
	return reach;
}

/* What the question has that only files do, or NULL. */
static const char *lacking(const struct query *query, unsigned int flags)
{
	if (flags & 1 << DIM_CPU)
		return "CPUs";
	if (flags & PROFILE_OF_BUILDS)
		return "addresses and build IDs";
	if ((filter__dimensions(&query->filter) | flags) & FILE_DIMENSIONS)
		return "processes and threads";
	if (query->with_inlined || flags & PROFILE_BY_LINE)
		return "lines and inlined functions";
	for (size_t i = 0; i < query->filter.events.count; i++) {
		struct event_parts parts;

		event__split(query->filter.events.items[i], &parts);
		if (pmu_name__is_core(parts.pmu))
			return "the events of one kind of core";
	}
	return NULL;
}

/* ret is what the files gave. */
static int tell_of_gone(const struct answering *answer, const char *what, int ret,
			struct error *err)
{
	uint64_t files_since = 0;
	struct range gone = { 0 };
	char reach[WHEN_TEXT + 32] = "no raw files are left";

	FOR_EACH_FOLDER(folder, answer) {
		gone = range__hull(gone, folder->plan.gone);
		if (range__length(&folder->plan.gone))
			files_since = MAX(files_since, folder->plan.files_since);
	}
	if (!range__length(&gone) || (ret && (ret != -ENODATA || err->usage)))
		return ret;
	if (files_since)
		snprintf(reach, sizeof(reach), "the raw files go back to %s", WHEN(files_since));
	if (!ret) {
		observer__notice(&answer->query.observer,
				 "summaries do not hold %s, and %s: %s is left out", what, reach,
				 RANGE_TEXT(&gone));
		return 0;
	}
	error__set(err, ENODATA, "summaries do not hold %s, and %s", what, reach);
	return error__cure(err, "For %s, ask by function, binary, comm, cgroup, host or label.",
			   RANGE_TEXT(&gone));
}

static int from_files(struct answering *answer, struct profile **out, struct error *err)
{
	CLEANUP(profile__free) struct profile *profile = profile__new(answer->query.step);
	CLEANUP(selection__free) struct selection *selection = NULL;

	if (!profile)
		return error__oom(err);
	if (selection__choose(&answer->query, &answer->found, &selection, err) ||
	    profile__read(profile, selection, answer->flags, err))
		return -err->code;
	if (profile__finish(profile, &answer->query))
		return error__oom(err);
	profile->nr_files_read = profile->nr_files;
	*out = TAKE_PTR(profile);
	return 0;
}

static int add_quality(struct history *history, const struct history_part *part,
		       struct quality *quality, struct error *err)
{
	autosummary struct summary summary = EMPTY_SUMMARY;
	int ret = history__load(history, part, 0, &summary, err);

	quality->counts[QUALITY_FOLDED] += summary.folded;
	for (size_t row = 0, size; !ret && row < summary.counts.count; row++) {
		const char *name;

		ret = dictionary__get(&history->dictionary, ENTRY_TEXT, summary.counts.ids[row],
				      &name, &size, err);
		if (quality_count__of(name) < NR_QUALITY_COUNTS)
			quality->counts[quality_count__of(name)] += *sums__at(&summary.counts, row);
	}
	return ret;
}

/* The summarizer has no capabilities, and keeps no places in the kernel or in generated code. */
static bool lacks_names(const struct quality *quality)
{
	const uint64_t *gaps = quality->counts + QUALITY_NAMES;

	return gaps[NAME_NOT_LISTED] + gaps[NAME_NOT_READ] + gaps[NAME_KERNEL_HIDDEN] >
	       quality->counts[QUALITY_SAMPLES] / 100;
}

/* Gives 1 if the files would give a better answer than the plan's parts. */
static int files_are_better(const struct answering *answer, struct history *history,
			    const struct history_plan *plan, struct error *err)
{
	struct quality quality = { 0 };

	for (size_t i = 0; i < plan->parts.count; i++)
		if (add_quality(history, &plan->parts.items[i], &quality, err))
			return -err->code;
	return answer->flags & PROFILE_ANY_DETAIL || lacks_names(&quality) ||
	       (quality.counts[QUALITY_FOLDED] && gathering__needs_stacks(&answer->gathering) &&
		!answer->gathering.finds_repeats);
}

static int adapt_plan(const struct answering *answer, struct history *history,
		      struct history_plan *plan, struct error *err)
{
	int use_files;

	if (range__length(&plan->gone) || !plan->files_bytes || plan->files_bytes > FEW_BYTES)
		return 0;
	use_files = files_are_better(answer, history, plan, err);
	if (use_files > 0) {
		plan->range = (struct range){ 0 };
		plan->parts.count = 0;
	}
	return MIN(use_files, 0);
}

/* Gives 1 if a folder had to be given up, so that all must be done again. */
static int gather_all(struct answering *answer, bool ranking, struct error *err)
{
	struct gathering *gathering = &answer->gathering;

	FOR_EACH_FOLDER(folder, answer) {
		CLEANUP(history__close) struct history *history = NULL;
		size_t nr_summaries = gathering->profile->nr_summaries;
		struct history_plan *plan = &folder->plan;

		if (folder->unusable)
			continue;
		gathering->folder = census__folder(folder->path, strlen(folder->path));
		if (summed_folder__open(folder, &answer->query, &history, err) ||
		    adapt_plan(answer, history, plan, err) ||
		    gathering__read(gathering, history, &plan->parts, ranking, err))
			return summed_folder__give_up(folder, &answer->query, err) ? 1 : -err->code;
		history__tell_mended(history, &answer->query.observer);
		if (!ranking && !gathering->finds_repeats &&
		    (!plan->parts.count || gathering->profile->nr_summaries > nr_summaries))
			gathering->profile->nr_files +=
				MAX(history_plan__count_files(plan, answer->query.range),
				    folder->nr_shared) -
				folder->nr_shared;
	}
	return ranking ? gathering__end_ranking(gathering, err) : 0;
}

static bool lengthen_step(struct answering *answer)
{
	uint64_t least = 0, step = answer->query.step;

	FOR_EACH_FOLDER(folder, answer)
		least = MAX(least, folder->plan.least_step);
	if (!least)
		return false;
	answer->query.step = roundup(step, least);
	observer__notice(
		&answer->query.observer,
		"the step is %s and not %s, since a part of the range is kept only by the %s",
		SPAN_TEXT(answer->query.step), SPAN_TEXT(step), resolution__name(least));
	return true;
}

static int from_both(struct answering *answer, struct error *err)
{
	struct gathering *gathering = &answer->gathering;
	int ret = lengthen_step(answer);

	do {
		if (ret && survey(answer, err))
			return -err->code;
		profile__free(gathering->profile);
		gathering__release(gathering);
		*gathering = (struct gathering){ profile__new(answer->query.step), &answer->query,
						 .flags = answer->flags };
		if (!gathering->profile)
			return error__oom(err);
		ret = gathering__needs_ranking(gathering) ? gather_all(answer, true, err) : 0;
		ret = ret ?: gather_all(answer, false, err);
		gathering->finds_repeats = !ret && gathering__has_repeats(gathering);
		ret = gathering->finds_repeats ? gather_all(answer, false, err) : ret;
		gathering->finds_repeats = false;
	} while (ret > 0);
	late_names__correct(&gathering->late, &answer->query.filter, &gathering->profile->quality);
	return ret   ?:
		       summed_folders__read_files(&answer->folders, &answer->found, &answer->query,
						  answer->flags, gathering->profile, err);
}

static int check_events(const struct answering *answer, struct error *err)
{
	__attribute__((cleanup(strings__release))) struct strings recorded = { 0 };
	const struct profile *profile = answer->gathering.profile;

	for (size_t m = 0; m < profile->nr_members; m++)
		if (!profile->members[m].hidden &&
		    strings__add(&recorded, profile->members[m].name) < 0)
			return error__oom(err);
	return recorded.count ? filter__check_events(&answer->query.filter, &recorded, err) : 0;
}

static int explain_nothing(struct answering *answer, struct error *err)
{
	uint64_t samples = answer->gathering.profile->quality.counts[QUALITY_SAMPLES];
	CLEANUP(profile__free) struct profile *profile = NULL;
	struct range reach = reach_of(answer), gone = { 0 };

	FOR_EACH_FOLDER(folder, answer)
		gone = range__hull(gone, folder->plan.gone);
	if (samples && (range__length(&gone) || answer->gathering.profile->of_fleet ||
			!from_files(answer, &profile, err))) {
		error__set(err, ENODATA, "none of the %llu samples in the range passes the filters",
			   (unsigned long long)samples);
		return error__cure(err,
				   "'report --by comm', '--by cgroup' or '--by label:KEY' lists "
				   "what there is.");
	}
	if (samples)
		return -err->code;
	if (answer->query.filter.lists[DIM_HOST].count)
		error__set(err, ENODATA, "there are no samples of that host in the range");
	else
		error__set(err, ENODATA, "there are no samples in the range %s",
			   RANGE_TEXT(&answer->query.range));
	return error__cure(err, "The summaries run from %s.", RANGE_TEXT(&reach));
}

static void tell_limits(struct answering *answer)
{
	const struct gathering *gathering = &answer->gathering;
	const struct profile *profile = gathering->profile;
	const struct query *query = &answer->query;
	const struct filter *filter = &query->filter;

	if (profile->nr_summaries && (profile->range.since < query->range.since ||
				      profile->range.until > query->range.until))
		observer__notice(&query->observer,
				 "%s, and summaries cannot be cut, so the answer is for %s",
				 profile->of_fleet ? "a fleet has no raw files" :
						     "the raw files are gone",
				 RANGE_TEXT(&profile->range));
	if (gathering__needs_stacks(gathering) && profile->quality.counts[QUALITY_FOLDED])
		observer__notice(
			&query->observer,
			"%.2g%% of the samples have rare stacks, whose middle the summaries "
			"have folded into [folded]%s",
			100 * quality__folded_share(&profile->quality),
			filter->lists[DIM_FUNCTION].count ? ": --function misses what was there" :
							    "");
	if (gathering->late.samples[FATE_SUMMED] && answer->flags & PROFILE_BY_FUNCTION)
		observer__notice(&query->observer,
				 "to fit --keep-history, old summaries have summed their lightest "
				 "unnamed functions as " OTHER_NAME
				 ", which no debug file can name");
	if (gathering__has_repeats(gathering) && profile->quality.counts[QUALITY_FOLDED])
		observer__notice(
			&query->observer,
			"some functions got one name after they were summarized: where one "
			"called another in the %.2g%% of stacks that are folded, their "
			"total counts twice",
			100 * quality__folded_share(&profile->quality));
	FOR_EACH_FOLDER(folder, answer)
		if (folder->plan.parts.count && !range__length(&folder->plan.gone) &&
		    gathering->late.samples[FATE_NO_PLACE] > profile->samples / 20)
			observer__notice(&query->observer,
					 "the summaries cannot name what they hold as " UNKNOWN_NAME
					 "; --no-history looks for names anew");
	if (gathering->has_other &&
	    (filter__dimensions(filter) | answer->flags) & FOLDED_DIMENSIONS)
		observer__notice(
			&query->observer,
			"there were over %d combinations of comm, cgroup and labels, so the rarest "
			"have " OTHER_NAME
			" for whichever of those varied most, and no filter on that finds them",
			MAX_SUMMARY_KEYS);
}

/* Whether the summaries have a part in the answer, or in the error if there is none. */
static bool has_summaries(const struct answering *answer)
{
	FOR_EACH_FOLDER(folder, answer)
		if (folder->plan.parts.count)
			return true;
	return false;
}

static int offer_summaries(const struct answering *answer, int ret, struct error *err)
{
	struct range reach = reach_of(answer);
	char cure[sizeof(err->cure)];

	if (ret != -ENODATA || !range__length(&reach) || range__is_all(&answer->query.range))
		return ret;
	if (!answer->found.count)
		error__set(err, ENODATA, "nothing was recorded in the range %s",
			   RANGE_TEXT(&answer->query.range));
	snprintf(cure, sizeof(cure), "%s", err->cure);
	return error__cure(err, "%s%sThe summaries run from %s.", cure, *cure ? "\n" : "",
			   RANGE_TEXT(&reach));
}

static int refuse_fleet(const char *what, struct error *err)
{
	error__set(err, ENODATA, "a fleet has only summaries, which do not hold %s", what);
	return error__cure(err,
			   "Ask by function, binary, comm, cgroup, host or label. Or ask on the "
			   "host, which may still have the raw files.");
}

static int conclude(struct answering *answer, struct profile **out, struct error *err)
{
	struct profile *profile = answer->gathering.profile;

	if (profile__finish(profile, &answer->query))
		return error__oom(err);
	if (late_names__tell(&answer->gathering.late, &answer->gathering.notices, &answer->query,
			     err))
		return -err->code;
	if (!profile->nr_stacks && !(answer->flags & PROFILE_MAY_BE_EMPTY) &&
	    !profile__holds_nothing(profile))
		return explain_nothing(answer, err);
	tell_limits(answer);
	*out = TAKE_PTR(answer->gathering.profile);
	return 0;
}

static int from_fleet(struct answering *answer, const char *lacked, struct profile **out,
		      struct error *err)
{
	if (lacked)
		return refuse_fleet(lacked, err);
	if (answer->query.no_history)
		return error__usage(err,
				    "a fleet has only summaries, which --no-history leaves out");
	answer->gathering = (struct gathering){ .query = &answer->query, .flags = answer->flags };
	return gathering__ask_fleet(&answer->gathering, err) ?:
		       check_events(answer, err)	     ?:
							       conclude(answer, out, err);
}

static int find_profile(const struct query *query, unsigned int flags, struct profile **out,
			struct error *err)
{
	const char *what = lacking(query, flags);
	autoanswer struct answering answer = { 0 };
	int ret = begin(&answer, query, err);

	answer.flags = flags;
	if (ret)
		return ret;
	if (query__fleet(query))
		return from_fleet(&answer, what, out, err);
	if (what)
		return tell_of_gone(&answer, what, from_files(&answer, out, err), err);
	if (!has_summaries(&answer))
		return offer_summaries(&answer, from_files(&answer, out, err), err);
	ret = from_both(&answer, err) ?: check_events(&answer, err);
	if (ret)
		return ret;
	if (!has_summaries(&answer) && !answer.gathering.profile->samples)
		return from_files(&answer, out, err);
	return conclude(&answer, out, err);
}

static void tell_left_out(const struct profile *profile, const struct observer *observer)
{
	const char *weight = profile->members->name, *other = profile->left_out_event;
	bool both_time =
		event__is_named(weight, CPU_TIME_EVENT) && event__is_named(other, CPU_TIME_EVENT);
	char count[24] = "some";

	if (profile->left_out)
		snprintf(count, sizeof(count), "%llu", (unsigned long long)profile->left_out);
	observer__notice(observer,
			 "%s samples are left out, as their recordings have %s and not %s%s", count,
			 other, weight,
			 both_time ? ": --event " CPU_TIME_EVENT " takes in both" : "");
}

int answer__profile(const struct query *query, unsigned int flags, struct profile **out,
		    struct error *err)
{
	int ret = find_profile(query, flags, out, err);

	if (!ret)
		(*out)->coarsened = (*out)->step > query->step;
	if (!ret && (*out)->left_out_event)
		tell_left_out(*out, &query->observer);
	return ret;
}

int answer__selection(const struct query *query, const char *what, struct selection **selection,
		      struct error *err)
{
	autoanswer struct answering answer = { 0 };

	if (query__fleet(query))
		return refuse_fleet(what, err);
	return begin(&answer, query, err) ?:
					    tell_of_gone(&answer, what,
							 selection__choose(query, &answer.found, selection, err), err);
}

int answer__recorded(const struct query *query, struct range *recorded, struct error *err)
{
	CLEANUP(selection__free) struct selection *selection = NULL;
	autoanswer struct answering answer = { 0 };
	struct query all = *query;
	int ret;

	if (query__fleet(query))
		return fleet__recorded(query, recorded, err);
	all.range = RANGE_ALL;
	ret = begin(&answer, &all, err);
	if (ret)
		return ret;
	ret = selection__choose(&answer.query, &answer.found, &selection, err);
	*recorded = range__hull(selection ? selection->recorded : (struct range){ 0 },
				reach_of(&answer));
	return ret == -ENODATA && range__length(recorded) ? 0 : ret;
}
