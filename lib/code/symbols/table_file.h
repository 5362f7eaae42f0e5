/* SPDX-License-Identifier: GPL-2.0-only */
/* A temporary file that holds tables in place of memory, read through a cache of a fixed size. */
#pragma once

#include "base/buf.h"

/* It starts zeroed, and makes its file when the first table comes. */
struct table_file {
	struct cached_block *cache; /* NULL while there is no file */
	int fd;
	uint64_t size;
	uint64_t free_floor; /* bytes of the file system that are not its to take */
	int error;	     /* the errno of the first read that failed, which gave zeros */
};

/* One array of a table. */
struct table_array {
	const void *data;
	size_t size;
	uint64_t *at; /* gets its place in the file */
};

void table_file__release(struct table_file *file);

/* Adds all of them, or none. The file takes at most a quarter of the room above the floor. */
bool table_file__add(struct table_file *file, const struct table_array *arrays, size_t count);

void table_file__read(struct table_file *file, uint64_t at, void *data, size_t size);
/* Appends the text that starts there, with its NUL. */
void table_file__read_text(struct table_file *file, uint64_t at, struct buf *text);

/* An element of an array that is in memory or, if file is not NULL, at that place in the file. */
#define TABLE_ELEMENT(file, at, array, index)                                                \
	({                                                                                   \
		__typeof__(*(array)) element_;                                               \
                                                                                             \
		if (file)                                                                    \
			table_file__read(file, (at) + (index) * sizeof(element_), &element_, \
					 sizeof(element_));                                  \
		else                                                                         \
			element_ = (array)[index];                                           \
		element_;                                                                    \
	})
