// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/answer/fleet.h"

#include <inttypes.h>

#include "analyze/answer/fleet_sums.h"
#include "analyze/answer/fleet_unnamed.h"
#include "analyze/answer/gather.h"
#include "analyze/fleet/link.h"
#include "analyze/fleet/relay.h"
#include "base/units.h"

#define MINUTE (60 * SEC)
#define autofleet_question __attribute__((cleanup(fleet_question__release)))

const char *query__fleet(const struct query *query)
{
	for (size_t i = 0; i < query->sources.count; i++)
		if (fleet__is_address(query->sources.items[i]))
			return query->sources.items[i];
	return NULL;
}

static int begin(struct fleet_question *question, struct fleet_link *link,
		 const struct query *query, struct error *err)
{
	*question = (struct fleet_question){ link, &query->filter, query->range,
					     .step = roundup(query->step, MINUTE) };
	if (query->sources.count > 1) {
		error__usage(err, "a fleet cannot be summed with other sources");
		return error__cure(err,
				   "Its hosts' own files would count twice. 'diff' takes two.");
	}
	return fleet_link__by_relay(link, query__fleet(query), &query->observer, err) ?:
		       fleet_question__survey(question, err);
}

static int explain_silence(const struct fleet_question *question, struct error *err)
{
	const char *whose = question->filter->lists[DIM_HOST].count ? " of that host" : "";
	autobuf struct buf hosts = { 0 };

	if (range__is_all(&question->range))
		error__set(err, ENODATA, "the fleet has no summaries%s", whose);
	else
		error__set(err, ENODATA, "the fleet has no summaries%s in the range %s", whose,
			   RANGE_TEXT(&question->range));
	if (question->silent.count)
		return error__cure(err, "Within a day of it there are some of %s.",
				   strings__join(&question->silent, &hosts));
	return error__cure(err, "A minute arrives up to ten minutes late. 'perfrecd-ctl status' on "
				"a host says what it has sent.");
}

/* The last three kinds are a summary's tables, in their order. */
static unsigned int kinds_needed(const struct gathering *gathering)
{
	bool by_frame = gathering__needs_stacks(gathering) ||
			gathering->flags & (PROFILE_BY_FUNCTION | PROFILE_BY_BINARY);

	return by_frame ? gathering__tables(gathering) << SUMS_OWN : 1 << SUMS_TOTAL;
}

/* An export takes all detail that it can get, so it can do with less. A table cannot. */
static bool give_up_detail(struct gathering *gathering, struct fleet_question *question)
{
	static const struct {
		unsigned int flag;
		const char *what;
	} details[] = { { PROFILE_BY_HOST, "hosts" }, { PROFILE_BY_LABELS, "labels" } };
	const struct observer *observer = &gathering->query->observer;

	if (question->kept.size && question->whole_builds.size) {
		buf__release(&question->whole_builds);
		return true;
	}
	if (!(gathering->flags & PROFILE_ANY_DETAIL))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(details); i++) {
		if (!(gathering->flags & details[i].flag))
			continue;
		gathering->flags &= ~details[i].flag;
		observer__notice(
			observer,
			"there are too many stacks to tell %s apart: filter by them, or use "
			"'serve'",
			details[i].what);
		return true;
	}
	if (!question->step || question->step >= range__length(&question->recorded))
		return false;
	question->step *= 6;
	return true;
}

static int sum(struct gathering *gathering, struct fleet_question *question,
	       struct fleet_sums *sums, struct error *err)
{
	const struct query *query = gathering->query;
	unsigned int kinds = kinds_needed(gathering);
	bool stacks = gathering__needs_stacks(gathering);
	bool ranks = question->step && query->max_functions &&
		     gathering->flags & PROFILE_BY_FUNCTION && !stacks;
	int ret = 0;

	if (query->filter.events.count || ranks || stacks)
		ret = fleet_question__survey_members(question, err);
	if (!ret && !question->members.count)
		ret = filter__check_events(&query->filter, &question->all_members, err);
	if (!ret && ranks)
		ret = fleet_question__rank(question, kinds, query->max_functions, err);
	if (!ret && (question->kept.size || query->filter.lists[DIM_FUNCTION].count))
		ret = gathering__survey_unnamed(gathering, question, err);
	if (ret)
		return ret;
	do {
		buf__release(&sums->data);
		ret = fleet_question__sum(question, kinds, gathering->flags & PROFILE_BY_STORED,
					  sums, err);
	} while (ret == -E2BIG && give_up_detail(gathering, question));
	return ret;
}

/* The stacks that had no room may have been folded already, so this is the most that it can be. */
static void count_cut(struct profile *profile, uint64_t cut)
{
	uint64_t *counts = profile->quality.counts;

	if (cut)
		counts[QUALITY_FOLDED] = MIN(counts[QUALITY_FOLDED] + cut, counts[QUALITY_SAMPLES]);
}

static int take_off_repeats(struct gathering *gathering, struct fleet_question *question,
			    struct fleet_sums *sums, struct error *err)
{
	int ret;

	/* Some of them have no rows from which to take anything. */
	if (question->kept.size && !question->whole_builds.size)
		return 0;
	buf__release(&question->kept);
	gathering->finds_repeats = true;
	ret = sum(gathering, question, sums, err) ?:
		      gathering__add_fleet(gathering, question, sums, err);
	gathering->finds_repeats = false;
	return ret;
}

int gathering__ask_fleet(struct gathering *gathering, struct error *err)
{
	autofleet_question struct fleet_question question = { 0 };
	const struct query *query = gathering->query;
	struct fleet_sums sums = { 0 };
	struct fleet_link link;
	struct profile *profile;
	int ret = begin(&question, &link, query, err);

	question.step = roundup(question.step, MAX(question.least_step, 1));
	if (!ret && question.heard.count)
		ret = sum(gathering, &question, &sums, err);
	else if (!ret && !(gathering->flags & PROFILE_MAY_BE_EMPTY))
		ret = explain_silence(&question, err);
	profile = gathering->profile = profile__new(question.step);
	if (!ret)
		ret = profile ? gathering__add_fleet(gathering, &question, &sums, err) :
				error__oom(err);
	if (!ret && gathering__has_repeats(gathering))
		ret = take_off_repeats(gathering, &question, &sums, err);
	buf__release(&sums.data);
	if (ret || !profile)
		return ret;
	count_cut(profile, sums.cut);
	late_names__correct(&gathering->late, &query->filter, &profile->quality);
	profile->of_fleet = true;
	profile->hosts = TAKE(question.heard, (struct strings){ 0 });
	profile->silent_hosts = TAKE(question.silent, (struct strings){ 0 });
	if (question.nr_bare)
		observer__notice(&query->observer,
				 "summaries left out, as %s does not show their sums: %" PRIu64
				 ". A replica may lag: ask again, or ask another server",
				 AUTHORITY(&link.url), question.nr_bare);
	if (question.step != query->step)
		observer__notice(
			&query->observer,
			"the step is %s and not %s, as the fleet cannot answer more finely",
			SPAN_TEXT(question.step), SPAN_TEXT(query->step));
	return 0;
}

int fleet__recorded(const struct query *query, struct range *recorded, struct error *err)
{
	autofleet_question struct fleet_question question = { 0 };
	struct fleet_link link;
	int ret = begin(&question, &link, query, err);

	*recorded = question.recorded;
	return ret ?: question.heard.count ? 0 : explain_silence(&question, err);
}
