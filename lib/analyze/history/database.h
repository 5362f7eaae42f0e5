/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The SQLite database in a folder's .history. Throughout lib/analyze/history, -EBADMSG means that
 * it is damaged and -EPROTONOSUPPORT that a newer perfrecd made it.
 */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

#include "analyze/history/pages.h"
#include "base/buf.h"
#include "base/cleanup.h"
#include "base/numbers.h"

#define HISTORY_DATABASE "summaries.db"
/* One that is being made to take its place. */
#define HISTORY_NEW_DATABASE HISTORY_DATABASE ".new"
#define HISTORY_SCHEMA_VERSION 1
/* It is raised to this when the first summary is thinned. */
#define TIGHT_SCHEMA_VERSION 2

struct database {
	sqlite3 *sqlite;
	char *path;
	struct numbers *prepared; /* the address of each statement, by that of its text */
	struct pages pages;
};

enum database_use {
	DATABASE_READ,
	DATABASE_WRITE,
	DATABASE_SALVAGE,   /* reads whatever can be read, sound or not */
	DATABASE_IN_MEMORY, /* an empty one, whose path is only its name */
};

/*
 * Also begins a transaction: a writer's is exclusive, and a reader's holds up no writer. A reader
 * gets -ENOENT if there is none yet, and needs no right to write. Close it after a failure too.
 */
int database__open(struct database *database, const char *path, enum database_use use,
		   struct error *err);
/* Whatever has not been committed is undone. */
void database__close(struct database *database);

/* Runs statements that need no numbers, and prepares them for this once. */
int database__execute(struct database *database, const char *sql, struct error *err);

/* Ends a query. */
DEFINE_CLEANUP(sqlite3_stmt *, sqlite3_reset)
#define autoreset CLEANUP(sqlite3_reset)

#define NUMBERS(...) \
	(const int64_t[]){ __VA_ARGS__ }, sizeof((int64_t[]){ __VA_ARGS__ }) / sizeof(int64_t)
#define NO_NUMBERS NULL, 0

/* sql is a literal, and is prepared once. The numbers are its first parameters. NULL on errors. */
sqlite3_stmt *database__query(struct database *database, const char *sql, const int64_t *numbers,
			      size_t count, struct error *err);
/* Gives 1 for a row, 0 at the end, or a negative errno; that of err if query is NULL. */
int database__step(struct database *database, sqlite3_stmt *query, struct error *err);
/* Runs a statement to its end. */
int database__run(struct database *database, const char *sql, const int64_t *numbers, size_t count,
		  struct error *err);
/* Appends every value of every row as an int64_t. Those before an error are kept. */
int database__rows(struct database *database, const char *sql, const int64_t *numbers, size_t count,
		   struct buf *values, struct error *err);
/* The first value that a query gives, or 0. */
int database__number(struct database *database, const char *sql, const int64_t *numbers,
		     size_t count, int64_t *value, struct error *err);
/* A blob follows the numbers. Gives 1 and the id that it finds, or 0 and the last one inserted. */
int database__with_blob(struct database *database, const char *sql, const int64_t *numbers,
			size_t count, const void *data, size_t size, int64_t *id,
			struct error *err);

/* What is noted once for the whole database. One that was never set is 0. */
enum history_setting {
	SETTING_IDENTITY = 1,	  /* random, so that a cursor can tell a database made anew */
	SETTING_SERIAL = 2,	  /* the last that a part was given */
	SETTING_KEEP_SIZE = 3,	  /* as last given; -1 for no limit */
	SETTING_PRUNED_SIZE = 4,  /* of the dictionary when it was last pruned */
	SETTING_SNAPSHOT_END = 5, /* wall clock up to which a flight recorder's samples are in */
	SETTING_ORIGIN = 6,	  /* of the latest file. Earlier ones have negative ids */
	SETTING_LOST_SINCE = 7,	  /* with the next, the time within which damage has taken sums */
	SETTING_LOST_UNTIL = 8,
};

int database__get(struct database *database, enum history_setting setting, int64_t *value,
		  struct error *err);
int database__set(struct database *database, enum history_setting setting, int64_t value,
		  struct error *err);

/* The bytes of the pages in use. */
int database__size(struct database *database, uint64_t *size, struct error *err);
/* Has SQLite look at every page, or only at those that list the parts. */
int database__check(struct database *database, bool all, struct error *err);

int database__damaged(const struct database *database, const char *what, struct error *err);
/* Sets err from what a function of summary.h or packing.h gave, and gives that too. */
int database__explain(const struct database *database, int ret, struct error *err);

/* Marks it, so that a program that cannot unpack tight tables refuses it. */
int database__allow_tight(struct database *database, struct error *err);
