// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/query/copies.h"

#include <fcntl.h>

#include "base/compare.h"
#include "base/io.h"

#define BLOCK 32768

/* What a copy has in common with its original. It has no padding. */
struct likeness {
	uint64_t by_content;
	uint64_t wall_offset, begun;
	uint64_t size, first, last; /* only if by_content */
};

struct compared_file {
	struct likeness likeness;
	struct candidate *candidate;
	size_t folder_size;
};

/*
 * A session's file is told by the two clocks that it read at its start, to the nanosecond. That
 * also holds for a copy that was taken while it was open, was cut short or has been repaired.
 */
static struct likeness likeness_of(const struct candidate *candidate)
{
	const struct chosen_file *file = &candidate->file;

	if (file->recorded && file->has_clock)
		return (struct likeness){ .wall_offset = file->wall_offset,
					  .begun = candidate->begun };
	return (struct likeness){ true,	      file->wall_offset, candidate->begun,
				  file->size, candidate->first,	 candidate->last };
}

static int larger_first(uint64_t a, uint64_t b)
{
	return COMPARE(b, a);
}

/* The most complete comes first; then the one among the most files of its session. */
static int compare(const void *left, const void *right)
{
	const struct compared_file *x = left, *y = right;
	const struct candidate *a = x->candidate, *b = y->candidate;
	int order = memcmp(&x->likeness, &y->likeness, sizeof(x->likeness));

	order = order ?: larger_first(!a->damaged, !b->damaged);
	order = order ?: larger_first(!!a->ended, !!b->ended);
	order = order ?: larger_first(a->timed, b->timed);
	order = order ?: larger_first(a->last, b->last);
	order = order ?: larger_first(a->timed && a->found->named, b->timed && b->found->named);
	order = order ?: larger_first(a->file.size, b->file.size);
	order = order ?: larger_first(x->folder_size, y->folder_size);
	return order ?: COMPARE(a, b);
}

static bool same_bytes(const struct chosen_file *a, const struct chosen_file *b)
{
	autoclose int own_a = a->fd < 0 ? open(a->path, O_RDONLY | O_CLOEXEC) : -1;
	autoclose int own_b = b->fd < 0 ? open(b->path, O_RDONLY | O_CLOEXEC) : -1;
	char block_a[BLOCK], block_b[BLOCK];

	for (uint64_t at = 0; at < a->size; at += BLOCK) {
		size_t size = MIN(a->size - at, BLOCK);

		if (io__pread(MAX(a->fd, own_a), block_a, size, at) ||
		    io__pread(MAX(b->fd, own_b), block_b, size, at) ||
		    memcmp(block_a, block_b, size) != 0)
			return false;
	}
	return a->size;
}

static size_t list_files(struct candidate *candidates, size_t count, struct compared_file *files)
{
	size_t nr_files = 0;

	for (size_t i = 0, run; i < count; i += run) {
		for (run = 1; i + run < count; run++)
			if (candidates[i + run].found->folder != candidates[i].found->folder)
				break;
		for (struct candidate *each = &candidates[i]; each < &candidates[i + run]; each++)
			if (each->readable && !each->other_host)
				files[nr_files++] =
					(struct compared_file){ likeness_of(each), each, run };
	}
	return nr_files;
}

/* Looks among the files from first on, which are all alike, and before this one. */
static const struct candidate *find_original(const struct compared_file *first,
					     const struct compared_file *this)
{
	for (const struct compared_file *other = first; other < this; other++)
		if (!other->candidate->copy &&
		    (!this->likeness.by_content ||
		     same_bytes(&other->candidate->file, &this->candidate->file)))
			return other->candidate;
	return NULL;
}

int copies__mark(struct candidate *candidates, size_t count, const struct observer *observer)
{
	autofree struct compared_file *files = calloc(count + 1, sizeof(*files));
	size_t nr_files, nr_copies = 0;

	if (!files)
		return -ENOMEM;
	nr_files = list_files(candidates, count, files);
	qsort(files, nr_files, sizeof(*files), compare);
	for (size_t i = 1, first = 0; i < nr_files; i++) {
		const struct candidate *original;

		if (memcmp(&files[first].likeness, &files[i].likeness, sizeof(struct likeness)) !=
		    0)
			first = i;
		original = find_original(&files[first], &files[i]);
		files[i].candidate->copy = original;
		if (original && !nr_copies++)
			observer__notice(observer, "left out: %s is a copy of %s",
					 files[i].candidate->file.path, original->file.path);
	}
	if (nr_copies > 1)
		observer__notice(observer, "more copies left out: %zu", nr_copies - 1);
	return 0;
}
