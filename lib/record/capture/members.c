// SPDX-License-Identifier: GPL-2.0-only
/*
 * The side band of a cgroup's session tells only of what happens inside it, and no record tells of
 * a task that is moved in. That takes a write to a file of the cgroup, which inotify shows. So a
 * newcomer's maps are read while it lives, and not only when its first sample is drained.
 */
#include <libgen.h>
#include <sys/inotify.h>

#include "base/io.h"
#include "record/capture/internal.h"
#include "system/host/cgroup.h"

#define MAX_WATCHED 4096
/* If any cgroup has no watch, this one stands for the whole tree, and is listed each second. */
#define NO_WATCH (-1)
/* For each of a cgroup's threads, the least time between two readings of all its maps. */
#define REREAD_PAUSE (20 * MSEC)

struct watched_cgroup {
	UT_hash_handle hh;
	int watch;
	bool joined;	   /* since it was last listed */
	bool may_be_back;  /* a task that we know, with maps that it has made outside */
	uint64_t rests_to; /* by CLOCK_MONOTONIC */
	char directory[];
};

struct watch_walk {
	struct capture *capture;
	const char *top;
};

static struct watched_cgroup *find_watched(const struct cgroup_target *target, int watch)
{
	struct watched_cgroup *watched;

	HASH_FIND_INT(target->watched, &watch, watched);
	return watched;
}

static void note_move(struct cgroup_target *target, struct watched_cgroup *watched)
{
	watched->joined = watched->may_be_back = target->has_news = true;
}

static int list_cgroup(struct capture *capture, const struct watched_cgroup *watched, bool rereads,
		       size_t *count)
{
	struct tasks *tasks = &capture->stream->tasks;
	autopids struct pid_list threads = { 0 };
	int ret = watched->watch == NO_WATCH ? cgroup__threads(watched->directory, &threads) :
					       cgroup__own_threads(watched->directory, &threads);

	for (size_t i = 0; !ret && i < threads.nr; i++) {
		struct thread *known = tasks__find(tasks, threads.pids[i]);
		struct task_status status;

		if (known && rereads)
			capture__name_thread(capture, known);
		if (known && (rereads || known->process->stale))
			ret = tasks__outdate(tasks, known->process);
		else if (!known && !proc__status("", threads.pids[i], &status))
			ret = scan__thread(capture, status.pid, threads.pids[i]);
	}
	*count = threads.nr;
	return ret;
}

/* It is watched before it is listed, so that no task falls between the two. */
static int watch_cgroup(void *context, uint64_t id, const char *path)
{
	const struct watch_walk *walk = context;
	struct cgroup_target *target = &walk->capture->cgroup;
	struct watched_cgroup *watched;
	char directory[PATH_MAX];
	int watch = NO_WATCH;

	(void)id;
	snprintf(directory, sizeof(directory), "%s%s", walk->top, path[1] ? path : "");
	if (HASH_COUNT(target->watched) < MAX_WATCHED)
		watch = inotify_add_watch(target->watch, directory,
					  IN_CLOSE_WRITE | IN_CREATE | IN_DELETE | IN_ONLYDIR);
	if (watch == NO_WATCH)
		memcpy(directory, target->directory, sizeof(directory));
	watched = find_watched(target, watch);
	if (!watched) {
		watched = calloc(1, sizeof(*watched) + strlen(directory) + 1);
		if (!watched)
			return -ENOMEM;
		watched->watch = watch;
		memcpy(watched->directory, directory, strlen(directory) + 1);
		HASH_ADD_INT(target->watched, watch, watched);
	}
	note_move(target, watched);
	return 0;
}

static int watch_tree(struct capture *capture, const char *top)
{
	return cgroup__walk(top, watch_cgroup, &(struct watch_walk){ capture, top });
}

void members__release(struct cgroup_target *target)
{
	HASH_FREE_ALL(target->watched);
	close_fd(&target->watch);
}

int members__watch(struct capture *capture)
{
	struct cgroup_target *target = &capture->cgroup;
	char parent[PATH_MAX];

	members__release(target);
	target->watch = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	/* This only makes us quicker: a cgroup that is made anew is looked for each second too. */
	memcpy(parent, target->directory, sizeof(parent));
	inotify_add_watch(target->watch, dirname(parent), IN_CREATE | IN_ONLYDIR);
	return watch_tree(capture, target->directory);
}

/* The kernel keeps the watch of a cgroup that is removed, and does not report its end. */
static void unwatch(struct cgroup_target *target, const char *directory)
{
	struct watched_cgroup *watched = target->watched;

	while (watched && strcmp(watched->directory, directory) != 0)
		watched = watched->hh.next;
	if (!watched)
		return;
	inotify_rm_watch(target->watch, watched->watch);
	HASH_DEL(target->watched, watched);
	free(watched);
}

static bool moves_tasks(const char *file)
{
	return !strcmp(file, "cgroup.procs") || !strcmp(file, "cgroup.threads") ||
	       !strcmp(file, "tasks");
}

static int take_event(struct capture *capture, const struct inotify_event *event)
{
	struct cgroup_target *target = &capture->cgroup;
	struct watched_cgroup *watched = find_watched(target, event->wd);

	if (!watched || !event->len)
		return 0;
	if (event->mask & IN_CREATE)
		return watch_tree(capture, PATH_IN(watched->directory, event->name));
	if (event->mask & IN_DELETE)
		unwatch(target, PATH_IN(watched->directory, event->name));
	else if (moves_tasks(event->name))
		note_move(target, watched);
	return 0;
}

int members__take_events(struct capture *capture, bool *due)
{
	struct watched_cgroup *unwatched = *due ? find_watched(&capture->cgroup, NO_WATCH) : NULL;
	_Alignas(struct inotify_event) char events[4096];
	ssize_t size;
	int ret = 0;

	if (unwatched) {
		note_move(&capture->cgroup, unwatched);
		ret = capture__fall_back(capture, NULL, "unwatched-cgroups",
					 "inotify cannot watch all of the target's cgroups, so a "
					 "process that is moved in may take a second to be found");
	}
	while (!ret && (size = read(capture->cgroup.watch, events, sizeof(events))) > 0) {
		*due = true;
		for (const char *at = events; !ret && at < events + size;) {
			const struct inotify_event *event = (const void *)at;

			if (event->mask & IN_Q_OVERFLOW)
				return members__watch(capture);
			ret = take_event(capture, event);
			at += sizeof(*event) + event->len;
		}
	}
	return ret;
}

int members__list(struct capture *capture)
{
	struct cgroup_target *target = &capture->cgroup;
	uint64_t now = clock__now(CLOCK_MONOTONIC);
	int ret = 0;

	if (!TAKE(target->has_news, false))
		return 0;
	for (struct watched_cgroup *each = target->watched; !ret && each; each = each->hh.next) {
		/* At the start, all have just been read. */
		bool starts = !capture->next_host_check;
		bool rereads = each->may_be_back && now >= each->rests_to && !starts;
		size_t count = 0;

		if (TAKE(each->joined, false) || rereads)
			ret = list_cgroup(capture, each, rereads, &count);
		if (rereads)
			each->rests_to = now + count * REREAD_PAUSE;
		each->may_be_back &= !rereads && !starts;
		target->has_news |= each->may_be_back;
	}
	return ret;
}
