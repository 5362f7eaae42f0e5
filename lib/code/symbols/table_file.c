// SPDX-License-Identifier: GPL-2.0-only
#include "code/symbols/table_file.h"

#include <string.h>
#include <sys/resource.h>
#include <sys/statvfs.h>

#include "base/cleanup.h"
#include "base/io.h"

/* A search wants a few bytes of each block, so small ones keep more of its first steps at hand. */
#define BLOCK_BYTES 512
#define CACHE_BITS 11
#define SHARE_OF_ROOM 4

struct cached_block {
	uint64_t number; /* counted from 1 */
	uint8_t data[BLOCK_BYTES];
};

void table_file__release(struct table_file *file)
{
	if (file->cache)
		close(file->fd);
	free(file->cache);
	*file = (struct table_file){ 0 };
}

static bool make_file(struct table_file *file)
{
	autoclose int fd = io__open_temporary();

	if (fd < 0 || !(file->cache = calloc(1 << CACHE_BITS, sizeof(*file->cache))))
		return false;
	file->fd = TAKE_FD(fd);
	return true;
}

/* A write past the limit of a file's size would end the process. */
static bool may_grow_to(const struct table_file *file, uint64_t size)
{
	struct rlimit limit;
	struct statvfs fs;

	return !getrlimit(RLIMIT_FSIZE, &limit) && size <= limit.rlim_cur &&
	       !fstatvfs(file->fd, &fs) &&
	       (uint64_t)fs.f_bavail * fs.f_frsize + file->size >=
		       file->free_floor + SHARE_OF_ROOM * size;
}

bool table_file__add(struct table_file *file, const struct table_array *arrays, size_t count)
{
	uint64_t end = file->size;

	for (size_t i = 0; i < count; i++) {
		*arrays[i].at = end;
		end += ALIGN8(arrays[i].size);
	}
	/* Whole blocks, so that none changes once it has been read. */
	end += -end % BLOCK_BYTES;
	if ((!file->cache && !make_file(file)) || !may_grow_to(file, end) ||
	    io__pwrite(file->fd, "", 1, (off_t)end - 1))
		return false;
	for (size_t i = 0; i < count; i++)
		if (io__pwrite(file->fd, arrays[i].data, arrays[i].size, (off_t)*arrays[i].at))
			return false;
	file->size = end;
	return true;
}

/* The bytes from a place to the end of its block. */
static const uint8_t *find_bytes(struct table_file *file, uint64_t at)
{
	uint64_t number = at / BLOCK_BYTES + 1;
	struct cached_block *block =
		&file->cache[number * UINT64_C(0x9e3779b97f4a7c15) >> (64 - CACHE_BITS)];
	int ret = TAKE(block->number, number) == number ?
			  0 :
			  io__pread(file->fd, block->data, BLOCK_BYTES,
				    (off_t)(at - at % BLOCK_BYTES));

	if (ret) {
		memset(block->data, 0, BLOCK_BYTES);
		file->error = file->error ?: -ret;
	}
	return block->data + at % BLOCK_BYTES;
}

void table_file__read(struct table_file *file, uint64_t at, void *data, size_t size)
{
	for (size_t part; size; at += part, size -= part) {
		part = MIN(size, BLOCK_BYTES - at % BLOCK_BYTES);
		data = mempcpy(data, find_bytes(file, at), part);
	}
}

void table_file__read_text(struct table_file *file, uint64_t at, struct buf *text)
{
	for (const uint8_t *end = NULL; !end; at += BLOCK_BYTES - at % BLOCK_BYTES) {
		const uint8_t *bytes = find_bytes(file, at);
		size_t size = BLOCK_BYTES - at % BLOCK_BYTES;

		end = memchr(bytes, '\0', size);
		buf__add(text, bytes, end ? (size_t)(end + 1 - bytes) : size);
	}
}
