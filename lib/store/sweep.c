// SPDX-License-Identifier: GPL-2.0-only
#include "store/sweep.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/io.h"
#include "code/binaries/layout.h"
#include "store/ages.h"
#include "store/eviction.h"
#include "store/needs.h"

enum {
	DEPTH_MAX = 128
};

struct sweep {
	const struct sweep_plan *plan;
	struct sweep_result *result;
	struct error *err; /* the last failure; until then its code is 0 */
	struct eviction_candidate *candidates;
	size_t nr_candidates;
};

static const struct sweep_session *find_session(const struct sweep_plan *plan, const char *name)
{
	for (size_t i = 0; i < plan->nr_sessions; i++)
		if (!strcmp(plan->sessions[i].name, name))
			return &plan->sessions[i];
	return NULL;
}

static void tend_directory(struct sweep *sweep, const char *name)
{
	const struct sweep_session *session = find_session(sweep->plan, name);
	struct retention limits = session ? session->retention : (struct retention){ 0 };
	CLEANUP(store__close) struct store *store = NULL;
	struct store_usage usage;
	const char *path = PATH_IN(sweep->plan->state_dir, name);
	autofree struct stored_file *open = NULL;
	size_t nr_open = 0;
	struct error err;
	int ret;

	if (!session)
		session_dir__list(AT_FDCWD, path, FILES_OPEN, &open, &nr_open);
	if (session ? session->live : !nr_open)
		return;
	ret = store__open(&store, path, &limits, &err);
	if (!ret) {
		ret = store__retain(store, &err);
		store__usage(store, &usage);
		sweep->result->recovered += usage.recovered;
		sweep->result->left_open += usage.left_open;
	}
	/* Busy: a writer has come since the plan was made, and does all this itself. */
	if (ret && ret != -EBUSY)
		*sweep->err = err;
}

static void tend_directories(struct sweep *sweep)
{
	autoclosedir DIR *dir = opendir(sweep->plan->state_dir);
	const struct dirent *entry;

	if (!dir)
		error__errno(sweep->err, errno, "cannot list '%s'", sweep->plan->state_dir);
	while (dir && (entry = readdir(dir)))
		if (entry->d_name[0] != '.')
			tend_directory(sweep, entry->d_name);
}

/* The summarizer may have gone on since the file was listed. */
static bool retire(struct sweep *sweep, const struct eviction_candidate *victim, uint64_t room)
{
	const char *path = PATH_IN(sweep->plan->state_dir, victim->session->name);
	autosessiondir struct session_dir dir = { 0 };

	session_dir__load(&dir, AT_FDCWD, path, victim->session->retention.summarized);
	if (!session_dir__retire(&dir, &victim->file, victim->unsent, room, sweep->err))
		return false;
	sweep->result->bytes -= victim->file.size;
	return true;
}

/* Deletes a dormant session's file if it is too old, or else notes when it will be. */
static bool expire(struct sweep *sweep, const struct eviction_candidate *each, uint64_t age)
{
	const struct sweep_session *session = each->session;
	uint64_t limit = session->retention.keep_age, *next = &sweep->result->next_expiry;

	if (!session->dormant || !limit)
		return false;
	if (age >= limit)
		return retire(sweep, each, LEAST_WAITING_ROOM);
	*next = *next ? MIN(*next, limit - age) : limit - age;
	return false;
}

static void gather(struct sweep *sweep, const struct sweep_session *session)
{
	autofree struct stored_file *files = NULL;
	const char *path = PATH_IN(sweep->plan->state_dir, session->name);
	autosessiondir struct session_dir dir = { 0 };
	size_t count, nr_sealed = 0;
	int64_t sealed = 0;
	struct ages ages;

	ages__load(&ages, AT_FDCWD, path);
	session_dir__list(AT_FDCWD, path, FILES_SEALED | FILES_OPEN, &files, &count);
	session_dir__load(&dir, AT_FDCWD, path, session->retention.summarized);
	session_dir__load_sent(&dir, upload_state__read(dir.state_dir).destination);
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
			.session = session,
			.file = files[i],
			.sealed = sealed = i ? MAX(sealed, stamp) : stamp,
			.unsent = session_dir__is_unsent(&dir, &files[i]),
		};

		/* Someone may just have been told the path of a live session's newest file. */
		if (expire(sweep, &each, age) || (session->live && i == nr_sealed - 1))
			continue;
		if (!ARRAY_APPEND(sweep->candidates, sweep->nr_candidates)) {
			error__oom(sweep->err);
			return;
		}
		sweep->candidates[sweep->nr_candidates - 1] = each;
	}
}

/* At depth 0 only hidden names count: the others there are recordings, or are not ours. */
/* NOLINTNEXTLINE(misc-no-recursion): DEPTH_MAX bounds it. */
static uint64_t hidden_size(int parent, const char *path, int depth)
{
	autoclosedir DIR *dir = io__open_directory(parent, path, 0);
	const struct dirent *entry;
	uint64_t size = 0;
	struct stat st;

	while (dir && (entry = readdir(dir))) {
		if ((!depth && entry->d_name[0] != '.') || !strcmp(entry->d_name, ".") ||
		    !strcmp(entry->d_name, "..") ||
		    fstatat(dirfd(dir), entry->d_name, &st, depth ? AT_SYMLINK_NOFOLLOW : 0))
			continue;
		if (S_ISREG(st.st_mode))
			size += st.st_size;
		else if (S_ISDIR(st.st_mode) && depth < DEPTH_MAX)
			size += hidden_size(dirfd(dir), entry->d_name, depth + 1);
	}
	return size;
}

/* Drops the saved binaries that no file needs, and measures all that we keep beside the files. */
static uint64_t tend_the_rest(const struct sweep_plan *plan)
{
	uint64_t size;

	binaries__collect(plan->debug_dir);
	size = hidden_size(AT_FDCWD, plan->state_dir, 0);
	for (size_t i = 0; i < plan->nr_sessions; i++) {
		const char *path = PATH_IN(plan->state_dir, plan->sessions[i].name);
		uint64_t history = hidden_size(AT_FDCWD, PATH_IN(path, HISTORY_DIR), 1);

		size += hidden_size(AT_FDCWD, path, 0);
		size -= MIN(size, MIN(history, HISTORY_ALLOWANCE));
	}
	return size;
}

/* A writer that is killed leaves its draft behind. */
static void remove_drafts(const struct sweep *sweep)
{
	autoinventory struct inventory inventory = { 0 };

	if (!inventory__take(&inventory, sweep->plan->debug_dir))
		for_each_entry(entry, &inventory)
			inventory__remove(&inventory, entry, BINARY_DRAFT_PREFIX);
}

static void apply_total(struct sweep *sweep)
{
	uint64_t total = sweep->plan->total_size, bytes = sweep->result->bytes;

	if (!total || bytes <= total || !sweep->candidates)
		return;
	if (eviction__choose(sweep->plan, bytes, sweep->candidates, sweep->nr_candidates))
		error__oom(sweep->err);
	for (size_t i = 0; i < sweep->nr_candidates; i++)
		if (sweep->candidates[i].chosen)
			sweep->result->evicted += retire(sweep, &sweep->candidates[i], 0);
}

int sweep__run(const struct sweep_plan *plan, struct sweep_result *result, struct error *err)
{
	struct sweep sweep = { .plan = plan, .result = result, .err = err };
	uint64_t rest;

	*result = (struct sweep_result){ 0 };
	err->code = 0;
	tend_directories(&sweep);
	for (size_t i = 0; i < plan->nr_sessions; i++)
		gather(&sweep, &plan->sessions[i]);
	remove_drafts(&sweep);
	rest = tend_the_rest(plan);
	result->bytes += rest;
	apply_total(&sweep);
	if (result->evicted)
		result->bytes += tend_the_rest(plan) - rest;
	free(sweep.candidates);
	return -err->code;
}
