/* SPDX-License-Identifier: GPL-2.0-only */
/* What a binary is, for those who save it and those who read names from it. */
#pragma once

#include <stdbool.h>

#include "base/build_id.h"

enum binary_kind {
	BINARY_USER, /* a program or library */
	BINARY_KERNEL,
	BINARY_MODULE,
	BINARY_VDSO,
	BINARY_JIT,	/* anonymous executable memory */
	BINARY_JITDUMP, /* only for saving: the other list of the same code */
	BINARY_DEBUG,	/* only for saving: a stripped binary's debug file */
};

/* One binary in one .debug directory. */
struct binary_key {
	const char *debug_dir;
	enum binary_kind kind;
	struct build_id id;
};

/* The kind of an executable map. in_kernel is the processor mode of its MMAP record. */
enum binary_kind binary_kind__of(const char *path, bool in_kernel);
/* Whether a user map holds generated code, though its path is that of a file. */
bool binary__is_generated(const char *path, const struct build_id *id);
bool binary_path__is_memfd(const char *path);
/* Whether a user map with this path may be a process's program, and not one of its libraries. */
bool binary_path__may_be_program(const char *path);
