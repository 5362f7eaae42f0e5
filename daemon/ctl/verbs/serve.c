// SPDX-License-Identifier: GPL-2.0-only
/* perfrecd-ctl serve: the explorer, and its API. */
#include <malloc.h>
#include <poll.h>
#include <signal.h>

#include "analyze/answer/answer.h"
#include "analyze/answer/fleet.h"
#include "analyze/fleet/link.h"
#include "control/client.h"
#include "ctl/question/broker.h"
#include "ctl/question/page.h"
#include "ctl/question/terminal.h"
#include "ctl/serve/routes.h"
#include "system/sandbox/sandbox.h"

#define MOST_KEPT_FREE (1 << 20)

/* The server's threads use these until the process ends. */
static struct routes routes;
static struct http_server server = { .handler = routes__answer, .context = &routes };
static struct strings sessions;

static int add_source(const struct ctl *ctl, const char *name, char **words, int count,
		      struct error *err)
{
	struct served_source *source = ARRAY_APPEND(routes.sources, routes.nr_sources);

	if (!source)
		return error__oom(err);
	*source = (struct served_source){
		strdup(name), (const char **)words, count, { .range = RANGE_ALL }
	};
	if (!source->name)
		return error__oom(err);
	if (ctl__query_sources(ctl, &source->query, count, words, err))
		return -err->code;
	if (query__is_read_once(&source->query))
		return error__usage(err, "a stream can be read only once: save it to a file first");
	return 0;
}

/* Several are offered as one, and then each alone. */
static int add_given(const struct ctl *ctl, char **words, int count, struct error *err)
{
	char name[NAME_MAX + 1], all[NAME_MAX + 32];
	bool has_fleet = false;
	int ret = 0;

	snprintf(all, sizeof(all), "%s and %d more", page__source_name(words[0], name), count - 1);
	for (int i = 0; i < count; i++)
		has_fleet |= fleet__is_address(words[i]);
	if (count > 1 && !has_fleet)
		ret = add_source(ctl, all, words, count, err);
	for (int i = 0; !ret && i < count; i++) {
		struct range recorded;

		ret = add_source(ctl, page__source_name(words[i], name), words + i, 1, err);
		/* One with no samples yet may get some. */
		if (!ret && strchr(words[i], '/') && !fleet__is_address(words[i]) &&
		    answer__recorded(&routes.sources[routes.nr_sources - 1].query, &recorded,
				     err) &&
		    err->code != ENODATA)
			ret = -err->code;
	}
	return ret;
}

/* Sessions may record the same work twice over, so they are not offered as one. */
static int add_sessions(const struct ctl *ctl, struct error *err)
{
	autojson json_t *status = NULL;
	json_t *session;
	size_t i;

	if (control__call(ctl->socket, "status", NULL, NULL, &status, err))
		return error__cure(err, "Start the daemon, or name a file or a folder to serve.");
	json_array_foreach(json_object_get(status, "sessions"), i, session)
		if (strings__add(&sessions, json__string(session, "name")) < 0)
			return error__oom(err);
	for (i = 0; i < sessions.count; i++) {
		if (!add_source(ctl, sessions.items[i], sessions.items + i, 1, err))
			continue;
		ctl__notice("%s is left out: %s", sessions.items[i], err->cause);
		routes.nr_sources--;
	}
	if (routes.nr_sources)
		return 0;
	error__set(err, ENOENT, "the daemon has no session with files");
	return error__cure(err, "Start one, or name a file or a folder to serve.");
}

/* Only the sandbox can reach one. The last moment is the least that can be asked about. */
static int check_fleets(struct error *err)
{
	for (size_t i = 0; i < routes.nr_sources; i++) {
		struct query query = routes.sources[i].query;

		query.range.since = clock__now(CLOCK_REALTIME);
		if (query__fleet(&query) && answer__recorded(&query, &(struct range){ 0 }, err) &&
		    err->code != ENODATA)
			return -err->code;
	}
	return 0;
}

static void quit(int signal)
{
	(void)signal;
	_exit(0);
}

static int announce(const struct ctl *ctl, struct error *err)
{
	printf(ctl->json ? "{\"address\": \"%s\"}\n" : "%s\n", server.url);
	if (!server.loopback)
		ctl__notice("warning: the token and the data cross the network unencrypted");
	ctl__notice("open that address in a browser; Ctrl-C ends the server");
	return fflush(stdout) ? error__errno(err, errno, "cannot write the address") : 0;
}

static const struct option_row options[] = {
	{ "-l, --listen [ADDRESS:]PORT", option__set_text, 0, 0,
	  "where to listen; by default a free port of 127.0.0.1" },
	{ 0 },
};

static int run(const struct ctl *ctl, int argc, char **argv, struct error *err)
{
	const char *address = "127.0.0.1:0";
	int ret;

	argc = ctl__parse(ctl, &address, argc, argv, err);
	if (argc < 0)
		return argc;
	ret = http_server__listen(&server, address, err);
	/* The broker too: it opens whatever a process that faces the network asks for. */
	if (!ret && sandbox__drop_capabilities())
		ret = error__errno(err, errno, "cannot drop capabilities");
	if (!ret)
		ret = argc ? add_given(ctl, argv, argc, err) : add_sessions(ctl, err);
	/* By itself, each thread's heap would keep up to 64 MiB that a question has freed. */
	mallopt(M_TRIM_THRESHOLD, MOST_KEPT_FREE);
	signal(SIGINT, quit);
	signal(SIGTERM, quit);
	signal(SIGPIPE, SIG_IGN);
	ret = ret ?: sandbox__enter(&(struct broker){ .answer = ctl__broker_answer }, err);
	ret = ret ?: check_fleets(err);
	ret = ret ?: http_server__start(&server, err);
	ret = ret ?: announce(ctl, err);
	if (ret)
		return ret;
	for (;;)
		poll(NULL, 0, -1);
}

VERB(serve, .section = VERB_ANSWERS, .arguments = "[SOURCE...] [--listen ADDRESS:PORT]",
     .summary = "Explore sessions, files or folders in a browser; with none, every session",
     .options = options, .reaches_fleets = true, .run = run);
