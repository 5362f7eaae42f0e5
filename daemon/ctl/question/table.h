/* SPDX-License-Identifier: GPL-2.0-only */
/* The tables of report, diff and top: their options, their cells and their JSON. */
#pragma once

#include "ctl/question/question.h"
#include "profile/breakdown.h"

enum {
	OPTION_CHILDREN = 0x1100,
	OPTION_NO_CHILDREN,
};

#define TABLE_SHORT_OPTIONS "s:n:" SELECTION_SHORT_OPTIONS
/* clang-format off */
#define TABLE_OPTIONS                                             \
	{ "by", required_argument, NULL, 's' },                   \
	{ "sort", required_argument, NULL, 's' },                 \
	{ "limit", required_argument, NULL, 'n' },                \
	{ "children", no_argument, NULL, OPTION_CHILDREN },       \
	{ "no-children", no_argument, NULL, OPTION_NO_CHILDREN }, \
	SELECTION_OPTIONS
/* clang-format on */

#define TABLE_HELP                                                                            \
	"  -s, --by LIST       function (the default), line, binary, process, comm, cgroup, " \
	"host, pmu\n"                                                                         \
	"  -n, --limit ROWS    show this many rows; 0 for all\n"                              \
	"  --children          count a sample for every function on its stack\n"

struct table_options {
	struct breakdown_options breakdown;
	size_t limit; /* 0 until it is given */
};

/* By function. */
struct table_options table__defaults(void);

/* Takes one result of getopt_long(), or hands it on to ctl__query_option(). */
int table__option(struct table_options *options, struct query *query, int option, char **argv,
		  struct error *err);
/* How many rows to give: without --limit, a screenful as text and all as JSON. */
size_t table__rows(const struct table_options *options, const struct breakdown *breakdown,
		   bool json);

/* Cells are added row by row, the titles first. */
struct table {
	struct buf cells; /* each is its alignment, its text and a NUL */
	size_t nr_cells, nr_columns;
};

#define autotable __attribute__((cleanup(table__release)))

void table__number(struct table *table, const char *fmt, ...) printf_like(2, 3);
/* A member's name, with its unit; and one of its weights. */
void table__member_title(struct table *table, const char *prefix,
			 const struct profile_member *member);
void table__weight(struct table *table, const struct profile_member *member, uint64_t weight);
/* Ends a row with its names, or with their titles if row is NULL. */
void table__end_row(struct table *table, const struct breakdown_options *columns,
		    const struct breakdown_row *row);
int table__print(const struct table *table, FILE *out, struct error *err);
void table__release(struct table *table);

/* New objects: a row's names; and its "samples", "values", "shares" and "ratios" in a profile. */
json_t *row__names_json(const struct breakdown_options *columns, const struct breakdown_row *row);
json_t *row__figures_json(const struct breakdown_row *row, size_t side,
			  const struct profile *profile);
