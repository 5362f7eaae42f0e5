// SPDX-License-Identifier: GPL-2.0-only
#include "upload/watch.h"

#include <fcntl.h>
#include <string.h>
#include <sys/inotify.h>

#include "base/io.h"
#include "store/names.h"

#define COMES (IN_CREATE | IN_MOVED_TO)
#define GOES (IN_DELETE | IN_MOVED_FROM)

struct watched {
	UT_hash_handle hh;
	int id;
	char path[]; /* empty for the state directory itself */
};

static void note(struct watch *watch, int ret, const char *path)
{
	if (!ret || ret == -ENOENT || ret == -ENOTDIR)
		return;
	error__errno(&watch->trouble, -ret, "cannot watch '%s/%s'", watch->backlog->state_dir,
		     path);
	if (ret == -ENOSPC)
		error__cure(&watch->trouble, "Raise fs.inotify.max_user_watches.");
}

static struct watched *find_watched(const struct watch *watch, int id)
{
	struct watched *watched;

	HASH_FIND_INT(watch->directories, &id, watched);
	return watched;
}

static void forget(struct watch *watch, struct watched *watched)
{
	if (watched)
		HASH_DEL(watch->directories, watched);
	free(watched);
}

static int add_watch(struct watch *watch, const char *path)
{
	int id = inotify_add_watch(watch->fd, PATH_IN(watch->backlog->state_dir, path),
				   COMES | GOES | IN_CLOSE_WRITE | IN_ONLYDIR);
	struct watched *watched;

	if (id < 0)
		return -errno;
	/* A directory that was renamed keeps its id. */
	forget(watch, find_watched(watch, id));
	watched = calloc(1, sizeof(*watched) + strlen(path) + 1);
	if (!watched)
		return -ENOMEM;
	watched->id = id;
	memcpy(watched->path, path, strlen(path) + 1);
	HASH_ADD_INT(watch->directories, id, watched);
	return 0;
}

static bool is_session(const char *path)
{
	struct error ignored;

	return !names__check_session(path, &ignored);
}

static char *join(char out[PATH_MAX], const char *directory, const char *name)
{
	snprintf(out, PATH_MAX, "%s%s%s", directory, *directory ? "/" : "", name);
	return out;
}

static void take_in(struct watch *watch, const char *path);

/* NOLINTNEXTLINE(misc-no-recursion): BINARY_DEPTH bounds it. */
static int take_in_entries(struct watch *watch, const char *path)
{
	autoclosedir DIR *dir = io__open_directory(watch->backlog->state_fd, *path ? path : ".", 0);
	const struct dirent *entry;
	char child[PATH_MAX];

	if (!dir)
		return -errno;
	while ((entry = readdir(dir)))
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			take_in(watch, join(child, path, entry->d_name));
	return 0;
}

/* A directory is watched before it is listed, so that nothing falls between the two. */
/* NOLINTNEXTLINE(misc-no-recursion): BINARY_DEPTH bounds it. */
static void take_in(struct watch *watch, const char *path)
{
	note(watch, backlog__notice(watch->backlog, path), path);
	if (*path && !is_session(path) && !backlog__may_hold(watch->backlog, path))
		return;
	note(watch, add_watch(watch, path), path);
	if (!is_session(path))
		note(watch, take_in_entries(watch, path), path);
	else if (watch->backlog->of_histories)
		take_in(watch, PATH_IN(path, HISTORY_DIR));
	else
		note(watch, backlog__scan_session(watch->backlog, path), path);
}

int watch__init(struct watch *watch, struct backlog *backlog, struct error *err)
{
	*watch =
		(struct watch){ .fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC), .backlog = backlog };
	if (watch->fd >= 0)
		return 0;
	error__errno(err, errno, "cannot use inotify");
	return error__cure(err, "See fs.inotify.max_user_instances.");
}

void watch__scan(struct watch *watch)
{
	watch->trouble = (struct error){ 0 };
	take_in(watch, "");
}

static void take_event(struct watch *watch, const struct inotify_event *event)
{
	struct watched *watched = find_watched(watch, event->wd);
	char path[PATH_MAX];

	if (event->mask & IN_Q_OVERFLOW)
		watch__scan(watch);
	if (event->mask & IN_IGNORED)
		forget(watch, watched);
	else if (!watched || !event->len)
		return;
	else if (is_session(join(path, watched->path, event->name)) && event->mask & GOES)
		backlog__drop_session(watch->backlog, path);
	else
		take_in(watch, path);
}

void watch__drain(struct watch *watch)
{
	_Alignas(struct inotify_event) char events[16384];
	ssize_t size;

	while ((size = read(watch->fd, events, sizeof(events))) > 0) {
		for (const char *at = events; at < events + size;) {
			const struct inotify_event *event = (const void *)at;

			take_event(watch, event);
			at += sizeof(*event) + event->len;
		}
	}
}
