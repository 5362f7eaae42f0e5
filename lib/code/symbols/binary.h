/* SPDX-License-Identifier: GPL-2.0-only */
/* What the parts that find, read and unwind a binary share. */
#pragma once

#include <limits.h>
#include <sys/utsname.h>

#include "base/hash.h"
#include "base/intern.h"
#include "code/binaries/debug_search.h"
#include "code/binaries/layout.h"
#include "code/symbols/elf_layout.h"
#include "code/symbols/symbols.h"
#include "code/symbols/symtab.h"

/* The kernel adds it to the path of a file that has been unlinked. */
#define DELETED_MARK " (deleted)"
#define SYMBOL_LIST_MAX ((size_t)1 << 30)
/* Once tables take this much, those that are loaded later go to a file. Kernels do not count. */
#define TABLES_IN_MEMORY ((size_t)6 << 20)

struct symbols {
	const char **directories; /* searched before perf_cache */
	size_t nr_directories;
	char *perf_cache;
	struct utsname host;
	struct buf live_kallsyms;

	struct binary *binaries;
	size_t table_bytes, unwind_bytes; /* in memory */
	struct table_file table_file;
	struct interner strings;
	struct interner listed; /* the path and reason of each problem */
	struct symbols_problem *problems;
	size_t nr_problems;
	uint64_t time;			  /* for generated code */
	bool was_unwound;		  /* the sample at hand, by the recorder */
	bool name_varies, name_ambiguous; /* of the last look-up */
	int fetch_error;		  /* why debuginfod is not asked again */
};

/* Only what decides the names, so that hosts and processes share a binary. It is hashed whole. */
struct symtab_key {
	const char *path;    /* interned */
	const char *release; /* interned; for the kernel only */
	uint64_t reference;
	int32_t pid;
	struct build_id build_id;
	uint8_t kind;
	bool local;   /* the recording is from this host; and from this release, if that matters */
	bool changed; /* it has no build-id, and the file at its path is not the one that ran */
};

struct binary {
	struct symtab_key key;
	struct symbols *symbols;
	bool loaded;
	struct symtab table;
	const char *problem; /* why the table is empty, or what is amiss with it */
	bool replaced;
	bool damaged;  /* a saved copy is */
	bool stripped; /* the table has no local symbols */

	struct jit_code *jit; /* in place of the table; NULL if there are no names */

	/* The table of one kernel serves all of its boots. */
	struct binary *unrelocated;
	uint64_t reference_in_table;

	struct elf_layout layout;
	bool assumed_vdso; /* ours stands in for it, with no build-id to prove that right */
	bool tried_unwind_table;
	struct unwind_table *unwind_table;

	/* Read when they are first asked for. */
	bool tried_lines, tried_unwound;
	struct symtab unwound; /* the functions of its unwind table, which have no names */
	struct source_lines *lines;
	struct symtab source_files; /* of a runtime's functions */
	UT_hash_handle hh;
};

/* The linker's address for one in a map of a user binary or the vDSO. */
bool binary__link_address(struct binary *binary, uint64_t address, uint64_t map_start,
			  uint64_t map_offset, uint64_t *link_address);

/* The same as binary__function(), for the linker's address. */
const char *binary__linked_function(struct binary *binary, uint64_t address);

/* binary_search.c */

/* Some files of perf pad every build-id to 20 bytes with zeros, so sizes are not compared. */
bool build_id__matches(const struct build_id *a, const struct build_id *b);

/* Says why there will be no names. A refused build-id or checksum stays the reason for good. */
void binary__set_problem(struct binary *binary, const char *problem);
void binary__set_replaced(struct binary *binary, const char *problem);

/*
 * Opens a list of symbols that is no ELF file, from the first .debug directory that has it under
 * this name in the binary's entry. With no name, it is the kernel's list. Negative if none has it.
 */
int binary__open_saved_list(struct binary *binary, const char *name, size_t *size);
bool binary__read_saved_list(struct binary *binary, const char *name, struct buf *text);
/* The same from the binary's own path. Returns 0 or a negative errno. */
int binary__read_local_list(const struct binary *binary, struct buf *text);

/* Each of these gives a file with the right build-id, or NULL. */
struct elf_file *binary__open_at(struct binary *binary, const char *path);
struct elf_file *binary__open_saved(struct binary *binary, const char *name);
struct elf_file *binary__open(struct binary *binary);
/* file is what binary__open() gave. The result has the section of this name. */
struct elf_file *binary__open_debug(struct binary *binary, const struct elf_file *file,
				    const char *section);
/* From debuginfod, if it is set up. NULL unless the file has this build-id. */
struct elf_file *symbols__fetch_debug(struct symbols *symbols, const struct build_id *id);

/* binary_load.c */

/* The symbol of a kernel whose address the recording has. */
const char *binary__reference_name(const struct binary *binary);
/* Counts an indexed table, and moves it to the file if memory has enough of them. */
void symbols__keep_table(struct symbols *symbols, struct symtab *table);
/* For all but generated code. Fills the table, or sets the problem. */
void binary__load(struct binary *binary);
