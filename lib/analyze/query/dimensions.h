/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What samples can be filtered and summed by. Files, summaries, SQL and the page all go by this one
 * table, so a new dimension is a row, and the line of replay.c that gives a sample its value. One
 * that is stored also needs its columns in fleet/schema.c, and one with a filter needs an option.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum dimension_id {
	/* Summaries and a fleet store these, in this order. */
	DIM_HOST,
	DIM_PMU,
	DIM_COMM,
	DIM_CGROUP,
	DIM_LABELS, /* its value is a set, as in base/labels.h */
	NR_STORED_DIMENSIONS,

	/* Only files have these. */
	DIM_PID = NR_STORED_DIMENSIONS,
	DIM_TID,
	DIM_CPU,
	NR_KEY_DIMENSIONS,

	/* A profile's key has no value for these: they follow from its labels or frames. */
	DIM_WAIT = NR_KEY_DIMENSIONS,
	DIM_ADDRESS,
	DIM_LINE,
	DIM_FUNCTION,
	DIM_BINARY,
	DIM_BUILD_ID,
	DIM_STACK,
	NR_DIMENSIONS
};

/* How a filter's item is compared with a value. fleet/sql.c and the page (by number) follow it. */
enum match_rule {
	MATCH_NONE, /* no filter has its name */
	MATCH_EXACT,
	MATCH_COMM,   /* also as the kernel cuts it */
	MATCH_HOST,   /* in any case, and "web1" stands for "web1.example.org" too */
	MATCH_CGROUP, /* with all below it; a path from the root, and a name at any depth */
	MATCH_LABEL,  /* "KEY=VALUE", or "KEY=" for those without the label */
	MATCH_GLOB,
};

extern const struct dimension {
	const char *name;  /* of its filter, and its title in tables and JSON */
	const char *words; /* that --by takes for it, between spaces; the first is for help */
	int place;	   /* tables have their columns in this order */
	enum match_rule rule;
	char field;	    /* its letter in a summary's key */
	const char *column; /* in a fleet's sums, beside COLUMN_id with the id of its text */
	unsigned int with;  /* a bit for each dimension that --by adds to it */
	unsigned int needs; /* a bit for each that its value follows from */
	bool of_frame, numeric;
} dimensions[NR_DIMENSIONS];

/* The kernel cuts a task's name to this many bytes. */
#define COMM_LENGTH 15
/* The label that has a sample's kind of wait. It follows from the stack, so a replay lacks it. */
#define WAIT_LABEL "wait"

/* Whether one item of a filter matches a value. */
bool dimension__matches(enum dimension_id id, const char *value, const char *item);
/* Whether a sample need match only one of two items: all are so, but labels with different keys. */
bool dimension__are_alternatives(enum dimension_id id, const char *item, const char *other);

/* The order of two values: numbers by size, as in "cpu9" and "cpu10", or "0xfc" and "0x1a0". */
int dimension__compare_values(const char *a, const char *b);

/* A cgroup as it was typed, without the mount point or a slash at either end. */
const char *cgroup__bare_path(const char *wanted, size_t *length);
