// SPDX-License-Identifier: GPL-2.0-only
/* A query's lists, and what its filter lets through. */
#include "analyze/query/query.h"

#include <fnmatch.h>
#include <stdarg.h>
#include <sys/stat.h>

#include "analyze/query/events.h"
#include "base/labels.h"
#include "code/symbols/demangle.h"

#define MAX_JOINED 12

int strings__find(const struct strings *strings, const char *text)
{
	for (size_t i = strings->count; i-- > 0;)
		if (!strcmp(strings->items[i], text))
			return i;
	return -1;
}

int strings__add(struct strings *strings, const char *text)
{
	int index = strings__find(strings, text);
	autofree char *copy = NULL;
	char **slot;

	if (index >= 0)
		return index;
	copy = strdup(text);
	slot = copy ? ARRAY_APPEND(strings->items, strings->count) : NULL;
	if (!slot)
		return -ENOMEM;
	*slot = TAKE_PTR(copy);
	return strings->count - 1;
}

int strings__add_all(struct strings *strings, const struct strings *others)
{
	for (size_t i = 0; i < others->count; i++)
		if (strings__add(strings, others->items[i]) < 0)
			return -ENOMEM;
	return 0;
}

const char *strings__join(const struct strings *strings, struct buf *out)
{
	for (size_t i = 0; i < MIN(strings->count, MAX_JOINED); i++)
		buf__printf(out, "%s%s", i ? ", " : "", strings->items[i]);
	if (strings->count > MAX_JOINED)
		buf__printf(out, " and %zu more", strings->count - MAX_JOINED);
	return out->size && !out->failed ? (char *)out->data : "";
}

void strings__release(struct strings *strings)
{
	while (strings->count)
		free(strings->items[--strings->count]);
	free(TAKE_PTR(strings->items));
}

static bool any(const struct strings *wanted, const char *text,
		bool (*matches)(const char *text, const char *wanted))
{
	for (size_t i = 0; text && i < wanted->count; i++)
		if (matches(text, wanted->items[i]))
			return true;
	return !wanted->count;
}

static bool is_comm(const char *comm, const char *wanted)
{
	return !strcmp(comm, wanted) ||
	       (strlen(comm) == COMM_LENGTH && !strncmp(comm, wanted, COMM_LENGTH));
}

bool filter__has_task(const struct filter *filter, int32_t pid, const char *comm)
{
	bool found = !filter->nr_pids;

	for (size_t i = 0; !found && i < filter->nr_pids; i++)
		found = filter->pids[i] == pid;
	return found && any(&filter->comms, comm, is_comm);
}

const char *cgroup__bare_path(const char *wanted, size_t *length)
{
	static const char mount[] = "/sys/fs/cgroup";

	if (!strncmp(wanted, mount, strlen(mount)))
		wanted += strlen(mount);
	wanted += strspn(wanted, "/");
	for (*length = strlen(wanted); *length && wanted[*length - 1] == '/';)
		--*length;
	return wanted;
}

/* A path is matched from the root, and a name such as nginx.service at any depth. */
static bool is_within(const char *cgroup, const char *wanted)
{
	bool rooted = *wanted == '/';
	size_t length;

	wanted = cgroup__bare_path(wanted, &length);
	for (const char *at = strchr(cgroup, '/'); at && length; at = strchr(at, '/')) {
		at++;
		if (!strncmp(at, wanted, length) && (!at[length] || at[length] == '/'))
			return true;
		if (rooted)
			break;
	}
	return !length;
}

bool filter__has_cgroup(const struct filter *filter, const char *cgroup)
{
	return any(&filter->cgroups, cgroup, is_within);
}

/* "web1" stands for "web1.example.org" too. */
static bool is_host(const char *host, const char *wanted)
{
	size_t length = strlen(wanted);

	return !strncasecmp(host, wanted, length) && (!host[length] || host[length] == '.');
}

bool filter__has_host(const struct filter *filter, const char *host)
{
	return any(&filter->hosts, host, is_host);
}

const char *filter__weight(const struct filter *filter, const char *first)
{
	if (filter->events.count)
		return *filter->events.items;
	return event__is_named(first, CPU_TIME_EVENT) ? CPU_TIME_EVENT : first;
}

bool filter__has_event(const struct filter *filter, const char *event)
{
	return any(&filter->events, event, event__is_named);
}

bool filter__has_labels(const struct filter *filter, const char *labels)
{
	return filter__has_labels_but(filter, labels, "");
}

bool filter__has_labels_but(const struct filter *filter, const char *labels, const char *key)
{
	for (size_t i = 0; i < filter->labels.count; i++) {
		const char *item = filter->labels.items[i];
		struct label wanted, held;
		char pair[sizeof(held)];

		labels__next(&item, &wanted);
		snprintf(pair, sizeof(pair), "%s=%s", wanted.key,
			 labels__get(labels, wanted.key, &held));
		if (strcmp(wanted.key, key) != 0 && strings__find(&filter->labels, pair) < 0)
			return false;
	}
	return true;
}

/* A name such as operator[] or [unknown] stands for itself too, and perf's f.isra.0 for f. */
bool function__matches(const char *function, const char *glob)
{
	char lasting[DEMANGLED_MAX];

	return !strcmp(function, glob) || !fnmatch(glob, function, 0) ||
	       !strcmp(function, lasting_name(glob, false, lasting));
}

bool filter__has_function(const struct filter *filter, const char *function)
{
	return any(&filter->functions, function, function__matches);
}

int filter__refuse_functions(const struct filter *filter, struct error *err)
{
	autobuf struct buf names = { 0 };

	error__set(err, ENODATA, "no sample has a function like '%s' on its stack",
		   strings__join(&filter->functions, &names));
	return error__cure(err,
			   "'report --children' lists the functions. A glob matches a whole name: "
			   "try '*part*'.");
}

void observer__done(const struct observer *observer)
{
	struct error ignored;

	observer__progress(observer, NULL, 0, 0, &ignored);
}

void observer__notice(const struct observer *observer, const char *fmt, ...)
{
	char text[1536];
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	if (observer->notice)
		observer->notice(observer->context, text);
}

int observer__progress(const struct observer *observer, const char *doing, uint64_t done,
		       uint64_t total, struct error *err)
{
	return observer->progress ? observer->progress(observer->context, doing, done, total, err) :
				    0;
}

struct range query__asked(const struct query *query, uint64_t now, struct range held)
{
	struct range asked = query->range;

	if (range__is_all(&asked))
		return held;
	asked.since = asked.since ?: held.since;
	asked.until = MIN(asked.until, now);
	return range__hull(asked, held);
}

bool query__is_read_once(const struct query *query)
{
	struct stat status;

	for (size_t i = 0; i < query->sources.count; i++)
		if (!strcmp(query->sources.items[i], "-") ||
		    (!stat(query->sources.items[i], &status) && S_ISFIFO(status.st_mode)))
			return true;
	return false;
}

void query__release(struct query *query)
{
	strings__release(&query->sources);
	strings__release(&query->debug_dirs);
	free(TAKE_PTR(query->filter.pids));
	strings__release(&query->filter.comms);
	strings__release(&query->filter.cgroups);
	strings__release(&query->filter.hosts);
	strings__release(&query->filter.events);
	strings__release(&query->filter.labels);
	strings__release(&query->filter.functions);
}
