/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A checksum at the end of each page of the database, in bytes that SQLite leaves alone. It covers
 * what no row can vouch for: indexes, the schema, and rows that are not there.
 */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>
#include <stddef.h>

/* Each blob leaves part of a page empty, which comes to 14% with SQLite's usual 4096. */
#define PAGE_BYTES 1024
/* The header gives this number, or 0. It has three bits set, so no flip hides the checksums. */
#define CHECK_BYTES 7

struct pages {
	sqlite3_io_methods methods; /* first: the file points here */
	const sqlite3_io_methods *plain;
	bool checked;  /* false for a database of format 2, which has no checksums */
	size_t mended; /* reads in which one flipped bit was put right. A writer stores that */
	size_t failed;
	bool lenient; /* a page that fails is no error, and is passed on as it is */
	/* An empty database, which stands in for a header and a schema that fail; or NULL. */
	unsigned char *blank;
	sqlite3_int64 blank_size;
};

/* Before the connection's first use. pages must stay where it is until that is closed. */
void pages__guard(struct pages *pages, sqlite3 *sqlite);
