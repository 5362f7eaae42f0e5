/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Go's own table of functions, .gopclntab, from Go 1.18 on. Stripping leaves it, as the runtime
 * needs it. It gives the unwinder frame sizes, and the reader names, lines and inlined calls.
 */
#pragma once

#include "code/elf/elf_file.h"

struct go_header {
	uint32_t magic;
	uint8_t unused[2], instruction_size, pointer_size;
	uint64_t nr_functions, nr_files;
	uint64_t text_start;				 /* left 0 from Go 1.26 on */
	uint64_t names, units, files, values, functions; /* offsets of its parts */
};

/* Words 38 to 47 of the runtime's moduledata. One of them is the base of the functions' data. */
#define GO_DATA_BASES 10

struct go_table {
	struct elf_part part; /* from the header on */
	struct go_header header;
	bool before_1_20;
	uint64_t data_bases[GO_DATA_BASES];
};

/* Leaves a table of no functions if the binary has none that can be read. Release it either way. */
int go_table__read(struct go_table *table, const struct elf_file *elf, struct error *err);
void go_table__release(struct go_table *table);

/* From an offset in one of the header's parts to the end of the table. */
struct cursor go_table__at(const struct go_table *table, uint64_t part, uint64_t offset);
/* The same for a string; "" if there is none. */
const char *go_table__text(const struct go_table *table, uint64_t part, uint64_t offset);

#define GO_FLAG_TOP_FRAME 1
#define GO_FLAG_WRITES_SP 2
#define GO_NO_DATA UINT32_MAX

struct go_function {
	uint64_t start; /* the linker's address */
	uint32_t size;
	const char *name;
	uint32_t unit;
	uint8_t flags;
	/* For go_values__begin(). Each is 0 if the function has none, as with C code. */
	uint32_t frame_sizes, files, lines, inline_indexes;
	uint32_t inline_tree; /* from the base of the functions' data, or GO_NO_DATA */
};

/* index is below header.nr_functions. False if the entry is broken. */
bool go_table__function(const struct go_table *table, uint64_t index, struct go_function *function);
bool go_table__function_at(const struct go_table *table, uint64_t address,
			   struct go_function *function);

/* A value for each instruction of a function, as runs. */
struct go_values {
	struct cursor left;
	uint8_t instruction_size;
	uint64_t start, end; /* of the run, from the function's start */
	uint32_t value;	     /* UINT32_MAX stands for none */
};

struct go_values go_values__begin(const struct go_table *table, uint32_t offset);
bool go_values__next(struct go_values *values);
