// SPDX-License-Identifier: GPL-2.0-only
#include "ctl/question/terminal.h"

#include "analyze/answer/answer.h"
#include "analyze/fleet/link.h"
#include "control/client.h"
#include "ctl/question/broker.h"
#include "ctl/question/outfile.h"
#include "ctl/question/progress.h"

/* Whether a path holds recordings, and does not merely share a session's name. */
static bool holds_recordings(const char *path)
{
	autoquery struct query query = { .range = RANGE_ALL };
	struct range recorded;
	struct error ignored;

	return strings__add(&query.sources, path) >= 0 &&
	       !answer__recorded(&query, &recorded, &ignored);
}

static int add_source(const struct ctl *ctl, struct query *query, const char *source,
		      struct error *err)
{
	bool exists = !access(source, F_OK);
	struct control_paths paths;
	int ret = -ENOENT;

	if (fleet__is_address(source) && ctl__allow_fleet(ctl, source, err))
		return -err->code;
	if (!strchr(source, '/') && strcmp(source, "-") != 0) {
		ret = control__locate(ctl->socket, source, &paths, err);
		if (ret == -ENOENT && !exists)
			return error__prefix(err, "there is no file or folder '%s'", source);
		if (ret && !exists && !err->usage)
			return ret;
	}
	if (ret || (exists && holds_recordings(source)))
		return strings__add(&query->sources, source) < 0 ? error__oom(err) : 0;
	if (strings__add(&query->sources, paths.directory) < 0 ||
	    strings__add(&query->debug_dirs, paths.debug_dir) < 0)
		return error__oom(err);
	return 0;
}

int ctl__query_sources(const struct ctl *ctl, struct query *query, int count, char **sources,
		       struct error *err)
{
	int ret = 0;

	if (count < 1)
		return error__usage(err, "name a session, a file or a folder to read");
	for (int i = 0; !ret && i < count; i++)
		ret = add_source(ctl, query, sources[i], err);
	ctl__catch_interrupts();
	return ret;
}

/* With one source, both sides have it. */
static int find_sides(const struct ctl *ctl, struct question *question, struct error *err)
{
	char **sources = (char **)question->sources;
	int count = (int)question->nr_sources;
	int ret = ctl__query_sources(ctl, &question->base, count > 0, sources, err);

	if (ret)
		return count ? error__prefix(err, "the base") : ret;
	if (strings__add_all(&question->query.debug_dirs, &question->base.debug_dirs))
		return error__oom(err);
	return ctl__query_sources(ctl, &question->query, 1, sources + count - 1, err);
}

int ctl__prepare_question(const struct ctl *ctl, struct question *question, struct error *err)
{
	struct broker broker = { .answer = ctl__broker_answer };
	int ret;

	question->query.observer = ctl__observer();
	/* The sandbox cannot ask the daemon where a session is. */
	if (question->type == &diff_question)
		ret = find_sides(ctl, question, err);
	else
		ret = ctl__query_sources(ctl, &question->query, (int)question->nr_sources,
					 (char **)question->sources, err);
	if (!ret && question->outfile) {
		broker = outfile__broker(question->outfile);
		ret = outfile__open(question->outfile, question->output, err);
	}
	return ret ?: sandbox__enter(&broker, err);
}

int ctl__ask(const struct ctl *ctl, int argc, char **argv, struct error *err)
{
	const struct question_type *type = ctl->verb->question;
	autoquestion struct question question = question__new(type);
	autooutfile struct outfile out = { .fd = -1 };
	autojson json_t *json = NULL;
	int ret = question__parse(&question, argc, argv, err);

	if (!ret && ctl->json && question.csv)
		return error__usage(err, "--json and --csv cannot share stdout: give one of them");
	question.outfile = question.output ? &out : NULL;
	ret = ret ?: ctl__prepare_question(ctl, &question, err);
	ret = ret ?: type->answer(&question, ctl->json ? &json : NULL, err);
	if (json)
		ctl__print_json(json);
	return ret;
}
