/* SPDX-License-Identifier: GPL-2.0-only */
/* The tables of answers: as text, as CSV, and their rows as JSON. */
#pragma once

#include "analyze/profile/breakdown.h"
#include "base/json.h"

/* Cells are added row by row, the titles first. */
struct table {
	bool csv;	  /* numbers are then exact, and in the units of JSON */
	struct buf cells; /* each is its alignment, its text and a NUL */
	size_t nr_cells, nr_columns;
};

#define autotable __attribute__((cleanup(table__release)))

void table__number(struct table *table, const char *fmt, ...) printf_like(2, 3);
void table__text(struct table *table, const char *fmt, ...) printf_like(2, 3);
/* Over a column of numbers. */
void table__title(struct table *table, const char *title);
void table__share(struct table *table, double share, bool with_sign);
/* A ratio's name; and its value, or NAN if there is none. */
void table__ratio_title(struct table *table, const struct profile_ratio *ratio);
void table__ratio(struct table *table, double ratio);
/* A member's name, with its unit; and one of its weights. */
void table__member_title(struct table *table, const char *prefix,
			 const struct profile_member *member);
void table__weight(struct table *table, const struct profile_member *member, uint64_t weight);
/* A row's names, or their titles if row is NULL. */
void table__names(struct table *table, const struct breakdown_options *columns,
		  const struct breakdown_row *row);
void table__end_row(struct table *table);
int table__print(const struct table *table, FILE *out, struct error *err);
void table__release(struct table *table);

/* How many columns of a terminal a text takes, for the most part. */
int text__width(const char *text);

/* New objects: a row's names; and its "samples", "values", "shares" and "ratios" in a profile. */
json_t *row__names_json(const struct breakdown_options *columns, const struct breakdown_row *row);
json_t *row__figures_json(const struct breakdown_row *row, size_t side,
			  const struct profile *profile);
