// SPDX-License-Identifier: GPL-2.0-only
#include "ctl/question/question.h"

#include "analyze/answer/answer.h"
#include "analyze/answer/fleet.h"
#include "analyze/profile/matching.h"
#include "analyze/series/series.h"
#include "base/clock.h"
#include "base/units.h"

#define DEFAULT_ROWS 25

struct question question__new(const struct question_type *type)
{
	struct question question = { .type = type,
				     .now = clock__now(CLOCK_REALTIME),
				     .query.range = RANGE_ALL,
				     .base.range = RANGE_ALL };
	struct error ignored;

	breakdown__parse(&question.by, "function", &ignored);
	return question;
}

void question__release(struct question *question)
{
	free(TAKE_PTR(question->sources));
	query__release(&question->query);
	query__release(&question->base);
}

int question__profile(const struct query *query, unsigned int flags, struct profile **profile,
		      struct error *err)
{
	const unsigned int both = PROFILE_BY_FUNCTION | PROFILE_BY_BINARY;
	CLEANUP(symbols__free) struct symbols *own = query->symbols ? NULL : symbols__new();
	struct query asked = *query;
	int ret;

	asked.symbols = query->symbols ?: own;
	ret = asked.symbols ? answer__profile(&asked, flags, profile, err) : error__oom(err);
	observer__progress(&query->observer, NULL, 0, 0, &(struct error){ 0 });
	if (!ret && (flags & (both | PROFILE_OWN_PATHS | PROFILE_OF_BUILDS)) == both &&
	    matching__unify(profile, 1, asked.symbols))
		return error__oom(err);
	return ret;
}

int question__stepped_profile(const struct query *query, uint64_t (*choose)(struct range range),
			      unsigned int flags, struct profile **profile, struct error *err)
{
	struct query stepped = *query, quiet = *query;
	struct range range = { 0 };

	/* What is wrong with a source, the answer will say. */
	quiet.observer.notice = NULL;
	if (!query__is_read_once(query) && answer__recorded(&quiet, &range, err) == -EINTR)
		return -EINTR;
	range = range__overlap(range, query->range);
	if (query->step && series__count_slots(range, query->step) > MAX_SLOTS) {
		error__usage(err, "%s in steps of %s is more than %d slots",
			     SPAN_TEXT(range__length(&range)), SPAN_TEXT(query->step), MAX_SLOTS);
		return error__cure(err, "Give a shorter range, or --step %s or more.",
				   SPAN_TEXT(series__round_step(range, MAX_SLOTS)));
	}
	if (!stepped.step)
		stepped.step = range__length(&range) ? choose(range) : SEC;
	if (!query->step && query__fleet(query))
		stepped.step = MAX(stepped.step, resolution__length(RESOLUTION_MINUTE));
	return question__profile(&stepped, flags, profile, err);
}

size_t question__rows(const struct question *question, bool as_json, size_t count)
{
	size_t limit = question->limit ?: as_json || question->csv ? SIZE_MAX : DEFAULT_ROWS;

	return MIN(limit, count);
}

int question__give_json(json_t **json, json_t *object, struct error *err)
{
	*json = object;
	return object ? 0 : error__oom(err);
}
