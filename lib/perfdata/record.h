/* SPDX-License-Identifier: GPL-2.0-only */
/* A record as a reader gives it, and the decoding of all but samples. */
#pragma once

#include "perfdata/header.h"

struct record {
	const uint8_t *data; /* with its 8-byte head, in this host's byte order; may be unaligned */
	uint32_t type;
	uint16_t misc;
	uint16_t size;
	int event;	       /* an index into the header's events, or -1 */
	bool packed;	       /* it came out of the compressed record at offset */
	uint64_t time;	       /* 0 if it has none */
	uint64_t payload_size; /* of what follows an AUXTRACE record, outside its size */
	uint64_t offset;
	const char *file;
};

#define RECORD_HEAD sizeof(struct perf_event_header)

/* Without PERF_RECORD_; NULL for a type that we do not know. */
const char *record__name(uint32_t type);

/* Whether the type is one by which a pipe carries what a file keeps in its header. */
static inline bool record__is_header(uint32_t type)
{
	return (type >= RECORD_ATTR && type <= RECORD_BUILD_ID) || type == RECORD_FEATURE;
}

static inline bool record__is_compressed(uint32_t type)
{
	return type == RECORD_COMPRESSED || type == RECORD_COMPRESSED2;
}

/* Sets an error that gives the file, offset, size, type and stage. Returns -EBADMSG. */
int record__fault(const struct record *record, struct error *err, const char *stage,
		  const char *fmt, ...) printf_like(4, 5);

/* The fields of the kernel's other records. Those that a type lacks are 0, or "" for the name. */
struct record_fields {
	int32_t pid, tid;	  /* COMM, MMAP*, FORK, EXIT, READ, NAMESPACES, SWITCH_CPU_WIDE */
	int32_t ppid, ptid;	  /* FORK, EXIT */
	uint64_t time;		  /* FORK, EXIT, THROTTLE, UNTHROTTLE */
	uint64_t id;		  /* an event's in LOST and *THROTTLE; a cgroup's in CGROUP */
	uint64_t lost;		  /* LOST, LOST_SAMPLES */
	uint64_t start, length;	  /* MMAP*, KSYMBOL */
	uint64_t file_offset;	  /* MMAP* */
	uint32_t major, minor;	  /* MMAP2 without a build-id */
	uint64_t inode;		  /* likewise */
	struct build_id build_id; /* MMAP2 */
	uint32_t prot, flags;	  /* MMAP2; prot for MMAP too, and flags for KSYMBOL */
	const char *name;	  /* COMM, MMAP*, CGROUP, KSYMBOL; points into the record */
};

int record__decode(const struct record *record, struct record_fields *fields, struct error *err);

/*
 * Turns size bytes after a record's head, which are its body less any sample_id, from the other
 * byte order, in place. The head is done already.
 */
void record__swap_body(uint8_t *data, size_t size);
