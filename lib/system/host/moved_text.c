// SPDX-License-Identifier: GPL-2.0-only
#include "system/host/moved_text.h"

#include <string.h>
#include <sys/uio.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "system/host/mapped_file.h"
#include "system/host/proc.h"

#define NR_PROBES 16
#define PROBE_SIZE 1024
/* The segments of one file lie no further apart than their alignment. */
#define MAX_GAP (2 << 20)

struct neighbour {
	struct mapping mapping;
	char path[PATH_MAX];
};

struct search {
	pid_t tid;
	const struct mapping *text;
	struct neighbour below, above;
};

static void keep(struct neighbour *neighbour, const struct mapping *mapping)
{
	snprintf(neighbour->path, PATH_MAX, "%s", mapping->path);
	neighbour->mapping = *mapping;
	neighbour->mapping.path = neighbour->path;
}

static int find_neighbours(void *context, const struct mapping *mapping)
{
	struct search *search = context;

	if (!mapping->identity.inode || !strcmp(mapping->path, search->text->path))
		return 0;
	if (mapping->end <= search->text->start)
		keep(&search->below, mapping);
	if (mapping->start < search->text->end)
		return 0;
	if (mapping->start - search->text->end <= MAX_GAP)
		keep(&search->above, mapping);
	return -EALREADY;
}

static bool is_blank(const char *bytes, size_t size)
{
	return !memcmp(bytes, bytes + 1, size - 1);
}

/* Padding proves nothing, and a loader need not copy it. A debugger changes a byte or two. */
static bool holds_file(const struct search *search, int fd, uint64_t offset)
{
	uint64_t size = search->text->end - search->text->start,
		 step = MAX(size / NR_PROBES, PROBE_SIZE);
	size_t nr_equal = 0, nr_other = 0;

	for (uint64_t at = 0; at + PROBE_SIZE <= size; at += step) {
		char memory[PROBE_SIZE], file[PROBE_SIZE];
		struct iovec here = { memory, PROBE_SIZE },
			     there = { (void *)(uintptr_t)(search->text->start + at), PROBE_SIZE };

		if (process_vm_readv(search->tid, &here, 1, &there, 1, 0) != PROBE_SIZE)
			return false;
		if (is_blank(memory, PROBE_SIZE))
			continue;
		if (!io__pread(fd, file, PROBE_SIZE, (off_t)(offset + at)) &&
		    !memcmp(memory, file, PROBE_SIZE))
			nr_equal++;
		else
			nr_other++;
	}
	return nr_equal > nr_other * (NR_PROBES / 2);
}

/* A segment may lie a page further on in memory than in the file, for each one before it. */
static bool is_part_of(const struct search *search, const struct mapping *file, uint64_t *offset)
{
	uint64_t page = sysconf(_SC_PAGESIZE),
		 in_line = file->offset + search->text->start - file->start;
	uint64_t skew = file->start < search->text->start ? -page : page;
	uint64_t offsets[] = { in_line, in_line + skew, 0 };
	autoclose int fd = file->path ? mapped_file__open(search->tid, file, NULL, NULL) : -1;

	for (size_t i = 0; fd >= 0 && i < ARRAY_SIZE(offsets); i++) {
		*offset = offsets[i];
		if (*offset < INT64_MAX / 2 && holds_file(search, fd, *offset))
			return true;
	}
	return false;
}

bool moved_text__find(pid_t tid, struct mapping *mapping, char path[PATH_MAX])
{
	struct search search = { .tid = tid, .text = mapping };
	const struct mapping *file = &search.below.mapping;
	uint64_t offset;

	proc__mappings("", tid, true, find_neighbours, &search);
	if (!is_part_of(&search, file, &offset) &&
	    !is_part_of(&search, file = &search.above.mapping, &offset))
		return false;
	mapping->offset = offset;
	mapping->identity = file->identity;
	mapping->path = memcpy(path, file->path, strlen(file->path) + 1);
	return true;
}
