// SPDX-License-Identifier: GPL-2.0-only
#include "perfdata/record.h"

#include <inttypes.h>
#include <stdarg.h>
#include <sys/mman.h>

#include "perfdata/cursor.h"
#include "perfdata/swap.h"

struct record_type {
	const char *name;
	/* The sizes of its leading numbers, for swapping; x is 8 bytes of text, * repeats the rest.
	 */
	const char *shape;
};

#define KERNEL(id, shape) [PERF_RECORD_##id] = { #id, shape }
#define TOOL(id, shape) [RECORD_##id] = { #id, shape }

static const struct record_type types[RECORD_TYPES_KNOWN] = {
	KERNEL(MMAP, "44888"),
	KERNEL(LOST, "88"),
	KERNEL(COMM, "44"),
	KERNEL(EXIT, "44448"),
	KERNEL(THROTTLE, "888"),
	KERNEL(UNTHROTTLE, "888"),
	KERNEL(FORK, "44448"),
	KERNEL(READ, "44*8"),
	KERNEL(SAMPLE, ""),
	KERNEL(MMAP2, "44888448844"),
	KERNEL(AUX, "888"),
	KERNEL(ITRACE_START, "44"),
	KERNEL(LOST_SAMPLES, "8"),
	KERNEL(SWITCH, ""),
	KERNEL(SWITCH_CPU_WIDE, "44"),
	KERNEL(NAMESPACES, "44*8"),
	KERNEL(KSYMBOL, "8422"),
	KERNEL(BPF_EVENT, "224"),
	KERNEL(CGROUP, "8"),
	KERNEL(TEXT_POKE, "822"),
	KERNEL(AUX_OUTPUT_HW_ID, "8"),
	TOOL(CALLCHAIN_DEFERRED, "*8"),
	TOOL(ATTR, ""),
	TOOL(EVENT_TYPE, "8"),
	TOOL(TRACING_DATA, "4"),
	TOOL(BUILD_ID, "4"),
	TOOL(FINISHED_ROUND, ""),
	TOOL(ID_INDEX, "*8"),
	TOOL(AUXTRACE_INFO, "44*8"),
	TOOL(AUXTRACE, "8884444"),
	TOOL(AUXTRACE_ERROR, "44444488"),
	TOOL(THREAD_MAP, "8*8xx"),
	TOOL(CPU_MAP, ""),
	TOOL(STAT_CONFIG, "*8"),
	TOOL(STAT, "844888"),
	TOOL(STAT_ROUND, "88"),
	TOOL(EVENT_UPDATE, "88"),
	TOOL(TIME_CONV, "88888"),
	TOOL(FEATURE, "8"),
	TOOL(COMPRESSED, ""),
	TOOL(FINISHED_INIT, ""),
	TOOL(COMPRESSED2, "8"),
	TOOL(BPF_METADATA, "x8"),
	TOOL(SCHEDSTAT_CPU, "842"),
	TOOL(SCHEDSTAT_DOMAIN, "8422"),
};

const char *record__name(uint32_t type)
{
	return type < ARRAY_SIZE(types) ? types[type].name : NULL;
}

int record__fault(const struct record *record, struct error *err, const char *stage,
		  const char *fmt, ...)
{
	char reason[256];
	va_list args;

	va_start(args, fmt);
	vsnprintf(reason, sizeof(reason), fmt, args);
	va_end(args);
	return error__set(err, EBADMSG,
			  "%s: %s offset %" PRIu64 " (%#" PRIx64 "), record of size %u and type "
			  "%s (%u): %s: %s",
			  record->file, record->packed ? "in the compressed data at" : "at",
			  record->offset, record->offset, record->size,
			  record__name(record->type) ?: "UNKNOWN", record->type, stage, reason);
}

static void decode_mmap(const struct record *record, struct cursor *in, struct record_fields *out)
{
	const uint8_t *id;

	out->start = cursor__u64(in);
	out->length = cursor__u64(in);
	out->file_offset = cursor__u64(in);
	if (record->type == PERF_RECORD_MMAP) {
		out->prot = PROT_READ | (record->misc & PERF_RECORD_MISC_MMAP_DATA ? 0 : PROT_EXEC);
		return;
	}
	if (!(record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID)) {
		out->major = cursor__u32(in);
		out->minor = cursor__u32(in);
		out->inode = cursor__u64(in);
		cursor__u64(in);
	} else if ((id = cursor__take(in, 4 + BUILD_ID_MAX))) {
		out->build_id.size = MIN(id[0], BUILD_ID_MAX);
		memcpy(out->build_id.bytes, id + 4, out->build_id.size);
	}
	out->prot = cursor__u32(in);
	out->flags = cursor__u32(in);
}

int record__decode(const struct record *record, struct record_fields *out, struct error *err)
{
	struct cursor in = { .at = record->data + RECORD_HEAD, .left = record->size - RECORD_HEAD };
	bool named = false;

	*out = (struct record_fields){ .name = "" };
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
	case PERF_RECORD_COMM:
		named = true;
		__attribute__((fallthrough));
	case PERF_RECORD_READ:
	case PERF_RECORD_NAMESPACES:
	case PERF_RECORD_ITRACE_START:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		out->pid = cursor__u32(&in);
		out->tid = cursor__u32(&in);
		if (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2)
			decode_mmap(record, &in, out);
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		out->pid = cursor__u32(&in);
		out->ppid = cursor__u32(&in);
		out->tid = cursor__u32(&in);
		out->ptid = cursor__u32(&in);
		/* The first kernels wrote no time. */
		out->time = in.left ? cursor__u64(&in) : 0;
		break;
	case PERF_RECORD_LOST:
		out->id = cursor__u64(&in);
		__attribute__((fallthrough));
	case PERF_RECORD_LOST_SAMPLES:
		out->lost = cursor__u64(&in);
		break;
	case PERF_RECORD_THROTTLE:
	case PERF_RECORD_UNTHROTTLE:
		out->time = cursor__u64(&in);
		out->id = cursor__u64(&in);
		break;
	case PERF_RECORD_CGROUP:
		out->id = cursor__u64(&in);
		named = true;
		break;
	case PERF_RECORD_KSYMBOL:
		out->start = cursor__u64(&in);
		out->length = cursor__u32(&in);
		cursor__u16(&in);
		out->flags = cursor__u16(&in);
		named = true;
		break;
	default:
		break;
	}
	if (named)
		out->name = cursor__text(&in, in.left);
	if (in.overrun)
		return record__fault(record, err, "decoding", "its fields do not fit in it");
	return 0;
}

static void swap_cpu_map(uint8_t *at, size_t size)
{
	enum {
		LIST,
		MASK,
		RANGE
	};

	if (size < 6)
		return;
	fields__swap("2", at, size);
	if (load_u16(at) == LIST) {
		fields__swap("*2", at + 2, size - 2);
	} else if (load_u16(at) == RANGE) {
		fields__swap("22", at + 4, size - 4);
	} else if (load_u16(at) == MASK) {
		fields__swap("22", at + 2, size - 2);
		fields__swap(load_u16(at + 4) == 4 ? "*4" : "4*8", at + 6, size - 6);
	}
}

void record__swap_body(uint8_t *data, size_t size)
{
	enum {
		UPDATE_SCALE = 1,
		UPDATE_CPUS = 3
	};
	struct perf_event_header head;
	uint8_t *body = data + sizeof(head);

	memcpy(&head, data, sizeof(head));
	if (head.type == PERF_RECORD_MMAP2 && head.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		fields__swap("44888xxx44", body, size);
	} else if (head.type == RECORD_ATTR && size >= PERF_ATTR_SIZE_VER0) {
		size_t attr_size = MIN(bswap_32(load_u32(body + 4)) ?: PERF_ATTR_SIZE_VER0, size);

		attr__swap(body, attr_size);
		fields__swap("*8", body + attr_size, size - attr_size);
	} else if (head.type == RECORD_CPU_MAP) {
		swap_cpu_map(body, size);
	} else if (record__name(head.type)) {
		fields__swap(types[head.type].shape, body, size);
	}

	if (head.type == RECORD_EVENT_UPDATE && size > 16 && load_u64(body) == UPDATE_SCALE)
		fields__swap("8", body + 16, size - 16);
	if (head.type == RECORD_EVENT_UPDATE && size > 16 && load_u64(body) == UPDATE_CPUS)
		swap_cpu_map(body + 16, size - 16);
}
