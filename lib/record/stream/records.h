/* SPDX-License-Identifier: GPL-2.0-only */
/* The layouts of the kernel's records, and of a group's values in a sample or from read(). */
#pragma once

#include <string.h>

#include "base/build_id.h"
#include "record/plan/plan.h"

/* How FORK and EXIT begin. */
struct task_record {
	struct perf_event_header header;
	pid_t pid, parent_pid;
	pid_t tid, parent_tid;
};

/* The words that every planned sample begins with. */
struct sample_head {
	struct perf_event_header header;
	uint64_t id;
	uint64_t ip;
	pid_t pid;
	pid_t tid;
	uint64_t time;
};

struct comm_record {
	struct perf_event_header header;
	pid_t pid, tid;
	char comm[];
};

struct mmap2_record {
	struct perf_event_header header;
	pid_t pid, tid;
	uint64_t start, size, offset;
	union {
		struct {
			uint32_t major, minor;
			uint64_t inode, generation;
		};
		struct {
			uint8_t build_id_size, reserved[3];
			uint8_t build_id[BUILD_ID_MAX];
		};
	};
	uint32_t prot, flags;
	char path[];
};

struct cgroup_record {
	struct perf_event_header header;
	uint64_t id;
	char path[];
};

/* Whether a record has its fixed fields, and then a text that ends within it. */
static inline bool record__holds_text(const struct perf_event_header *record, size_t fixed)
{
	return record->size > fixed &&
	       memchr((const char *)record + fixed, 0, record->size - fixed);
}

#define READING_WORDS (3 + 3 * PLAN_MAX_GROUP_SIZE)

/* nr, the times if asked for, then value, id and maybe lost. */
struct reading {
	uint64_t nr;
	uint64_t enabled;
	uint64_t running;
	const uint64_t *values;
	size_t stride;
	const uint64_t *end;
};

static inline bool reading__parse(struct reading *reading, uint64_t format, const uint64_t *words,
				  const uint64_t *limit)
{
	size_t head = format & READ_TIMES ? 3 : 1;

	if (words + head > limit || words[0] > PLAN_MAX_GROUP_SIZE)
		return false;
	reading->nr = words[0];
	reading->enabled = head == 3 ? words[1] : 0;
	reading->running = head == 3 ? words[2] : 0;
	reading->values = words + head;
	reading->stride = format & PERF_FORMAT_LOST ? 3 : 2;
	reading->end = reading->values + reading->nr * reading->stride;
	return reading->end <= limit;
}
