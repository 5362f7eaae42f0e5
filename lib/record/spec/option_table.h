/* SPDX-License-Identifier: GPL-2.0-only */
/* The recording options one by one: how each is spelt and what it sets. For options.c alone. */
#pragma once

#include "base/clock.h"
#include "record/spec/options.h"

#define MIN_ROTATE_SIZE 1024
#define MIN_ROTATE_TIME (10 * MSEC)

struct parser {
	struct options *options;
	struct error *err;
	const struct option_row *row; /* the option being read */
	const char *target_option;    /* the one that chose the target */
	bool stored;
	bool all_cpus, compress, no_compress;
	bool switch_output;
	uint64_t switch_size, switch_time;
};

enum value_kind {
	NO_VALUE,
	VALUE,
	OPTIONAL_VALUE
};

struct option_row {
	const char *name;
	char letter;
	enum value_kind value;
	int (*set)(struct parser *parser, const char *value); /* NULL if it is so already */
	size_t offset;					      /* in struct options */
	uint64_t number; /* the least value, or the bits to set */
};

/* These give NULL where there is no such option. */
const struct option_row *option_table__find(const char *name, size_t length);
const struct option_row *option_table__find_letter(char letter);
/* The error for an option that is not there, which tells perf's own from a slip. */
int option_table__refuse(const char *dashes, const char *name, size_t length, struct error *err);

/* An optional value may stand apart if no command would be called that: "-z 3". */
bool option_row__takes(const struct option_row *row, const char *word);
/* Whether the option is for the caller alone, and so is not among the session's words. */
bool option_row__is_local(const struct option_row *row);
