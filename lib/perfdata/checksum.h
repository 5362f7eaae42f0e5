/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The two checksums of a sealed file. The body's covers all from the end of the file header to
 * the end of the records. The other covers the rest, and so is cheap for who wants only that.
 */
#pragma once

/* Inlined, so that a program that links our static library needs no other for it. */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/buf.h"
#include "perfdata/format.h"

/*
 * The trailer has "XXH64SUM", and the header "X" as the offset of the empty table of event types.
 * Either alone marks a file, so damage to one cannot hide the checksums. quipper wants that offset
 * within the file, and no other writer puts it within the header. Format 2 has the long mark twice.
 */
#define CHECKSUM_MAGIC UINT64_C(0x4d55533436485858)
#define CHECKSUM_MARK 'X'

/* The last bytes of the file, dressed as a record like all that follows the data. */
struct checksum_trailer {
	struct perf_event_header head;
	uint64_t magic;
	uint64_t body;
	uint64_t rest;
};

/* The sum of a body, fed with a file's bytes from its first on. It may be copied. */
struct checksum {
	XXH64_state_t state;
	uint64_t size; /* of the file so far */
};

void checksum__begin(struct checksum *sum);
void checksum__add(struct checksum *sum, const void *data, size_t size);
/* Adds what the file has from sum->size up to end. Returns 0 or a negative errno. */
int checksum__add_file(struct checksum *sum, int fd, uint64_t base, uint64_t end);
uint64_t checksum__value(const struct checksum *sum);

/* Marks the header, and appends the trailer to the tail: all that follows the body. */
void checksum__seal(const struct checksum *body, struct file_header *start, struct buf *tail);

struct checksum_verdict {
	bool present;
	uint64_t value; /* of the whole file, as it is stored */
	/* What does not match, in words, and where that begins. NULL if all is well. */
	const char *damage;
	uint64_t offset;
};

/* Checks the file of this size that begins at base. Returns 0 or a negative errno. */
int checksum__check(int fd, uint64_t base, uint64_t size, bool with_body,
		    struct checksum_verdict *verdict);
