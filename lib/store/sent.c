// SPDX-License-Identifier: GPL-2.0-only
#include "store/sent.h"

#include <limits.h>
#include <string.h>

#include "base/buf.h"
#include "base/cleanup.h"
#include "base/io.h"

#define LEDGER_MAGIC UINT64_C(0x31746e6573647270)
#define LEDGER_MAX (16 << 20)

/* On the disk the runs follow this, all in the host's byte order. */
struct ledger_head {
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
	const struct ledger_head head = { LEDGER_MAGIC, destination };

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

static char *ledger_path(char path[PATH_MAX], const char *state_dir, const char *session)
{
	snprintf(path, PATH_MAX, "%s/" SENT_DIR "/%s", state_dir, session);
	return path;
}

void sent__load(struct sent *sent, const char *state_dir, const char *session, uint64_t destination)
{
	autobuf struct buf data = { 0 };
	char path[PATH_MAX];

	if (io__read_plain_file(ledger_path(path, state_dir, session), LEDGER_MAX, &data))
		data.size = 0;
	sent__decode(sent, data.data, data.size, destination);
}

int sent__save(const struct sent *sent, const char *state_dir, const char *session,
	       uint64_t destination)
{
	const struct ledger_head head = { LEDGER_MAGIC, destination };
	autobuf struct buf data = { 0 };
	char path[PATH_MAX];

	ledger_path(path, state_dir, session);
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
