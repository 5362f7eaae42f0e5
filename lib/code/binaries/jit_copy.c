// SPDX-License-Identifier: GPL-2.0-only
#include "code/binaries/jit_copy.h"

#include <fcntl.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/io.h"

#define PROBE_SIZE 4096
/* The wait between two whole readings of a map, by its size: about a thousandth of a CPU. */
#define PROOF_PAUSE_PER_BYTE 500

void jit_copy__release(struct jit_copy *copy)
{
	close_fd(&copy->place.directory);
	close_fd(&copy->dump);
	buf__release(&copy->lineage);
	buf__release(&copy->progress.times.unwritten);
}

struct build_id jit_copy__id(pid_t pid, const struct task_stat *run, enum jit_maker maker)
{
	char boot[40] = { 0 };

	io__read_line(boot, sizeof(boot), "/proc/sys/kernel/random/boot_id");
	return made_id__of_jit(
		XXH64(run->layout, sizeof(run->layout), XXH64(boot, strlen(boot), 0)),
		run->start_ticks << 24 ^ (uint64_t)pid, maker);
}

int jit_copy__is_of(pid_t pid, const struct build_id *id)
{
	struct task_stat run;
	struct build_id now;

	if (!task_stat__of_program(pid, &run))
		return -1;
	now = jit_copy__id(pid, &run, made_id__jit_maker(id));
	return build_id__equal(&now, id);
}

static bool is_unchanged(const struct stat *a, const struct stat *b)
{
	return a->st_ino == b->st_ino && a->st_size == b->st_size &&
	       clock__nanoseconds(a->st_ctim) == clock__nanoseconds(b->st_ctim);
}

static bool may_read_whole(const struct jit_progress *progress, bool last)
{
	return last || clock__now(CLOCK_MONOTONIC) >= progress->proof_due;
}

/* Many JITs write no map, and one that is being rewritten is empty for a moment. */
static int open_map(struct jit_copy *copy, struct stat *status)
{
	autoclose int fd = copy->dump >= 0 ? fcntl(copy->dump, F_DUPFD_CLOEXEC, 0) :
					     jit_map_place__open(&copy->place);

	if (fd >= 0 && (fstat(fd, status) || !status->st_size))
		close_fd(&fd);
	if (copy->dump < 0 && jit_times__look(&copy->progress.times, fd, status))
		return -1;
	return fd < 0 ? -1 : TAKE_FD(fd);
}

void jit_copy__look(struct jit_copy *copy)
{
	struct stat status;
	int fd = open_map(copy, &status);

	close_fd(&fd);
}

bool jit_copy__is_due(struct jit_copy *copy, const struct binary_key *key, bool last)
{
	const struct jit_progress *progress = &copy->progress;
	struct stat status;
	autoclose int fd = open_map(copy, &status);
	char path[PATH_MAX];

	if (fd < 0)
		return copy->lineage.size;
	if (copy->wanted)
		return true;
	/* If it has gone, no recording needs it; the next sample in its code brings it back. */
	if (!progress->failing && access(binaries__path(key, path), F_OK))
		return !progress->counted;
	if (progress->failing)
		return may_read_whole(progress, last);
	return last || !is_unchanged(&status, &progress->seen) || !binaries__known_sound(key) ||
	       (progress->unproven && may_read_whole(progress, last));
}

/* One update: the map, and the saved copy if there is a sound one. */
struct update {
	struct jit_progress *progress;
	const struct binary_key *key;
	struct room *room;
	char path[PATH_MAX];
	int map, saved;
	struct stat status; /* of the map */
	struct binary_sum sum;
	uint64_t journal_growth;
};

static bool probe_matches(const struct update *update, uint64_t offset)
{
	size_t size = MIN(PROBE_SIZE, update->sum.size - offset);
	char ours[PROBE_SIZE], theirs[PROBE_SIZE];

	return !io__pread(update->saved, ours, size, (off_t)offset) &&
	       !io__pread(update->map, theirs, size, (off_t)offset) && !memcmp(ours, theirs, size);
}

static void note_whole_reading(const struct update *update)
{
	update->progress->unproven = false;
	update->progress->proof_due =
		clock__now(CLOCK_MONOTONIC) +
		MIN((uint64_t)update->status.st_size, BINARY_MAX_SIZE) * PROOF_PAUSE_PER_BYTE;
}

/* True if the map begins with the saved copy. The digest is then that of the copy. */
static bool has_only_grown(const struct update *update, bool last)
{
	struct jit_progress *progress = update->progress;
	uint64_t size = update->sum.size;

	if (update->saved < 0 || (uint64_t)update->status.st_size < size ||
	    !probe_matches(update, 0) || !probe_matches(update, size - MIN(size, PROBE_SIZE)))
		return false;
	if (binary_sum__equal(digest__sum(&progress->digest), update->sum)) {
		progress->unproven |= !is_unchanged(&update->status, &progress->seen);
		if (!last && !(progress->unproven && may_read_whole(progress, last)))
			return true;
	}
	note_whole_reading(update);
	return !digest__begin(&progress->digest, update->map, size) &&
	       binary_sum__equal(digest__sum(&progress->digest), update->sum);
}

/* How much of the map may be saved: all, or the whole lines within the limit. */
static uint64_t allowed_size(const struct update *update)
{
	uint64_t most = room__jit_list_max(update->room);
	size_t size = MIN(most, PROBE_SIZE);
	char tail[PROBE_SIZE];
	const char *end;

	if ((uint64_t)update->status.st_size <= most)
		return update->status.st_size;
	if (update->key->kind == BINARY_JITDUMP)
		return most;
	if (io__pread(update->map, tail, size, (off_t)(most - size)))
		return 0;
	end = memrchr(tail, '\n', size);
	return end ? most - size + (end + 1 - tail) : 0;
}

/* The checksum follows the bytes, and readers take no more than it covers. */
static int append(struct update *update, uint64_t end)
{
	struct digest digest = update->progress->digest;
	uint64_t start = update->sum.size;
	int ret = room__claim(update->room, end - start, end - start);

	if (ret)
		return ret;
	ret = binaries__copy(update->saved, update->map, start, end);
	if (!ret && (ftruncate(update->saved, (off_t)end) || fdatasync(update->saved)))
		ret = -errno;
	ret = ret ?: digest__read(&digest, update->saved, end);
	ret = ret ?: binary_sum__write(update->path, digest__sum(&digest), false);
	if (ret)
		return ftruncate(update->saved, (off_t)start) ? -errno : ret;
	update->progress->digest = digest;
	update->progress->unproven = true;
	update->sum = digest__sum(&digest);
	return 0;
}

static int replace(struct update *update, uint64_t end)
{
	autodraft struct binary_draft draft = { .fd = -1 };
	int ret = room__claim(update->room, end, end - MIN(end, update->sum.size));

	note_whole_reading(update);
	ret = ret ?: binaries__begin(update->key, &draft);
	ret = ret ?: binaries__copy(draft.fd, update->map, 0, end);
	if (!ret && update->saved >= 0 && update->key->kind == BINARY_JIT)
		update->journal_growth =
			jit_times__retire(&update->progress->times, update->key, update->room,
					  update->saved, update->sum.size);
	ret = ret ?: binaries__commit(update->key, &draft);
	if (ret)
		return ret;
	update->progress->digest = draft.digest;
	update->sum = digest__sum(&draft.digest);
	return 0;
}

/* So that a reader can say why some code has no name. */
static void mark(struct update *update, bool partial)
{
	struct stat status;

	if (!update->sum.size)
		return;
	if (TAKE(update->sum.partial, partial) != partial)
		binary_sum__write(update->path, update->sum, false);
	if (!stat(update->path, &status))
		binary_sum__note_sound(update->path, &status);
}

static int follow(struct jit_copy *copy, struct update *update, bool last)
{
	bool grown = has_only_grown(update, last);
	uint64_t end = allowed_size(update);
	int ret = 0;

	copy->superseded = !grown && !jit_copy__is_of(copy->pid, &update->key->id);
	if (copy->superseded)
		return 0;
	if (grown && end > update->sum.size)
		ret = append(update, end);
	else if (!grown && end)
		ret = replace(update, end);
	if (!ret && update->sum.size < (uint64_t)update->status.st_size)
		ret = -EDQUOT;
	mark(update, ret);
	/* The lengths that were seen must be those of the list that is saved. */
	if (!grown && ret && update->saved >= 0)
		copy->progress.times.unwritten.size = 0;
	else if (last || copy->wanted)
		jit_times__end(&copy->progress.times);
	return ret;
}

static uint64_t write_journal(struct jit_copy *copy, const struct binary_key *key,
			      struct room *room)
{
	struct jit_times *times = &copy->progress.times;

	buf__add(&times->unwritten, copy->lineage.data, copy->lineage.size);
	buf__release(&copy->lineage);
	return copy->superseded ? 0 : jit_times__write(times, key, room);
}

struct save_outcome jit_copy__update(struct jit_copy *copy, const struct binary_key *key,
				     struct room *room, bool last)
{
	struct jit_progress *progress = &copy->progress;
	struct update update = { .progress = progress, .key = key, .room = room, .saved = -1 };
	autoclose int lock = binaries__lock(key), map = open_map(copy, &update.status), saved = -1;
	int ret = MIN(lock, 0), found = ret ?: binaries__check(key);
	struct save_outcome outcome = { .was_damaged = found == -EBADMSG };
	uint64_t before;

	if (map < 0)
		return (struct save_outcome){ .growth = write_journal(copy, key, room) };
	binaries__path(key, update.path);
	if (!found && !binary_sum__read(update.path, &update.sum))
		saved = open(update.path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
	/* After a crash in the middle of a replacement, the checksum is ahead of the file. */
	if (saved >= 0 && lseek(saved, 0, SEEK_END) < (off_t)update.sum.size)
		close_fd(&saved);
	update.map = map;
	update.saved = saved;
	before = update.sum.size;
	ret = ret ?: follow(copy, &update, last);

	copy->wanted = false;
	progress->seen = update.status;
	outcome.growth = update.sum.size - MIN(before, update.sum.size);
	outcome.growth += update.journal_growth + write_journal(copy, key, room);
	outcome.saved = update.sum.size && (!TAKE(progress->counted, true) || outcome.was_damaged);
	outcome.error = TAKE(progress->failing, ret != 0) ? 0 : ret;
	return outcome;
}
