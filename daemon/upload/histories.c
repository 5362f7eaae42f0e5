// SPDX-License-Identifier: GPL-2.0-only
#include "upload/histories.h"

#include <limits.h>
#include <string.h>
#include <sys/inotify.h>

#include "base/buf.h"
#include "base/cleanup.h"
#include "store/session_dir.h"

#define COMING_AND_GOING (IN_CREATE | IN_MOVED_TO | IN_DELETE | IN_MOVED_FROM | IN_ONLYDIR)

static void drain(struct histories *histories)
{
	_Alignas(struct inotify_event) char events[4096];
	const struct inotify_event *event;
	ssize_t size;

	while ((size = read(histories->fd, events, sizeof(events))) > 0) {
		for (char *at = events; at < events + size; at += sizeof(*event) + event->len) {
			event = (const struct inotify_event *)at;
			for (size_t i = 0; i < histories->count; i++)
				histories->items[i].changed |=
					event->mask & IN_Q_OVERFLOW ||
					event->wd == histories->items[i].watch;
		}
	}
}

/* Gives 0, or the errno with which changes may be missed. */
static int follow(struct histories *histories, const char *name, const struct histories *old)
{
	struct followed_history *history;
	char path[PATH_MAX];
	int folder, watch, failure;

	snprintf(path, sizeof(path), "%s/%s", histories->state_dir, name);
	folder = inotify_add_watch(histories->fd, path, COMING_AND_GOING);
	failure = folder < 0 && errno != ENOENT && errno != ENOTDIR ? errno : 0;
	snprintf(path, sizeof(path), "%s/%s/" HISTORY_DIR, histories->state_dir, name);
	watch = inotify_add_watch(histories->fd, path, IN_CLOSE_WRITE | COMING_AND_GOING);
	if (watch < 0 && (errno == ENOENT || errno == ENOTDIR))
		return failure;
	failure = watch < 0 ? errno : 0;

	history = ARRAY_APPEND(histories->items, histories->count);
	if (!history)
		return ENOMEM;
	*history = (struct followed_history){ .watch = watch, .changed = true };
	snprintf(history->name, sizeof(history->name), "%.*s", SESSION_NAME_MAX, name);
	for (size_t i = 0; watch >= 0 && i < old->count; i++)
		if (old->items[i].watch == watch && !strcmp(old->items[i].name, name))
			*history = old->items[i];
	return failure;
}

int histories__update(struct histories *histories, struct error *err)
{
	autofree struct followed_history *before = NULL;
	autoclosedir DIR *dir = NULL;
	struct histories old;
	struct error ignored;
	int failure = 0;

	drain(histories);
	if (inotify_add_watch(histories->fd, histories->state_dir, COMING_AND_GOING) < 0)
		failure = errno;
	dir = opendir(histories->state_dir);
	if (!dir)
		return error__errno(err, errno, "cannot list '%s'", histories->state_dir);
	old = *histories;
	before = TAKE_PTR(histories->items);
	histories->count = 0;
	for (const struct dirent *entry; (entry = readdir(dir));)
		if (!session_name__check(entry->d_name, &ignored))
			failure = follow(histories, entry->d_name, &old) ?: failure;
	if (!failure)
		return 0;
	error__errno(err, failure, "cannot watch the summaries in '%s'", histories->state_dir);
	return failure == ENOSPC ? error__cure(err, "Raise fs.inotify.max_user_watches.") :
				   -failure;
}
