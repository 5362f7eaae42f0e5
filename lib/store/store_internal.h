/* SPDX-License-Identifier: GPL-2.0-only */
/* What store.c shares with retention.c. */
#pragma once

#include "store/ages.h"
#include "store/store.h"

struct store {
	char *path;
	int dir;
	struct retention retention;
	struct file_name last; /* the greatest name seen or made */

	/* The sealed files are files[first] to files[end - 1], oldest first. */
	struct stored_file *files;
	size_t first, end;
	uint64_t bytes;

	/* The directory's mtime after our last change shows whether others have made one. */
	uint64_t seen;
	bool changed_by_others;
	unsigned int unscanned_changes;

	struct ages ages;
	uint64_t bytes_retained; /* at the end of the last store__retain() */
	uint64_t floor_cap;	 /* the bytes in use when free space fell below the floor */
	bool below_floor;

	struct file_name *left_open;
	size_t nr_left_open;
	bool retry_recovery;
	bool sync_failed;
	uint64_t recovered;
};

void store__look_at_directory(struct store *store, bool after_own_change);
void store__look_at_clock(struct store *store);
/* Reads the list of sealed files anew. The first scan also notes those that were left open. */
int store__scan(struct store *store, bool first, struct error *err);
