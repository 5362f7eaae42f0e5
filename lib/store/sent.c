// SPDX-License-Identifier: GPL-2.0-only
#include "store/sent.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#include "base/buf.h"
#include "base/cleanup.h"
#include "base/io.h"

#define SENT_LIST_MAGIC UINT64_C(0x31746e6573647270)
#define SENT_LIST_MAX (16 << 20)

/* On the disk the runs follow this, all in the host's byte order. */
struct sent_head {
	uint64_t magic, destination;
};

static struct file_name first_of(const struct sent_run *run)
{
	return (struct file_name){ run->first_start, run->first_sequence, false };
}

static struct file_name last_of(const struct sent_run *run)
{
	return (struct file_name){ run->last_start, run->last_sequence, false };
}

static bool precedes(struct file_name a, struct file_name b)
{
	return a.start != b.start ? a.start < b.start : a.sequence < b.sequence;
}

/* The number of runs that end before the name. */
static size_t place_of(const struct sent *sent, const struct file_name *name)
{
	size_t low = 0, high = sent->nr_runs;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (precedes(last_of(&sent->runs[middle]), *name))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct sent_run *run_of(const struct sent *sent, const struct file_name *name)
{
	size_t at = place_of(sent, name);

	if (at == sent->nr_runs || precedes(*name, first_of(&sent->runs[at])))
		return NULL;
	return &sent->runs[at];
}

void sent__release(struct sent *sent)
{
	free(TAKE_PTR(sent->runs));
	sent->nr_runs = 0;
}

void sent__decode(struct sent *sent, const void *data, size_t size, uint64_t destination)
{
	const struct sent_head head = { SENT_LIST_MAGIC, destination };

	sent__release(sent);
	if (size < sizeof(head) || memcmp(data, &head, sizeof(head)) != 0)
		return;
	for (size_t at = sizeof(head); at + sizeof(struct sent_run) <= size;
	     at += sizeof(struct sent_run)) {
		struct sent_run *run = ARRAY_APPEND(sent->runs, sent->nr_runs);

		if (run)
			memcpy(run, (const char *)data + at, sizeof(*run));
		if (!run || precedes(last_of(run), first_of(run)) ||
		    (sent->nr_runs > 1 && !precedes(last_of(run - 1), first_of(run)))) {
			sent__release(sent);
			return;
		}
	}
}

void sent__load(struct sent *sent, const char *state_dir, const char *session, uint64_t destination)
{
	autobuf struct buf data = { 0 };

	if (io__read_plain_file(SENT_LIST_PATH(state_dir, session), SENT_LIST_MAX, &data))
		data.size = 0;
	sent__decode(sent, data.data, data.size, destination);
}

int sent__save(const struct sent *sent, const char *state_dir, const char *session,
	       uint64_t destination)
{
	const struct sent_head head = { SENT_LIST_MAGIC, destination };
	autobuf struct buf data = { 0 };
	const char *path = SENT_LIST_PATH(state_dir, session);

	if (!sent->nr_runs)
		return unlink(path) && errno != ENOENT ? -errno : 0;
	buf__add(&data, &head, sizeof(head));
	buf__add(&data, sent->runs, sent->nr_runs * sizeof(*sent->runs));
	return data.failed ? -ENOMEM : io__replace_file(path, data.data, data.size);
}

bool sent__has(const struct sent *sent, const struct stored_file *file)
{
	const struct sent_run *run = run_of(sent, &file->name);

	return run && file->modified <= run->modified;
}

bool sent__ends_a_run(const struct sent *sent, const struct file_name *name)
{
	const struct sent_run *run = run_of(sent, name);

	return run && !precedes(*name, last_of(run));
}

static void join_with_next(struct sent *sent, size_t at, const struct file_name *unsent)
{
	struct sent_run *run = &sent->runs[at], *next = run + 1;

	if (at + 1 >= sent->nr_runs || run->last_sequence + 1 != next->first_sequence)
		return;
	/* A number can be given out twice, once the file that had it is deleted. */
	if (unsent && precedes(last_of(run), *unsent) && precedes(*unsent, first_of(next)))
		return;
	next->first_start = run->first_start;
	next->first_sequence = run->first_sequence;
	next->modified = MAX(run->modified, next->modified);
	memmove(run, next, (--sent->nr_runs - at) * sizeof(*run));
}

int sent__add(struct sent *sent, const struct stored_file *file, const struct file_name *before,
	      const struct file_name *after)
{
	const struct file_name *name = &file->name;
	struct sent_run *run = run_of(sent, name);
	size_t at = place_of(sent, name);

	if (run) {
		run->modified = MAX(run->modified, file->modified);
		return 0;
	}
	if (!ARRAY_APPEND(sent->runs, sent->nr_runs))
		return -ENOMEM;
	run = &sent->runs[at];
	memmove(run + 1, run, (sent->nr_runs - 1 - at) * sizeof(*run));
	*run = (struct sent_run){ name->start, name->start, name->sequence, name->sequence,
				  file->modified };
	join_with_next(sent, at, after);
	if (at)
		join_with_next(sent, at - 1, before);
	return 0;
}

bool sent__prune(struct sent *sent, const struct stored_file *files, size_t count)
{
	size_t kept = 0, file = 0;

	for (size_t i = 0; i < sent->nr_runs; i++) {
		while (file < count && precedes(files[file].name, first_of(&sent->runs[i])))
			file++;
		if (file < count && !precedes(last_of(&sent->runs[i]), files[file].name))
			sent->runs[kept++] = sent->runs[i];
	}
	return TAKE(sent->nr_runs, kept) != kept;
}

static int open_state(const char *state_dir, int flags)
{
	return open(PATH_IN(state_dir, ".upload-books"),
		    flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0640);
}

/* The count is absent from the file until it is first raised. */
static struct upload_state read_state(int fd)
{
	struct upload_state state = { 0 };

	if (fd < 0 || pread(fd, &state, sizeof(state), 0) < 0)
		return (struct upload_state){ 0 };
	return state;
}

struct upload_state upload_state__read(const char *state_dir)
{
	autoclose int fd = open_state(state_dir, O_RDONLY);

	return read_state(fd);
}

int upload_state__set_destination(const char *state_dir, uint64_t destination)
{
	autoclose int fd = -1;

	if (upload_state__read(state_dir).destination == destination)
		return 0;
	fd = open_state(state_dir, O_WRONLY | O_CREAT);
	return fd < 0 ? -errno :
			io__pwrite(fd, &destination, sizeof(destination),
				   offsetof(struct upload_state, destination));
}

void upload_state__count_unsent(const char *state_dir, struct error *err)
{
	autoclose int fd = open_state(state_dir, O_RDWR);
	int ret = fd < 0 || TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) ? -errno : 0;
	uint64_t count = read_state(fd).deleted_unsent + 1;

	if (!ret)
		ret = io__pwrite(fd, &count, sizeof(count),
				 offsetof(struct upload_state, deleted_unsent));
	if (ret)
		error__errno(err, -ret, "cannot count the files that were deleted unsent");
}
