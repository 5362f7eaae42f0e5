/* SPDX-License-Identifier: GPL-2.0-only */
/* The tables of answers: as text, as CSV, and their rows as JSON. */
#pragma once

#include "analyze/profile/breakdown.h"
#include "base/json.h"

/* Cells are added row by row. Of the first row only the titles are kept, so any row will do. */
struct table {
	bool csv;	  /* numbers are then exact, and in the units of JSON */
	struct buf cells; /* each is its alignment, its text and a NUL */
	size_t nr_cells, nr_columns;
};

#define autotable __attribute__((cleanup(table__release)))

enum cell_kind {
	CELL_NUMBER = 'n',
	CELL_TITLE = 'h', /* text, aligned as the numbers below it */
	CELL_TEXT = 't',
};

void table__add(struct table *table, enum cell_kind kind, const char *title, const char *fmt, ...)
	printf_like(4, 5);
void table__share(struct table *table, const char *title, double share, bool with_sign);
/* The ratio is NAN if there is none. */
void table__ratio(struct table *table, const char *name, bool estimate, double ratio);
/* With enough digits however small it is. */
const char *metric__text(double value, bool csv, char out[32]);
/* A cell for each metric that is true of rows that are split so, and one for the bound. */
void table__metrics(struct table *table, const char *prefix, const struct profile *profile,
		    unsigned int split, struct portion portion);
/* Its title is the prefix, and the member's name and unit. */
void table__weight(struct table *table, const char *prefix, const struct profile_member *member,
		   uint64_t weight);
void table__time(struct table *table, const char *title, const struct profile *profile,
		 uint64_t time);
void table__names(struct table *table, const struct breakdown_options *columns,
		  const struct breakdown_row *row);
void table__end_row(struct table *table);
int table__print(const struct table *table, struct error *err);
void table__release(struct table *table);

/* A date; or seconds, if the profile's time of day is unknown. */
json_t *time__json(const struct profile *profile, uint64_t time);
const char *time__text(const struct profile *profile, uint64_t time, bool csv, char out[WHEN_TEXT]);

/* New objects: a row's names; and its "samples", "values", "shares", "ratios" and metrics in a
 * profile. */
json_t *row__names_json(const struct breakdown_options *columns, const struct breakdown_row *row);
json_t *row__figures_json(const struct breakdown_row *row, size_t side,
			  const struct profile *profile);
/* A new object with "metrics" and "bound", or with neither if the profile has no such thing. */
json_t *metrics__json(const struct profile *profile, struct portion portion);
