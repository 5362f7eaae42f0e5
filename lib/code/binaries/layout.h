/* SPDX-License-Identifier: GPL-2.0-only */
/* Where each thing lies in a .debug directory. Saved files are where `perf --buildid-dir` looks. */
#pragma once

#include <inttypes.h>
#include <limits.h>

#include "code/binaries/key.h"

#define DEBUG_DIR_NAME ".debug"
/* Each binary has a directory, its entry: ENTRIES_DIR/ab/cdef, or KERNELS_DIR/abcdef. */
#define ENTRIES_DIR ".build-id"
#define KERNELS_DIR "[kernel.kallsyms]"
#define BINARY_SUMS_DIR ".checksums"
#define LEASES_FILE ".leases"
#define WITNESSES_FILE ".witnesses"
#define BINARY_DRAFT_PREFIX ".draft-"

/* The files of an entry. */
#define ENTRY_ELF "elf"
#define ENTRY_VDSO "vdso"
#define ENTRY_KALLSYMS "kallsyms"
#define ENTRY_JIT_MAP "perf.map"
#define ENTRY_JIT_JOURNAL "journal"
#define ENTRY_JITDUMP "jit.dump"
#define ENTRY_UNWIND "unwind"
#define ENTRY_DEBUG_INFO "debug"
/* In a bucket, a program that could not safely take the name ENTRY_ELF has its size after it. */
#define SIZED_COPY_SUFFIX ".%" PRIu64

/* A file of a binary's entry; with "" the entry itself. */
char *layout__entry_path(const struct binary_key *key, const char *file, char path[PATH_MAX]);
/* The name of the file that a kind of binary is saved as. */
const char *layout__file_of(enum binary_kind kind);
/* Where a binary is saved. */
char *binaries__path(const struct binary_key *key, char path[PATH_MAX]);

/* The checksum of a saved file. False if the path is not that of a file in an entry. */
bool layout__sum_path(const char *saved, char path[PATH_MAX]);
/* The other way, from a name in BINARY_SUMS_DIR. False if that is no checksum's. */
bool layout__summed_path(const char *debug_dir, const char *sum_name, char saved[PATH_MAX]);

/* Whether a saved file is about generated code. Only those grow or are rewritten. */
bool layout__is_jit_list(const char *saved);
/* Whether its id was made up by one recorder, so that no other host has a copy. */
bool layout__has_one_writer(const char *saved);
/* The largest sized copy beside a saved program. False unless it is larger than that. */
bool layout__larger_copy(const char *saved, char path[PATH_MAX]);

/* These take a path from the directory that holds .debug. */
bool layout__is_saved_file(const char *path);
bool layout__may_hold_saved_files(const char *path);
