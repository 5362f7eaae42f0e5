// SPDX-License-Identifier: GPL-2.0-only
#include "ctl/question/question.h"

#include <sys/stat.h>

#include "answer/answer.h"
#include "base/clock.h"
#include "base/units.h"
#include "control/client.h"

#define SPACE " \t\r\n"

const char selection_help[] =
	"  -S, --since TIME    from then on: 14:02, '2026-03-01 14:02:30', yesterday,\n"
	"                      '10m ago', -1h or ISO 8601; local time unless it has a zone\n"
	"  -U, --until TIME    up to then\n"
	"  -p, --pid LIST      only these processes\n"
	"  --comm LIST         only threads with these names\n"
	"  -G, --cgroup LIST   only these cgroups, and those below them\n"
	"  --host LIST         only the files of these hosts\n"
	"  -e, --event LIST    only these events; the first is the weight\n"
	"  --inline            show inlined functions as frames of their own\n"
	"  --buildid-dir DIR   look for saved binaries here too\n"
	"  --no-history        read only the raw files, and no summaries\n";

struct query ctl__new_query(void)
{
	return (struct query){ .range = RANGE_ALL, .observer = ctl__observer() };
}

int ctl__parse_time(const char *text, uint64_t *moment, struct error *err)
{
	static uint64_t now;

	now = now ?: clock__now(CLOCK_REALTIME);
	return when__parse(text, now, moment, err);
}

/* The length of a list's first item. The commas of pmu/a=1,b=2/ do not end an event. */
static size_t item_length(const char *list, bool events)
{
	bool in_terms = false;
	size_t length;

	for (length = 0; list[length] && (list[length] != ',' || in_terms); length++)
		in_terms ^= events && list[length] == '/';
	return length;
}

static int add_list(struct strings *strings, const char *list, bool events, struct error *err)
{
	bool empty = true;

	while (*(list += strspn(list, SPACE ","))) {
		size_t length = item_length(list, events), kept = length;
		autofree char *item = NULL;

		while (strchr(SPACE, list[kept - 1]))
			kept--;
		item = strndup(list, kept);
		if (!item || strings__add(strings, item) < 0)
			return error__oom(err);
		list += length;
		empty = false;
	}
	return empty ? error__usage(err, "a filter was given an empty list") : 0;
}

static int add_pids(struct filter *filter, const char *list, struct error *err)
{
	struct strings items = { 0 };
	int ret = add_list(&items, list, false, err);

	for (size_t i = 0; !ret && i < items.count; i++) {
		uint64_t number;
		int32_t *pid;

		if (units__parse_number(items.items[i], 0, INT32_MAX, &number, err))
			ret = error__prefix(err, "--pid");
		else if (!(pid = ARRAY_APPEND(filter->pids, filter->nr_pids)))
			ret = error__oom(err);
		else
			*pid = number;
	}
	strings__release(&items);
	return ret;
}

static int add_debug_dir(struct query *query, const char *path, struct error *err)
{
	if (access(path, X_OK))
		return error__errno(err, errno, "cannot use --buildid-dir %s", path);
	return strings__add(&query->debug_dirs, path) < 0 ? error__oom(err) : 0;
}

int ctl__query_option(struct query *query, int option, char **argv, struct error *err)
{
	struct filter *filter = &query->filter;

	switch (option) {
	case 'S':
	case OPTION_SINCE:
		return ctl__parse_time(optarg, &query->range.since, err);
	case 'U':
	case OPTION_UNTIL:
		return ctl__parse_time(optarg, &query->range.until, err);
	case 'p':
	case OPTION_PID:
		return add_pids(filter, optarg, err);
	case OPTION_COMM:
		/* A name may itself hold a comma, or end in a space. */
		if (strings__add(&filter->comms, optarg) < 0)
			return error__oom(err);
		return add_list(&filter->comms, optarg, false, err);
	case 'G':
	case OPTION_CGROUP:
		return add_list(&filter->cgroups, optarg, false, err);
	case OPTION_HOST:
		return add_list(&filter->hosts, optarg, false, err);
	case 'e':
	case OPTION_EVENT:
		return add_list(&filter->events, optarg, true, err);
	case OPTION_INLINE:
		query->with_inlined = true;
		return 0;
	case OPTION_NO_HISTORY:
		query->no_history = true;
		return 0;
	case OPTION_BUILDID_DIR:
		query->prefers_files = true;
		return add_debug_dir(query, optarg, err);
	default:
		return ctl__bad_option(option, argv, err);
	}
}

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

int ctl__build_profile(const struct query *query, unsigned int flags, struct profile **profile,
		       struct error *err)
{
	int ret = answer__profile(query, flags, profile, err);

	ctl__end_progress();
	return ret;
}
