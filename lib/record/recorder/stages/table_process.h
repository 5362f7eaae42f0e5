/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * perfrecd-unwind, which makes unwind tables with no capabilities. It forks a confined child for
 * each binary, so a crafted one can spoil no table but its own.
 */
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include "base/error.h"
#include "code/unwind/table.h"

struct table_process {
	pid_t pid;
	int socket;
	pthread_mutex_t lock;
};

/* Best before any thread or perf event. Returns 0 or a negative errno. */
int table_process__start(struct table_process *process);
void table_process__stop(struct table_process *process);

/*
 * Gives a checked table, or fails as unwind_table__make() does; or with -ECHILD if the child died
 * or ran out of time. Any thread may call it. A process that has gone is replaced.
 */
int table_process__make(struct table_process *process, int binary, struct unwind_table **table,
			struct error *err);
