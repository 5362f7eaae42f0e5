/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The id that a file is recorded and saved under. That is its build-id, unless it has none or
 * another program already goes by that one. Then it is made from the content.
 */
#pragma once

#include "code/binaries/elf_reader.h"

#define FILE_IDS_KEPT 256

/* It starts zeroed but for the first. Any thread may use it. */
struct file_ids {
	const char *debug_dir; /* may be NULL */
	pthread_mutex_t lock;
	struct known_file {
		uint64_t stat_sum;
		struct elf_answer elf;
		struct build_id content; /* once it has been needed */
	} files[FILE_IDS_KEPT];
	struct id_holder {
		struct build_id id;
		struct elf_shape shape;
	} holders[FILE_IDS_KEPT];
};

struct file_id {
	struct build_id id;
	struct build_id noted; /* the file's own */
	uint64_t named_size;   /* its size if it has a symbol table, or else 0 */
};

/* Each returns 0 or a negative errno: -ENOEXEC if the file is no ELF. */

int file_ids__identify(struct file_ids *ids, int fd, struct file_id *found);
/* -ESTALE if the file does not go by this id. */
int file_ids__check(struct file_ids *ids, int fd, const struct build_id *id);
