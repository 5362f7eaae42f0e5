/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * How a writer keeps the collector off the binaries that its unsealed samples need. A lease is a
 * read lock on a byte of .debug/.leases: it needs no clock or space, and ends with its holder.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "base/build_id.h"

/* A writer's. Any thread may use it. */
struct leases {
	const char *debug_dir;
	pthread_mutex_t lock;
	int fd;
	struct lease *held;
};

void leases__init(struct leases *leases, const char *debug_dir);
void leases__release(struct leases *leases);
/* file is the writer's number for the file that needs the binary. */
void leases__take(struct leases *leases, const struct build_id *id, uint64_t file);
/* Ends those that only earlier files need. These are sealed, and speak for themselves. */
void leases__end_before(struct leases *leases, uint64_t file);

/* The collector's side. debug is the directory, and an id is in hex. */
int leases__open(int debug);
bool leases__is_taken(int fd, const char *id);
/* False if it is taken. Otherwise writers wait for it, until leases__admit(). */
bool leases__exclude(int fd, const char *id);
void leases__admit(int fd, const char *id);
