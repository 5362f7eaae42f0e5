/* SPDX-License-Identifier: GPL-2.0-only */
/* Which saved binaries the recordings beside a .debug directory need, and collecting the rest. */
#pragma once

#include "base/clock.h"
#include "code/binaries/inventory.h"

/* Longer than a writer takes from one file to the next. */
#define BINARIES_GRACE (2 * SEC)

/* Each gives 0 or a negative errno. */

/* Appends the paths of the sealed and of the open recordings, each ended by a NUL. */
int needs__list_recordings(const struct inventory *inventory, struct buf *sealed, struct buf *open);

typedef void inventory_visit(void *context, struct inventory_entry *entry);

/*
 * Visits each entry that a recording needs, perhaps more than once. For a sealed one that takes
 * its header, and for an open one all its records. -ENOENT if an open one has been sealed.
 */
int needs__visit(const struct inventory *inventory, const char *path, inventory_visit *visit,
		 void *context);

/*
 * Deletes what no recording needs and no writer has a lease on. The recordings are those in the
 * directory that holds debug_dir, in its subdirectories, and waiting for their summaries. grace is
 * as for inventory__take().
 */
int binaries__collect(const char *debug_dir, uint64_t grace);
