/* SPDX-License-Identifier: GPL-2.0-only */
/* Decodes samples, and the sample_id that trails the kernel's other records. */
#pragma once

#include "perfdata/record.h"

struct sample_regs {
	uint64_t abi; /* PERF_SAMPLE_REGS_ABI_* */
	uint64_t mask;
	size_t count; /* one value for each bit of the mask, or none */
	const unaligned_u64 *values;
};

struct sample_bytes {
	const uint8_t *data;
	size_t size;
};

/* Pointers lead into the record. Absent fields are 0, but pid, tid and cpu, which are -1. */
struct sample {
	uint64_t fields; /* the PERF_SAMPLE_* that it has */
	uint64_t id, stream_id;
	uint64_t ip, addr, time;
	uint64_t period; /* the attr's fixed period, or 1, where the sample has none */
	int32_t pid, tid, cpu;

	uint64_t read_format;
	uint64_t time_enabled, time_running;
	size_t nr_values; /* see sample__value() */
	const unaligned_u64 *values;

	size_t nr_frames; /* the PERF_CONTEXT_* marks included */
	const unaligned_u64 *frames;

	size_t nr_branches;
	const unaligned_u64 *branches; /* from, to and flags for each */
	const unaligned_u64 *branch_counters;
	uint64_t branch_index;

	struct sample_bytes raw;   /* in the byte order that the tracing data states */
	struct sample_bytes stack; /* only the part that the kernel filled */
	struct sample_bytes aux;
	struct sample_regs user_regs, intr_regs;
	uint64_t weight, data_source, transaction, phys_addr, cgroup;
	uint64_t data_page_size, code_page_size;
};

struct sample_value {
	uint64_t value; /* as stored: a running sum */
	uint64_t id;
	uint64_t lost;
};

/* Decodes a SAMPLE. Of any other record it decodes the trailer, if there is one. */
int sample__decode(const struct header *header, const struct record *record, struct sample *sample,
		   struct error *err);

static inline struct sample_value sample__value(const struct sample *sample, size_t index)
{
	uint64_t format = sample->read_format;
	bool has_id = format & PERF_FORMAT_ID, has_lost = format & PERF_FORMAT_LOST;
	const unaligned_u64 *at = sample->values + index * (1 + has_id + has_lost);
	struct sample_value value = { .value = *at++ };

	if (!(format & PERF_FORMAT_GROUP))
		at += !!(format & PERF_FORMAT_TOTAL_TIME_ENABLED) +
		      !!(format & PERF_FORMAT_TOTAL_TIME_RUNNING);
	value.id = has_id ? *at++ : 0;
	value.lost = has_lost ? *at : 0;
	return value;
}

/* Sets the event and time of one of the kernel's records, without decoding the rest. */
void sample__place(const struct header *header, struct record *record);

/* Turns any record from the other byte order, in place. Its head is done already. */
void sample__swap_record(const struct header *header, uint8_t *data);

/*
 * Whether an event counted in tasks, wherever they ran, and not on whole CPUs or in a cgroup. Only
 * such an event can be enabled on exec, so our files mark them all with that flag.
 */
static inline bool attr__follows_tasks(const struct perf_event_attr *attr)
{
	return attr->enable_on_exec || !(attr->sample_type & PERF_SAMPLE_CPU);
}
