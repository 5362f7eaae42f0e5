// SPDX-License-Identifier: GPL-2.0-only
/* A query's lists, and what its filter lets through. */
#include "query/events.h"
#include "query/selection.h"

/* The kernel cuts a task's name to this many bytes. */
#define COMM_LENGTH 15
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

/* A path is matched from the root, and a name such as nginx.service at any depth. */
static bool is_within(const char *cgroup, const char *wanted)
{
	static const char mount[] = "/sys/fs/cgroup";
	bool rooted = *wanted == '/';
	size_t length;

	if (!strncmp(wanted, mount, strlen(mount)))
		wanted += strlen(mount);
	wanted += strspn(wanted, "/");
	for (length = strlen(wanted); length && wanted[length - 1] == '/';)
		length--;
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

bool filter__has_event(const struct filter *filter, const char *event)
{
	return any(&filter->events, event, event__is_named);
}

int observer__progress(const struct observer *observer, const char *doing, uint64_t done,
		       uint64_t total, struct error *err)
{
	return observer->progress ? observer->progress(observer->context, doing, done, total, err) :
				    0;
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
}
