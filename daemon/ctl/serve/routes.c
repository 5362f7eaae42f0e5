// SPDX-License-Identifier: GPL-2.0-only
#include "ctl/serve/routes.h"

#include "analyze/answer/answer.h"
#include "base/clock.h"
#include "base/io.h"
#include "base/memory.h"
#include "base/units.h"
#include "ctl/question/page.h"
#include "export/export.h"

#define MAX_RUNNING 32
#define TIME_LIMIT (300 * SEC)
/* Of the raw files behind one perf.data, which is made whole in a temporary file. */
#define MAX_DOWNLOAD_SOURCES (UINT64_C(256) << 20)
/* A timeline shows seven, which must be the right ones. */
#define TIMELINE_FUNCTIONS 30

/* A request that is being answered. */
struct asking {
	const struct http_request *request;
	struct http_reply *reply;
	struct question question;
	struct strings words; /* which the question points into */
	const struct served_source *source, *base;
	const char *need;
	uint64_t deadline;
};

static void asking__release(struct asking *asking)
{
	question__release(&asking->question);
	strings__release(&asking->words);
}

static int check_progress(void *context, const char *doing, uint64_t done, uint64_t total,
			  struct error *err)
{
	const struct asking *asking = context;

	(void)done, (void)total;
	if (!doing)
		return 0;
	if (http_request__abandoned(asking->request))
		return error__set(err, EINTR, "the client has gone");
	if (clock__now(CLOCK_MONOTONIC) < asking->deadline)
		return 0;
	error__set(err, ETIMEDOUT, "the question took more than %s", SPAN_TEXT(TIME_LIMIT));
	return error__cure(err, "Ask about a shorter range, or use the command line.");
}

static int give_json(struct asking *asking, struct error *err)
{
	autojson json_t *json = NULL;
	autofree char *text = NULL;

	if (asking->question.type->answer(&asking->question, &json, err))
		return -err->code;
	text = json_dumps(json, JSON_COMPACT | JSON_REAL_PRECISION(15));
	if (!text)
		return error__oom(err);
	buf__printf(&asking->reply->body, "%s\n", text);
	return 0;
}

static int give_sums(struct asking *asking, struct error *err)
{
	const struct question *question = &asking->question;
	const struct {
		const char *name;
		unsigned int flags;
	} needs[] = {
		{ "stacks", PROFILE_STACKS },
		{ "timeline", breakdown__profile_flags(&question->by) | PROFILE_MAY_BE_EMPTY },
		{ "tags",
		  PROFILE_LEAF_ONLY | PROFILE_BY_COMM | PROFILE_BY_HOST | PROFILE_BY_LABELS },
		{ "lines",
		  PROFILE_LEAF_ONLY | PROFILE_BY_FUNCTION | PROFILE_BY_BINARY | PROFILE_BY_LINE },
	};
	autopageprofile struct page_profile loaded = { 0 };
	bool stepped = !strcmp(asking->need, "timeline");
	struct query query = question->query;
	size_t need = 0;

	while (strcmp(needs[need].name, asking->need) != 0)
		if (++need == ARRAY_SIZE(needs))
			return error__usage(err, "need is one of stacks, timeline, tags and lines");
	query.max_functions = stepped ? TIMELINE_FUNCTIONS : 0;
	return page_profile__load(&loaded, &query, needs[need].flags, stepped, err) ?:
		       sums__write(loaded.profile, &loaded.options, &asking->reply->body, err);
}

static int give_perf_data(const struct query *query, struct perf_form form, int fd,
			  struct error *err)
{
	CLEANUP(selection__free) struct selection *selection = NULL;
	struct export_summary summary = { 0 };

	if (answer__selection(query, "single samples", &selection, err))
		return -err->code;
	if (selection->size <= MAX_DOWNLOAD_SOURCES)
		return export__perf(selection, form, fd, &summary, err);
	error__set(err, E2BIG, "this range has %s of files, and a download takes %s",
		   SIZE_TEXT(selection->size), SIZE_TEXT(MAX_DOWNLOAD_SOURCES));
	return error__cure(err, "Pick a shorter range, or use perfrecd-ctl export.");
}

static int give_export(struct asking *asking, struct error *err)
{
	const struct question *question = &asking->question;
	CLEANUP(profile__free) struct profile *profile = NULL;
	struct http_reply *reply = asking->reply;
	const struct export_format *format;

	if (export__find_format(question->format ?: "pprof", "", &format, err))
		return -err->code;
	if (format->page)
		return error__usage(err, "use perfrecd-ctl export for a page");
	if (export__check_filter(format, &question->query.filter, err))
		return -err->code;
	reply->type = "application/octet-stream";
	reply->fd = io__open_temporary();
	if (reply->fd < 0)
		return error__errno(err, -reply->fd, "cannot make a temporary file");
	if (!format->write)
		return give_perf_data(&question->query, format->form, reply->fd, err);
	return question__profile(&question->query, format->flags, &profile, err) ?:
		       format->write(profile, reply->fd, err);
}

static const struct question_type sums_question = { .options = { table_options, filter_options } };
static const struct question_type export_question = { .options = { export_options,
								   filter_options } };

static const struct route {
	const char *path;
	const struct question_type *type;
	int (*give)(struct asking *asking, struct error *err);
} table[] = {
	{ "/api/report", &report_question, give_json },
	{ "/api/diff", &diff_question, give_json },
	{ "/api/timeline", &timeline_question, give_json },
	{ "/api/changes", &changes_question, give_json },
	{ "/api/sums", &sums_question, give_sums },
	{ "/api/export", &export_question, give_export },
};

/* By its number, or by the name that the page shows. */
static int find_source(const struct routes *routes, const char *text,
		       const struct served_source **source, struct error *err)
{
	char number[24];

	for (int by_name = 0; by_name < 2; by_name++) {
		for (size_t i = 0; i < routes->nr_sources; i++) {
			*source = &routes->sources[i];
			snprintf(number, sizeof(number), "%zu", i);
			if (!strcmp(text, by_name ? (*source)->name : number))
				return 0;
		}
	}
	return error__usage(err, "source is the name of one that is served, or a number below %zu",
			    routes->nr_sources);
}

static int add_word(struct strings *words, const char *name, const char *value)
{
	char **word = ARRAY_APPEND(words->items, words->count);

	if (word && asprintf(word, *value ? "--%s=%s" : "--%s%s", name, value) < 0)
		*word = NULL;
	return word && *word ? 0 : -ENOMEM;
}

static int read_parameters(const struct routes *routes, struct asking *asking, struct error *err)
{
	const struct http_request *request = asking->request;
	int ret = 0;

	for (size_t i = 0; !ret && i < request->nr_parameters; i++) {
		const char *name = request->parameters[2 * i],
			   *value = request->parameters[2 * i + 1];

		if (!strcmp(name, "source"))
			ret = find_source(routes, value, &asking->source, err);
		else if (!strcmp(name, "base-source"))
			ret = find_source(routes, value, &asking->base, err);
		else if (!strcmp(name, "need"))
			asking->need = value;
		else if (add_word(&asking->words, name, value))
			ret = error__oom(err);
	}
	return ret;
}

static int read_question(struct asking *asking, struct error *err)
{
	const struct served_source *base = asking->base ?: asking->source;
	struct question *question = &asking->question;

	/* How many sources a diff has decides how its ranges are read. */
	for (int i = 0; i < 1 + (base != asking->source); i++) {
		if (!ARRAY_APPEND(question->sources, question->nr_sources))
			return error__oom(err);
		question->sources[i] = asking->source->name;
	}
	question->remote = true;
	question->query.observer = (struct observer){ check_progress, NULL, asking };
	if (question__parse(question, (int)asking->words.count, asking->words.items, err))
		return -err->code;
	if (strings__add_all(&question->query.sources, &asking->source->query.sources) ||
	    strings__add_all(&question->base.sources, &base->query.sources) ||
	    strings__add_all(&question->query.debug_dirs, &asking->source->query.debug_dirs) ||
	    strings__add_all(&question->query.debug_dirs, &base->query.debug_dirs))
		return error__oom(err);
	return 0;
}

static int ask(const struct routes *routes, const struct route *route,
	       const struct http_request *request, struct http_reply *reply, struct error *err)
{
	__attribute__((cleanup(asking__release))) struct asking asking = {
		.request = request,
		.reply = reply,
		.question = question__new(route->type),
		.source = routes->sources,
		.need = "stacks",
		.deadline = clock__now(CLOCK_MONOTONIC) + TIME_LIMIT,
	};

	if (read_parameters(routes, &asking, err) || read_question(&asking, err))
		return -err->code;
	return route->give(&asking, err);
}

static int give_page(const struct routes *routes, struct http_reply *reply, struct error *err)
{
	autofree struct page_source *sources = calloc(routes->nr_sources, sizeof(*sources));

	if (!sources)
		return error__oom(err);
	for (size_t i = 0; i < routes->nr_sources; i++)
		sources[i] = (struct page_source){ .name = routes->sources[i].name,
						   .words = routes->sources[i].words,
						   .nr_words = routes->sources[i].nr_words };
	reply->type = "text/html; charset=utf-8";
	return html__write("", sources, routes->nr_sources, false, &reply->body, err);
}

int routes__answer(void *context, const struct http_request *request, struct http_reply *reply,
		   struct error *err)
{
	const struct route *route = table;
	struct routes *routes = context;
	int ret;

	if (!strcmp(request->path, "/"))
		return give_page(routes, reply, err);
	while (strcmp(request->path, route->path) != 0)
		if (++route == table + ARRAY_SIZE(table))
			return error__set(err, ENOSYS, "there is nothing at this address");
	if (routes->nr_running++ < MAX_RUNNING)
		ret = ask(routes, route, request, reply, err);
	else
		ret = error__set(err, EBUSY, "%d questions are being answered already",
				 MAX_RUNNING);
	routes->nr_running--;
	memory__give_back();
	return ret;
}
