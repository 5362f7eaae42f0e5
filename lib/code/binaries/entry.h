/* SPDX-License-Identifier: GPL-2.0-only */
/* The .debug directory: saved binaries and symbol lists, where `perf --buildid-dir` looks. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "base/build_id.h"
#include "base/clock.h"
#include "base/error.h"
#include "code/binaries/binary_sum.h"
#include "code/binaries/layout.h"

#define BINARY_MAX_SIZE (UINT64_C(2) << 30)

/* All that return an int give 0, or a descriptor where they say so, or a negative errno. */

/* Shows a collector that is under way that it has been used. False if it is not saved. */
bool binaries__touch(const struct binary_key *key);
/* True if it is saved, and that is known to be sound without reading it. */
bool binaries__known_sound(const struct binary_key *key);
/* -ENOENT if it is not saved, -ENOKEY if it has no checksum, -EBADMSG if it is damaged. */
int binaries__check(const struct binary_key *key);
/* Keeps other writers off its entry until the returned descriptor is closed. */
int binaries__lock(const struct binary_key *key);

/* What came of seeing to one of them. */
struct save_outcome {
	int error;
	bool saved; /* where there was none, or a damaged one */
	bool was_damaged;
	uint64_t growth; /* bytes */
};

/* A file on its way in. It gets its name only once it is whole and on the disk. */
struct binary_draft {
	int fd;
	char temporary[PATH_MAX];
	struct digest digest; /* once it is committed */
};

#define autodraft __attribute__((cleanup(binaries__abandon)))

/* The caller holds a lease on the id, and for the commit the entry's lock. */
int binaries__begin(const struct binary_key *key, struct binary_draft *draft);
/* Copies a range to the same place in another file. -ESTALE if the source ends first. */
int binaries__copy(int to, int from, uint64_t start, uint64_t end);
int binaries__commit(const struct binary_key *key, struct binary_draft *draft);
/* Throws away a draft that was not committed. */
void binaries__abandon(struct binary_draft *draft);
