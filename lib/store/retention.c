// SPDX-License-Identifier: GPL-2.0-only
/* Deletes the files of one session's directory that its own limits do not allow. */
#include <fcntl.h>
#include <string.h>
#include <sys/statvfs.h>

#include "store/store_internal.h"

enum {
	CHANGES_BETWEEN_SCANS = 64
};

static void forget(struct store *store, size_t at)
{
	struct stored_file *oldest = store->files + store->first;

	store->bytes -= store->files[at].size;
	memmove(oldest + 1, oldest, (at - store->first++) * sizeof(*oldest));
}

/* Others mostly delete the oldest files, which takes no scan to see. */
static int catch_up(struct store *store, struct error *err)
{
	size_t first = store->first;

	while (store->first < store->end &&
	       faccessat(store->dir, NAME_TEXT(&store->files[store->first].name), F_OK, 0) &&
	       errno == ENOENT)
		forget(store, store->first);
	store__look_at_directory(store, false);
	if (!TAKE(store->changed_by_others, false))
		return 0;
	if (store->first != first && ++store->unscanned_changes < CHANGES_BETWEEN_SCANS &&
	    store->end - store->first > CHANGES_BETWEEN_SCANS)
		return 0;
	return store__scan(store, false, err);
}

/* Below the floor new files replace old ones. Whatever else fills the disk costs no history. */
static void check_floor(struct store *store)
{
	struct statvfs fs;
	bool below = store->retention.free_floor && !fstatvfs(store->dir, &fs) && fs.f_blocks &&
		     (uint64_t)fs.f_bavail * fs.f_frsize < store->retention.free_floor;

	if (below && !store->below_floor)
		store->floor_cap = store->bytes_retained;
	store->below_floor = below;
}

static bool oldest_has_expired(const struct store *store)
{
	uint64_t age = store->retention.keep_age;

	return age && ages__of(&store->ages, &store->files[store->first]) > age;
}

static bool one_must_go(const struct store *store)
{
	const struct retention *limits = &store->retention;
	size_t count = store->end - store->first;

	if (!count)
		return false;
	if (oldest_has_expired(store) || (limits->keep_files && count > limits->keep_files))
		return true;
	if (count == 1)
		return false;
	return (limits->keep_size && store->bytes > limits->keep_size) ||
	       (store->below_floor && store->bytes > store->floor_cap);
}

/* The oldest file that is uploaded, or else the oldest. Those before *from are known not to be. */
static size_t choose_victim(const struct store *store, const struct session_dir *dir, size_t *from)
{
	for (*from = MAX(*from, store->first); *from + 1 < store->end; ++*from)
		if (!session_dir__is_unsent(dir, &store->files[*from]))
			return *from;
	return store->first;
}

static int delete_excess(struct store *store, struct error *err)
{
	/* A full disk waits for no summary. */
	bool may_wait = store->retention.summarized && !store->below_floor;
	uint64_t room = may_wait ? MAX(store->retention.keep_size / 4, LEAST_WAITING_ROOM) : 0;
	autosessiondir struct session_dir dir = { 0 };
	size_t from = 0;

	session_dir__load(&dir, store->dir, store->path, store->retention.summarized);
	session_dir__load_sent(&dir, upload_state__read(dir.state_dir).destination);
	if (!may_wait)
		session_dir__drop_waiting(store->dir);
	err->code = 0;
	while (one_must_go(store)) {
		size_t at = oldest_has_expired(store) ? store->first :
							choose_victim(store, &dir, &from);
		const struct stored_file *file = &store->files[at];

		/* One file that cannot be deleted must not shield all those after it. */
		session_dir__retire(&dir, file, session_dir__is_unsent(&dir, file), room, err);
		forget(store, at);
	}
	return -err->code;
}

int store__retain(struct store *store, struct error *err)
{
	int ret = catch_up(store, err);

	if (ret)
		return ret;
	if (store->retry_recovery)
		store__recover_all(store);
	check_floor(store);
	store__look_at_clock(store);
	if (one_must_go(store))
		ret = delete_excess(store, err);
	/* The places of those that have gone are used again once they are the greater part. */
	if (2 * store->first > store->end) {
		store->end -= store->first;
		memmove(store->files, store->files + TAKE(store->first, 0),
			store->end * sizeof(*store->files));
	}
	if (store->first == store->end)
		store__look_at_clock(store);
	store__look_at_directory(store, true);
	store->changed_by_others = ret != 0;
	store->bytes_retained = store->bytes;
	return ret;
}

int store__erase(struct store *store, struct error *err)
{
	for (size_t i = 0; i < store->nr_left_open; i++)
		unlinkat(store->dir, NAME_TEXT(&store->left_open[i]), 0);
	for (; store->first < store->end; forget(store, store->first))
		if (unlinkat(store->dir, NAME_TEXT(&store->files[store->first].name), 0) &&
		    errno != ENOENT)
			return error__errno(err, errno, "cannot empty '%s'", store->path);
	session_dir__erase_history(store->dir);
	unlinkat(store->dir, AGES_FILE, 0);
	rmdir(store->path);
	return 0;
}
