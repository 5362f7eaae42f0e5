/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The unwind tables that a session has in memory. Threads of its own fetch them, from the disk or
 * from perfrecd-unwind, so that no call here waits. All calls are the drain thread's.
 */
#pragma once

#include "code/unwind/unwind.h"
#include "record/recorder/stages/stage.h"

struct unwind_tables;

struct table_counts {
	uint64_t made, cached, failed; /* since the session began */
	uint64_t bytes;		       /* in memory now */
};

/* Starts a helper, which is best done before any perf event. */
int unwind_tables__open(struct unwind_tables **tables, const struct stage_context *context,
			struct error *err);
void unwind_tables__close(struct unwind_tables *tables);

/*
 * What kind of code a map of this thread holds. With CODE_TABLE, *table lasts until the next
 * update. With CODE_PENDING, *asked_at is when the fetching began.
 */
enum unwind_code unwind_tables__find(struct unwind_tables *tables, const struct thread *thread,
				     const struct map *map, const struct unwind_table **table,
				     uint64_t *asked_at);

/* Readable when an update has something to take in; -1 while nothing is being fetched. */
int unwind_tables__fd(const struct unwind_tables *tables);
/* Takes in what has been fetched, and drops tables that have not been used for a while. */
void unwind_tables__update(struct unwind_tables *tables, uint64_t now);

const struct table_counts *unwind_tables__counts(const struct unwind_tables *tables);
