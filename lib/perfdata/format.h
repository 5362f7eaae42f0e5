/* SPDX-License-Identifier: GPL-2.0-only */
/* The numbers of the perf.data format that the kernel's headers lack. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>
#include <string.h>

/* "PERFILE2" as a little-endian number, so that its bytes tell the writer's byte order. */
#define FORMAT_MAGIC UINT64_C(0x32454c4946524550)
/* The first magic is text, and the same in both byte orders. */
#define FORMAT_MAGIC_V1 "PERFFILE"

#define FEATURE_BITS 256
#define RECORD_MAX_SIZE UINT16_MAX
#define READ_TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

/* The most that we compress at once, and so the most that a reader must hold. */
#define PACKER_MAX_INPUT (256 * 1024)

/* Limits on what a file may claim. */
#define MAX_ATTR_SIZE 4096
#define MAX_EVENTS 16384
#define MAX_IDS (4 << 20)
#define MAX_FEATURES_SIZE (256 << 20)
#define MAX_CHUNK_SIZE (256 << 20)
#define MAX_DATA_FILES 8192

/* Records that tools write; the kernel's own are PERF_RECORD_*. */
enum {
	RECORD_CALLCHAIN_DEFERRED = 22, /* the kernel's, but newer than most headers */
	RECORD_FIRST_TOOL = 64,
	RECORD_ATTR = 64,
	RECORD_EVENT_TYPE,
	RECORD_TRACING_DATA,
	RECORD_BUILD_ID,
	RECORD_FINISHED_ROUND,
	RECORD_ID_INDEX,
	RECORD_AUXTRACE_INFO,
	RECORD_AUXTRACE,
	RECORD_AUXTRACE_ERROR,
	RECORD_THREAD_MAP,
	RECORD_CPU_MAP,
	RECORD_STAT_CONFIG,
	RECORD_STAT,
	RECORD_STAT_ROUND,
	RECORD_EVENT_UPDATE,
	RECORD_TIME_CONV,
	RECORD_FEATURE,
	RECORD_COMPRESSED,
	RECORD_FINISHED_INIT,
	RECORD_COMPRESSED2,
	RECORD_BPF_METADATA,
	RECORD_SCHEDSTAT_CPU,
	RECORD_SCHEDSTAT_DOMAIN,
	RECORD_TYPES_KNOWN
};

/* The kind of EVENT_UPDATE that names an event. */
#define UPDATE_NAME 2

enum feature_id {
	FEATURE_TRACING_DATA = 1,
	FEATURE_BUILD_ID,
	FEATURE_HOSTNAME,
	FEATURE_OSRELEASE,
	FEATURE_VERSION,
	FEATURE_ARCH,
	FEATURE_NRCPUS,
	FEATURE_CPUDESC,
	FEATURE_CPUID,
	FEATURE_TOTAL_MEM,
	FEATURE_CMDLINE,
	FEATURE_EVENT_DESC,
	FEATURE_CPU_TOPOLOGY,
	FEATURE_NUMA_TOPOLOGY,
	FEATURE_BRANCH_STACK,
	FEATURE_PMU_MAPPINGS,
	FEATURE_GROUP_DESC,
	FEATURE_AUXTRACE,
	FEATURE_STAT,
	FEATURE_CACHE,
	FEATURE_SAMPLE_TIME,
	FEATURE_MEM_TOPOLOGY,
	FEATURE_CLOCKID,
	FEATURE_DIR_FORMAT,
	FEATURE_BPF_PROG_INFO,
	FEATURE_BPF_BTF,
	FEATURE_COMPRESSED,
	FEATURE_CPU_PMU_CAPS,
	FEATURE_CLOCK_DATA,
	FEATURE_HYBRID_TOPOLOGY,
	FEATURE_PMU_CAPS,
	FEATURE_CPU_DOMAIN_INFO,
	FEATURE_E_MACHINE,
	FEATURE_CLN_SIZE,
	FEATURE_MEMORY_RANGES,
	FEATURES_KNOWN
};

/* The end marker that we write in a pipe. perf 6.1 to 6.12 refuse any other id. */
#define FEATURE_END_MARKER 32

/* In the misc field of a BUILD_ID record: the byte after the id holds its length. */
#define BUILD_ID_HAS_SIZE (1 << 15)

struct section {
	uint64_t offset;
	uint64_t size;
};

struct pipe_header {
	uint64_t magic;
	uint64_t size;
};

struct file_header {
	uint64_t magic;
	uint64_t size;
	uint64_t attr_size; /* of an attr and the section of its ids */
	struct section attrs;
	struct section data;
	struct section event_types;
	uint64_t features[FEATURE_BITS / 64];
};

/* A CGROUP record with this added to a cgroup's id has that one's labels for its path. */
#define CGROUP_LABELS_BIT (UINT64_C(1) << 63)

/* Nothing in a file is sure to be aligned. */
typedef uint64_t unaligned_u64 __attribute__((aligned(1)));

#define DEFINE_ACCESS(bits)                                              \
	static inline uint##bits##_t load_u##bits(const void *at)        \
	{                                                                \
		uint##bits##_t value;                                    \
		memcpy(&value, at, sizeof(value));                       \
		return value;                                            \
	}                                                                \
	static inline void store_u##bits(void *at, uint##bits##_t value) \
	{                                                                \
		memcpy(at, &value, sizeof(value));                       \
	}
DEFINE_ACCESS(16)
DEFINE_ACCESS(32)
DEFINE_ACCESS(64)
