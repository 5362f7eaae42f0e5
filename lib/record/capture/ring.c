// SPDX-License-Identifier: GPL-2.0-only
#include "record/capture/ring.h"

#include <fcntl.h>
#include <perf/core.h>
#include <perf/cpumap.h>
#include <perf/evlist.h>
#include <perf/evsel.h>
#include <perf/mmap.h>
#include <perf/threadmap.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>

#define PREFETCH_DISTANCE 2048
/* A record this large is mostly room for a stack. What is read next is its end, and what follows.
 */
#define LARGE_RECORD 8192
/* More than the records that one CPU can have begun to write, one interrupting the other. */
#define UNFINISHED_BYTES (256 * 1024)
#define TRAILER_FIELDS                                                                         \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_STREAM_ID | \
	 PERF_SAMPLE_CPU)

static int print_nothing(enum libperf_print_level level, const char *fmt, va_list args)
{
	(void)level;
	(void)fmt;
	(void)args;
	return 0;
}

static struct perf_evsel *new_owner(const struct perf_event_attr *like, size_t watermark)
{
	/* libperf copies an attr of its own size, which may be larger than our header's. */
	union {
		char zeros[512];
		struct perf_event_attr attr;
	} padded = { { 0 } };

	padded.attr = (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(padded.attr),
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = like->sample_type & TRAILER_FIELDS,
		.read_format = PERF_FORMAT_ID,
		.disabled = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.comm = 1,
		.sample_id_all = 1,
		.watermark = 1,
		.wakeup_watermark = watermark,
		.use_clockid = like->use_clockid,
		.clockid = like->clockid,
	};
	return perf_evsel__new(&padded.attr);
}

/* libperf shows no descriptors, so the owner's is found by its event id. */
static int find_descriptor(struct perf_evsel *owner, int guess)
{
	struct perf_counts_values counts = { 0 };
	int limit = getdtablesize();

	if (perf_evsel__read(owner, 0, 0, &counts))
		return -EIO;
	for (int i = 0; i < limit; i++) {
		int fd = (MAX(guess, 0) + i) % limit;
		uint64_t id;

		if (!ioctl(fd, PERF_EVENT_IOC_ID, &id) && id == counts.id)
			return fcntl(fd, F_SETFD, FD_CLOEXEC) ? -errno : fd;
	}
	return -EBADF;
}

static int lowest_free_descriptor(void)
{
	autoclose int fd = open("/", O_PATH | O_CLOEXEC);

	return fd;
}

int ring__open(struct ring **opened, const struct lane *lane, const struct perf_event_attr *like,
	       size_t size, size_t watermark)
{
	CLEANUP(ring__close) struct ring *ring = calloc(1, sizeof(*ring));
	int guess = lowest_free_descriptor(), ret;
	struct perf_evsel *owner;
	char cpu[16];

	if (!ring)
		return -ENOMEM;
	libperf_init(print_nothing);
	snprintf(cpu, sizeof(cpu), "%u", lane->cpu);
	ring->lane = *lane;
	ring->size = size;
	ring->alarm_level = (size + watermark) / 2;
	ring->brim = size - MAX(MIN(size / 2, UNFINISHED_BYTES),
				MIN(size, like->sample_stack_user + 4096));
	ring->cpu_map = perf_cpu_map__new(cpu);
	ring->thread_map = perf_thread_map__new_dummy();
	ring->evlist = perf_evlist__new();
	if (!ring->cpu_map || !ring->thread_map || !ring->evlist)
		return -ENOMEM;
	owner = new_owner(like, watermark);
	if (!owner)
		return -ENOMEM;

	perf_thread_map__set_pid(ring->thread_map, 0, gettid());
	perf_evlist__add(ring->evlist, owner);
	perf_evlist__set_maps(ring->evlist, ring->cpu_map, ring->thread_map);
	ret = perf_evlist__open(ring->evlist);
	if (ret)
		return ret;
	ring->fd = find_descriptor(owner, guess);
	if (ring->fd < 0)
		return ring->fd;
	if (perf_evlist__mmap(ring->evlist, (int)(size / getpagesize())))
		return errno == EPERM || errno == ENOMEM ? -ENOBUFS : -errno;

	ring->map = perf_evlist__next_mmap(ring->evlist, NULL, false);
	*opened = TAKE_PTR(ring);
	return 0;
}

void ring__close(struct ring *ring)
{
	if (!ring)
		return;
	perf_evlist__delete(ring->evlist);
	perf_cpu_map__put(ring->cpu_map);
	perf_thread_map__put(ring->thread_map);
	free(ring->lane.baseline);
	free(ring->pacing);
	free(ring);
}

static uint64_t head_of(const struct ring *ring)
{
	return __atomic_load_n(&ring->control->data_head, __ATOMIC_RELAXED);
}

/*
 * perf_mmap__consume() would also hand back a record that waits for the next pass. And in a libperf
 * from before November 2026, perf_mmap__read_done() skips all that are unread.
 */
static void release(struct ring *ring, uint64_t to)
{
	uint64_t head;

	__atomic_store_n(&ring->control->data_tail, to, __ATOMIC_RELEASE);
	/* It has only filled since the last time, so it is now at its fullest. */
	head = head_of(ring);
	if (head - TAKE(ring->released_to, to) > ring->brim) {
		ring->may_hide_loss = true;
		ring->head_when_full = head;
	} else if (head - ring->head_when_full > ring->size - ring->brim) {
		ring->may_hide_loss = false;
	}
}

void ring__next(struct ring *ring)
{
	const char *ahead;
	size_t size;

	/* Hand space back as we go, but not for each record: the kernel's CPU reads that line. */
	if (ring->read_to - ring->released_to >= ring->size / 16)
		release(ring, ring->read_to);
	ring->record = (const struct perf_event_header *)perf_mmap__read_event(ring->map);
	if (!ring->record)
		return;
	/* Another CPU wrote these lines, and the hardware stops fetching ahead at each page. */
	size = ring->record->size;
	ahead = (const char *)ring->record + (size < LARGE_RECORD ? PREFETCH_DISTANCE : size - 64);
	for (size_t at = 0; at < MIN(size, 512); at += 64)
		__builtin_prefetch(ahead + at);
	ring->time = lane__time(&ring->lane, ring->record);
	ring->read_to += size;
	ring->pass_bytes += size;
}

void ring__begin(struct ring *ring, bool resumed)
{
	if (!resumed)
		ring->pass_bytes = 0;
	if (!perf_mmap__read_init(ring->map) && !ring->record)
		ring__next(ring);
	/* libperf does not show the control page, but the very first record lies just after it. */
	if (!ring->control && ring->record)
		ring->control = (void *)((char *)ring->record - getpagesize());
	if (ring->control && !resumed)
		ring->head_at_begin = head_of(ring);
}

bool ring__is_overflowing(const struct ring *ring)
{
	uint64_t head = head_of(ring);

	return head - ring->read_to > ring->alarm_level &&
	       head - ring->head_at_begin > ring->pass_bytes / 2 + ring->size / 32;
}

void ring__end(struct ring *ring)
{
	uint64_t taken = ring->read_to - (ring->record ? ring->record->size : 0);

	if (taken != ring->released_to)
		release(ring, taken);
}

static void write_comm_record(struct ring *ring)
{
	char name[COMM_SIZE];

	if (prctl(PR_GET_NAME, name) || ioctl(ring->fd, PERF_EVENT_IOC_ENABLE, 0))
		return;
	prctl(PR_SET_NAME, name);
	ioctl(ring->fd, PERF_EVENT_IOC_DISABLE, 0);
}

void ring__reveal_loss(struct ring *ring)
{
	cpu_set_t before[MAX_CPUS / CPU_SETSIZE], only[MAX_CPUS / CPU_SETSIZE] = { 0 };

	CPU_SET_S(ring->lane.cpu, sizeof(only), only);
	if (sched_getaffinity(0, sizeof(before), before) ||
	    sched_setaffinity(0, sizeof(only), only))
		return;

	/* A write that came first has done the job, and ours could now be dropped and counted. */
	ring__begin(ring, false);
	if (!ring->record)
		write_comm_record(ring);
	ring__end(ring);
	sched_setaffinity(0, sizeof(before), before);
}
