/* SPDX-License-Identifier: GPL-2.0-only */
/* Which saved binaries the recordings beside a .debug directory need, and collecting the rest. */
#pragma once

#include "code/binaries/inventory.h"

/* Each gives 0 or a negative errno. */

/* Appends the paths of the recordings, each ended by a NUL. One that waits has its former path. */
int needs__list_recordings(const struct inventory *inventory, struct buf *paths);

typedef void inventory_visit(void *context, struct inventory_entry *entry);

/*
 * Visits each entry that a recording needs, perhaps more than once. For a sealed one that takes
 * its header, and for an open one all its records. -ENOENT if an open one has been sealed.
 */
int needs__visit(const struct inventory *inventory, const char *path, inventory_visit *visit,
		 void *context);

/*
 * Deletes what no recording needs and no writer has a lease on. The recordings are those in the
 * directory that holds debug_dir, in its subdirectories, and waiting for their summaries. What
 * names those stays too. Gives the percentage that it has deleted, or a negative errno.
 */
int binaries__collect(const char *debug_dir);
