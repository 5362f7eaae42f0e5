/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The checksums of what is saved in .debug. They lie apart, in .debug/.checksums, so the saved
 * files stay as perf wants them. Each call takes the path of the saved file.
 */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "perfdata/checksum.h"

struct binary_sum {
	uint64_t size; /* a JIT list may be longer, while it is being added to */
	uint64_t value;
	bool partial; /* a JIT list whose later state there was no room for */
};

/* The sum of a file's first bytes, which can be carried on. */
struct digest {
	XXH64_state_t state;
	uint64_t size;
};

/* All that return an int give 0 or a negative errno. */

/* These read up to end: from the file's start, or on. -ENODATA if the file ends first. */
int digest__begin(struct digest *digest, int fd, uint64_t end);
int digest__read(struct digest *digest, int fd, uint64_t end);
struct binary_sum digest__sum(const struct digest *digest);

static inline bool binary_sum__equal(struct binary_sum a, struct binary_sum b)
{
	return a.size == b.size && a.value == b.value;
}

/* These two give -ENOKEY if the file has no checksum, and -EBADMSG for damage. */
int binary_sum__read(const char *saved, struct binary_sum *sum);
/* Reads the whole file, which is open as fd. */
int binary_sum__check(const char *saved, int fd, struct binary_sum *sum);

/* With replacing, the file that is there now stays valid, as the new one has yet to be renamed. */
int binary_sum__write(const char *saved, struct binary_sum sum, bool replacing);

/* Notes that the file, as status shows it, was found sound. */
void binary_sum__note_sound(const char *saved, const struct stat *status);
/* True if that was noted within a day, and neither the file nor its checksum has changed since. */
bool binary_sum__known_sound(const char *saved);
