// SPDX-License-Identifier: GPL-2.0-only
/* A pass over the whole state directory. */
#include "store/sweep.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/buf.h"
#include "base/clock.h"
#include "store/ages.h"
#include "store/eviction.h"
#include "store/history_files.h"
#include "store/needs.h"
#include "store/sent.h"
#include "store/upload_state.h"

enum {
	DEPTH_MAX = 128
};

struct sweep {
	const struct sweep_plan *plan;
	struct sweep_result *result;
	struct error *err;
	int ret;
	uint64_t destination;
	struct eviction eviction;
};

static const struct sweep_session *find_session(const struct sweep_plan *plan, const char *name)
{
	for (size_t i = 0; i < plan->nr_sessions; i++)
		if (!strcmp(plan->sessions[i].name, name))
			return &plan->sessions[i];
	return NULL;
}

static bool has_open_file(const char *path)
{
	autofree struct stored_file *files = NULL;
	size_t count = 0;

	names__list(AT_FDCWD, path, &files, &count);
	for (size_t i = 0; i < count; i++)
		if (files[i].name.open)
			return true;
	return false;
}

static void tend_directory(struct sweep *sweep, const char *name)
{
	const struct sweep_session *session = find_session(sweep->plan, name);
	struct retention limits = session ? session->retention : (struct retention){ 0 };
	CLEANUP(store__close) struct store *store = NULL;
	struct store_usage usage;
	char path[PATH_MAX];
	struct error err;
	int ret;

	snprintf(path, sizeof(path), "%s/%s", sweep->plan->state_dir, name);
	if (session ? session->live : !has_open_file(path))
		return;
	ret = store__open(&store, path, &limits, &err);
	if (!ret) {
		ret = store__retain(store, &err);
		store__usage(store, &usage);
		sweep->result->recovered += usage.recovered;
		sweep->result->left_open += usage.left_open;
	}
	/* Busy: a writer has come since the plan was made, and does all this itself. */
	if (ret && ret != -EBUSY) {
		sweep->ret = ret;
		*sweep->err = err;
	}
}

static void tend_directories(struct sweep *sweep)
{
	autoclosedir DIR *dir = opendir(sweep->plan->state_dir);
	const struct dirent *entry;

	if (!dir)
		sweep->ret =
			error__errno(sweep->err, errno, "cannot list '%s'", sweep->plan->state_dir);
	while (dir && (entry = readdir(dir)))
		if (entry->d_name[0] != '.')
			tend_directory(sweep, entry->d_name);
}

static void count_if_missed(const struct sweep *sweep, const struct eviction_candidate *victim)
{
	struct history_progress progress;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", sweep->plan->state_dir, victim->session);
	progress = history_progress__read(AT_FDCWD, path);
	if (sweep->plan->sessions[victim->session_index].retention.summarized &&
	    !history_progress__has(&progress, &victim->file.name))
		history_progress__count_missed(AT_FDCWD, path);
}

static bool delete_file(struct sweep *sweep, const struct eviction_candidate *victim)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s/%s", sweep->plan->state_dir, victim->session,
		 NAME_TEXT(&victim->file.name));
	if (!unlink(path)) {
		count_if_missed(sweep, victim);
		sweep->ret =
			upload_state__count_unsent(sweep->plan->state_dir, victim->unsent, sweep->err) ?:
				sweep->ret;
	} else if (errno != ENOENT) {
		sweep->ret = error__errno(sweep->err, errno, "cannot delete '%s'", path);
		return false;
	}
	sweep->result->bytes -= victim->file.size;
	return true;
}

static bool hold_for_summary(struct sweep *sweep, const struct eviction_candidate *each)
{
	autoclose int dir = -1;
	struct history_progress progress;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", sweep->plan->state_dir, each->session);
	dir = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	progress = history_progress__read(dir, ".");
	if (history_progress__has(&progress, &each->file.name) ||
	    !history_files__hold(dir, &each->file, LEAST_WAITING_ROOM))
		return false;
	sweep->ret = upload_state__count_unsent(sweep->plan->state_dir, each->unsent, sweep->err) ?:
			     sweep->ret;
	sweep->result->bytes -= each->file.size;
	return true;
}

/* Deletes a dormant session's file if it is too old, or else notes when it will be. */
static bool expire(struct sweep *sweep, const struct eviction_candidate *each, uint64_t age)
{
	const struct sweep_session *session = &sweep->plan->sessions[each->session_index];
	uint64_t limit = session->retention.keep_age, *next = &sweep->result->next_expiry;

	if (!session->dormant || !limit)
		return false;
	if (age >= limit)
		return (session->retention.summarized && hold_for_summary(sweep, each)) ||
		       delete_file(sweep, each);
	*next = *next ? MIN(*next, limit - age) : limit - age;
	return false;
}

static void gather(struct sweep *sweep, size_t index)
{
	const struct sweep_session *session = &sweep->plan->sessions[index];
	struct eviction *eviction = &sweep->eviction;
	autofree struct stored_file *files = NULL;
	autosent struct sent sent = { 0 };
	size_t count = 0, nr_sealed = 0;
	int64_t sealed = 0;
	char path[PATH_MAX];
	struct ages ages;

	snprintf(path, sizeof(path), "%s/%s", sweep->plan->state_dir, session->name);
	ages__load(&ages, AT_FDCWD, path);
	names__list(AT_FDCWD, path, &files, &count);
	if (sweep->destination)
		sent__load(&sent, sweep->plan->state_dir, session->name, sweep->destination);
	for (size_t i = 0; i < count; i++) {
		sweep->result->bytes += files[i].size;
		if (!files[i].name.open)
			files[nr_sealed++] = files[i];
	}
	ages__look(&ages, files, nr_sealed);
	for (size_t i = 0; i < nr_sealed; i++) {
		uint64_t age = ages__of(&ages, &files[i]);
		int64_t stamp = ages.now - (int64_t)MIN(age, INT64_MAX);
		struct eviction_candidate each = {
			.session = session->name,
			.session_index = index,
			.file = files[i],
			.sealed = sealed = i ? MAX(sealed, stamp) : stamp,
			.unsent = sweep->destination && !sent__has(&sent, &files[i]),
		};

		/* Someone may just have been told the path of a live session's newest file. */
		if (expire(sweep, &each, age) || (session->live && i == nr_sealed - 1))
			continue;
		if (!ARRAY_APPEND(eviction->candidates, eviction->nr_candidates)) {
			sweep->ret = error__oom(sweep->err);
			return;
		}
		eviction->candidates[eviction->nr_candidates - 1] = each;
	}
}

/* At depth 0 only hidden names count: the others there are recordings, or are not ours. */
/* NOLINTNEXTLINE(misc-no-recursion): DEPTH_MAX bounds it. */
static uint64_t hidden_size(int parent, const char *path, int depth)
{
	int fd = openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	autoclosedir DIR *dir = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *entry;
	uint64_t size = 0;
	struct stat st;

	if (!dir) {
		close_fd(&fd);
		return 0;
	}
	while ((entry = readdir(dir))) {
		if ((!depth && entry->d_name[0] != '.') || !strcmp(entry->d_name, ".") ||
		    !strcmp(entry->d_name, "..") ||
		    fstatat(fd, entry->d_name, &st, depth ? AT_SYMLINK_NOFOLLOW : 0))
			continue;
		if (S_ISREG(st.st_mode))
			size += st.st_size;
		else if (S_ISDIR(st.st_mode) && depth < DEPTH_MAX)
			size += hidden_size(fd, entry->d_name, depth + 1);
	}
	return size;
}

/* Drops the saved binaries that no file needs, and measures all that we keep beside the files. */
static uint64_t tend_the_rest(const struct sweep *sweep)
{
	const struct sweep_plan *plan = sweep->plan;
	char path[PATH_MAX];
	uint64_t size, history;

	binaries__collect(plan->debug_dir, sweep->eviction.grace);
	size = hidden_size(AT_FDCWD, plan->state_dir, 0);
	for (size_t i = 0; i < plan->nr_sessions; i++) {
		snprintf(path, sizeof(path), "%s/%s", plan->state_dir, plan->sessions[i].name);
		size += hidden_size(AT_FDCWD, path, 0);
		snprintf(strchr(path, '\0'), sizeof(path) - strlen(path), "/" HISTORY_DIR);
		history = hidden_size(AT_FDCWD, path, 1);
		size -= MIN(size, MIN(history, HISTORY_ALLOWANCE));
	}
	return size;
}

/* A writer that is killed leaves its draft behind. */
static void remove_drafts(const struct sweep *sweep)
{
	autoinventory struct inventory inventory = { 0 };

	if (!inventory__take(&inventory, sweep->plan->debug_dir, sweep->eviction.grace))
		for_each_entry(entry, &inventory) inventory__remove_drafts(&inventory, entry);
}

static void apply_total(struct sweep *sweep)
{
	struct eviction *eviction = &sweep->eviction;

	eviction->bytes = sweep->result->bytes;
	if (!eviction->total_size || eviction->bytes <= eviction->total_size ||
	    !eviction->candidates)
		return;
	if (eviction__choose(eviction))
		sweep->ret = error__oom(sweep->err);
	for (size_t i = 0; i < eviction->nr_candidates; i++)
		if (eviction->candidates[i].chosen)
			sweep->result->evicted += delete_file(sweep, &eviction->candidates[i]);
}

int sweep__run(const struct sweep_plan *plan, struct sweep_result *result, struct error *err)
{
	struct sweep sweep = { .plan = plan,
			       .result = result,
			       .err = err,
			       .eviction = { .debug_dir = plan->debug_dir,
					     .total_size = plan->total_size,
					     .nr_sessions = plan->nr_sessions } };
	uint64_t rest;

	*result = (struct sweep_result){ 0 };
	tend_directories(&sweep);
	sweep.destination = upload_state__read(plan->state_dir).destination;
	for (size_t i = 0; i < plan->nr_sessions; i++) {
		if (plan->sessions[i].live)
			sweep.eviction.grace = BINARIES_GRACE;
		gather(&sweep, i);
	}
	remove_drafts(&sweep);
	rest = tend_the_rest(&sweep);
	result->bytes += rest;
	apply_total(&sweep);
	if (result->evicted)
		result->bytes += tend_the_rest(&sweep) - rest;
	free(sweep.eviction.candidates);
	return sweep.ret;
}
