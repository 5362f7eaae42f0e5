/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Reads what ClickHouse answers. A server says 200 before it has finished, so every query is one
 * WITH TOTALS, in TabSeparated: the reply is whole only if it ends in the blank line and the row of
 * totals. Each field is a number, an array of numbers, or a text in hex.
 */
#pragma once

#include "base/buf.h"

#define FLEET_TOTALS " WITH TOTALS"
#define FLEET_LINE_MAX (1 << 20)

/* What is left of one line. A field that is missing or malformed reads as empty, and spoils it. */
struct fleet_row {
	char *at;
	bool bad;
};

uint64_t fleet_row__number(struct fleet_row *row);
/* Decodes it in place. A NUL follows the text, which may hold more. size may be NULL. */
const char *fleet_row__text(struct fleet_row *row, size_t *size);
/* Replaces out's content with the array's uint64_t values, and gives how many. */
size_t fleet_row__numbers(struct fleet_row *row, struct buf *out);

/* Zero but for the first two. */
struct fleet_reply {
	/*
	 * Reads every field of a row but the first, which is its count. Gives 0 or a negative
	 * errno. NULL for a statement that has no result.
	 */
	int (*take)(void *context, uint64_t count, struct fleet_row *row, struct error *err);
	void *context;
	bool may_be_cut; /* by a LIMIT, so that the rows' counts need not add up to the total */

	uint64_t rows, sum, total;
	enum {
		REPLY_ROWS,
		REPLY_TOTALS,
		REPLY_WHOLE,
		REPLY_SPOILED
	} state;
	struct buf line;
	char last_words[1024]; /* from where it was spoiled */
};

/* Gives take()'s error, or 0. What is wrong with the reply itself, the next one says. */
int fleet_reply__feed(struct fleet_reply *reply, const void *data, size_t size, struct error *err);
int fleet_reply__finish(struct fleet_reply *reply, const char *server, struct error *err);

/*
 * The error for a server's "Code: N" message, or 0 if the words hold none. It is -ENOENT for a
 * missing table, -EROFS for a refusal to change anything, -E2BIG for too many rows, or -ECOMM.
 */
int fleet__explain(const char *server, const char *words, struct error *err);
