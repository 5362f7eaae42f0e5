/* SPDX-License-Identifier: GPL-2.0-only */
/* The tables of a fleet. docs/formats.md describes them. */
#pragma once

#include "analyze/fleet/link.h"
#include "analyze/history/key.h"

#define FLEET_SCHEMA_VERSION 1
/* Rows outlast the parts that refer to them by this much. */
#define FLEET_SLACK_DAYS 3

/* In the order in which a batch fills them: a part counts once its row is in the last. */
enum fleet_table {
	FLEET_TEXTS,
	FLEET_FUNCTIONS,
	FLEET_STACKS,
	FLEET_SUMS,
	FLEET_PARTS,
	FLEET_META,
	NR_FLEET_TABLES
};

extern const struct fleet_table_type {
	const char *name;
	const char *columns; /* those that a sender fills, in its order */
	const char *engine, *partition, *order, *shard;
	unsigned int granularity;
	const char *derived; /* more columns, which the server fills */
} fleet_tables[NR_FLEET_TABLES];

/* What the items of a row of sums are. The first three belong to the part, and to no key. */
enum sums_kind {
	SUMS_COUNTS = 1, /* texts: the names of a summary's counts */
	SUMS_STARTS,	 /* the moments at which a span of recorded time begins */
	SUMS_ENDS,
	SUMS_TOTAL, /* one item, 0 */
	SUMS_OWN,   /* these three are a summary's tables */
	SUMS_CALLERS,
	SUMS_STACKS,
	SUMS_KIND_END
};

extern const char *const sums_kind_names[SUMS_KIND_END];

/* Besides those of history/key.h. */
enum fleet_field {
	FIELD_KIND = 'k',   /* begins a layout, whose other fields are the members and events */
	FIELD_PARTS = 'P',  /* counts parts of the length in seconds that it holds */
	FIELD_FOLDED = 'F', /* counts samples whose stacks are folded */
	FIELD_OTHER = 'O',  /* counts keys that lost their comm, cgroup and labels */
};

struct fleet_meta {
	uint64_t identity;  /* changes when any server's tables are made anew */
	uint64_t first_day; /* since 1970; what arrived before it has expired */
	bool may_defer;	    /* it has asynchronous inserts; an older one refuses their settings */
};

/* Fails unless every server has tables of this version. */
int fleet__read_meta(const struct fleet_link *link, struct fleet_meta *meta, struct error *err);
int fleet__check_version(const struct fleet_link *link, uint64_t version, struct error *err);
/* INSERT INTO ... FORMAT RowBinary */
void fleet__write_insert(struct buf *sql, const char *database, enum fleet_table table);
