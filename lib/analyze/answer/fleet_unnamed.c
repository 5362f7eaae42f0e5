// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/answer/fleet_unnamed.h"

#include <inttypes.h>

#include "analyze/profile/matching.h"
#include "base/numbers.h"
#include "code/symbols/locate.h"

/* A server takes 256 KiB of SQL. */
#define MAX_LIST_SIZE (64 << 10)

struct unnamed_survey {
	const struct gathering *gathering;
	struct fleet_question *question;
	struct late_names late;
	struct buf at_hand; /* the builds of which this host has any file */
	struct interner builds;
	struct numbers
		*first_builds; /* for each name of a file without its version, one of those */
	struct interner listed;
	struct buf scratch;
};

static void unnamed_survey__release(struct unnamed_survey *survey)
{
	late_names__release(&survey->late);
	buf__release(&survey->at_hand);
	interner__release(&survey->builds);
	numbers__clear(&survey->first_builds);
	interner__release(&survey->listed);
	buf__release(&survey->scratch);
}

static void add_build(struct buf *list, const char *hex)
{
	if (list->size < MAX_LIST_SIZE)
		buf__printf(list, "%s'%s'", list->size ? "," : "", hex);
}

static void keep_whole(struct unnamed_survey *survey, const char *hex)
{
	struct buf *list = &survey->question->whole_builds;
	size_t known = survey->listed.count;

	list->failed |= !interner__text(&survey->listed, hex);
	if (survey->listed.count > known)
		add_build(list, hex);
}

/* Keeps a build whole, and the first one that was met, if they may be of one program. */
static int note_version(struct unnamed_survey *survey, const char *path, const char *hex)
{
	const char *build = interner__text(&survey->builds, hex);
	uint64_t *first;

	survey->scratch.size = 0;
	matching__without_versions(basename(path), &survey->scratch);
	first = numbers__get(&survey->first_builds, survey->scratch.data, survey->scratch.size);
	if (!build || !first || survey->scratch.failed)
		return -ENOMEM;
	*first = *first ?: (uintptr_t)build;
	if (*first != (uintptr_t)build) {
		keep_whole(survey, (const char *)(uintptr_t)*first);
		keep_whole(survey, build);
	}
	return 0;
}

static bool read_place(struct fleet_row *row, struct stored_function *function,
		       struct code_place *place)
{
	size_t size;
	const char *text = fleet_row__text(row, &size);

	stored_function__set_binary(function, text, size);
	return function->place && code_place__parse(function->place, place);
}

static int take_build(void *context, uint64_t count, struct fleet_row *row, struct error *err)
{
	struct unnamed_survey *survey = context;
	struct stored_function function;
	struct code_place place;
	char hex[BUILD_ID_TEXT];
	struct located found;

	(void)count;
	if (!read_place(row, &function, &place))
		return 0;
	if (symbols__locate_again(survey->gathering->query->symbols, function.binary, &place,
				  &found) < 0)
		return error__oom(err);
	build_id__format(&place.build_id, hex);
	if (found.gap != NAME_NO_BINARY)
		add_build(&survey->at_hand, hex);
	if (survey->gathering->flags & PROFILE_JOINS_BUILDS &&
	    note_version(survey, function.binary, hex))
		return error__oom(err);
	return 0;
}

static int take_function(void *context, uint64_t count, struct fleet_row *row, struct error *err)
{
	struct unnamed_survey *survey = context;
	const struct query *query = survey->gathering->query;
	struct stored_function function = { .name = UNKNOWN_NAME };
	struct buf *passing = &survey->question->passing;
	uint64_t id = fleet_row__number(row);
	struct code_place place;
	char hex[BUILD_ID_TEXT];
	int fate;

	(void)count;
	if (!read_place(row, &function, &place))
		return 0;
	fate = late_names__update(&survey->late, query->symbols, &function);
	if (fate < FIRST_LATE_FATE)
		return fate < 0 ? error__oom(err) : 0;
	keep_whole(survey, build_id__format(&place.build_id, hex));
	if (passing->size < MAX_LIST_SIZE &&
	    filter__has(&query->filter, DIM_FUNCTION, function.name))
		buf__printf(passing, "%s%" PRIu64, passing->size ? "," : "", id);
	return 0;
}

int gathering__survey_unnamed(const struct gathering *gathering, struct fleet_question *question,
			      struct error *err)
{
	__attribute__((cleanup(unnamed_survey__release))) struct unnamed_survey survey = {
		gathering, .question = question
	};
	int ret;

	if (!gathering->query->symbols)
		return 0;
	ret = fleet_question__list_builds(
		question, &(struct fleet_reply){ take_build, .context = &survey }, err);
	if (!ret && survey.at_hand.size && !survey.at_hand.failed)
		ret = fleet_question__list_unnamed(
			question, (char *)survey.at_hand.data,
			&(struct fleet_reply){ take_function, .context = &survey }, err);
	question->any_may_pass =
		question->passing.size >= MAX_LIST_SIZE || survey.at_hand.size >= MAX_LIST_SIZE;
	if (survey.at_hand.failed || question->passing.failed || question->whole_builds.failed)
		return error__oom(err);
	return ret;
}
