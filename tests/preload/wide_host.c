// SPDX-License-Identifier: GPL-2.0-only
/*
 * For `record` with a cgroup, one clock and stack copies. Alone, $WIDE_SAMPLES is the file to which
 * the samples in the kernel's rings are copied.
 *
 * With $WIDE_CPUS, the host seems to have that many CPUs. Their events and rings are opened on the
 * real ones but take nothing, and a thread writes that file's samples to rings of the same size,
 * at the event's frequency for each CPU. After $WIDE_SECONDS it puts its figures in $WIDE_RESULT
 * and ends the recording. With $WIDE_STALL_MS, the drain thread oversleeps by so much each second.
 */
#undef _FILE_OFFSET_BITS /* libperf may call either mmap */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define REAL(name) ((typeof(name) *)dlsym(RTLD_NEXT, #name))
#define SEC UINT64_C(1000000000)
#define MAX_CPUS 2048
#define MAX_FDS 16384
#define MAX_SAMPLES 65536

/* Where a sample has its fields, in words. Its last two are the copy's size and the cgroup. */
enum {
	PID = 3,
	TIME,
	CPU
};

static struct ring {
	struct perf_event_mmap_page *control;
	uint64_t *words;
	uint64_t size, watermark, head, last_wakeup, lost;
	atomic_bool ready;
	atomic_bool polled;
} rings[MAX_CPUS], *ring_of[MAX_FDS];

static long nr_cpus, real_cpus;
static struct perf_event_attr sampling;
static const uint64_t *samples[MAX_SAMPLES];
static size_t nr_samples;
static pthread_t drainer;
static int doorbell;
static atomic_ulong polls;

static long setting(const char *name)
{
	return atol(getenv(name) ?: "0");
}

static uint64_t now_by(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * SEC + now.tv_nsec;
}

__attribute__((constructor)) static void begin(void)
{
	nr_cpus = MIN(setting("WIDE_CPUS"), MAX_CPUS);
	real_cpus = REAL(sysconf)(_SC_NPROCESSORS_ONLN);
	unsetenv("LD_PRELOAD");
}

long sysconf(int name)
{
	return name == _SC_NPROCESSORS_ONLN && nr_cpus ? nr_cpus : REAL(sysconf)(name);
}

int open64(const char *path, int flags, ...)
{
	va_list list;
	int mode, fd;

	va_start(list, flags);
	mode = flags & (O_CREAT | O_TMPFILE) ? va_arg(list, int) : 0;
	va_end(list);
	if (!nr_cpus || (strcmp(path, "/sys/devices/system/cpu/online") != 0 &&
			 strcmp(path, "/sys/devices/system/cpu/present") != 0))
		return openat(AT_FDCWD, path, flags, mode);
	fd = memfd_create("cpus", MFD_CLOEXEC);
	dprintf(fd, "0-%ld\n", nr_cpus - 1);
	lseek(fd, 0, SEEK_SET);
	return fd;
}

static long open_event(struct perf_event_attr attr, const long *args)
{
	int cpu = (int)args[2];
	long fd;

	if (attr.sample_stack_user)
		sampling = attr;
	if (nr_cpus && attr.sample_stack_user)
		attr.config = PERF_COUNT_SW_DUMMY;
	if (cpu >= real_cpus)
		attr.comm = attr.comm_exec = attr.mmap = attr.mmap2 = attr.task = attr.cgroup = 0;
	attr.size = sizeof(attr);
	fd = REAL(syscall)(SYS_perf_event_open, &attr, args[1], cpu % real_cpus, args[3], args[4]);
	if (fd < 0 || fd >= MAX_FDS)
		return fd;
	/* A ring's owner has the watermark, and for the side band no CPU. */
	ring_of[fd] = attr.watermark && attr.sample_type & PERF_SAMPLE_CPU ? &rings[cpu] : NULL;
	if (ring_of[fd])
		ring_of[fd]->watermark = attr.wakeup_watermark;
	return fd;
}

long syscall(long number, ...)
{
	long args[6];
	va_list list;

	va_start(list, number);
	for (int i = 0; i < 6; i++)
		args[i] = va_arg(list, long);
	va_end(list);
	if (number == SYS_perf_event_open)
		return open_event(*(struct perf_event_attr *)args[0], args);
	return REAL(syscall)(number, args[0], args[1], args[2], args[3], args[4], args[5]);
}

void *mmap64(void *address, size_t size, int protection, int flags, int fd, off64_t offset)
{
	struct ring *ring = fd >= 0 && fd < MAX_FDS ? ring_of[fd] : NULL;
	void *memory = REAL(mmap64)(address, size, protection, flags, fd, offset);

	if (!ring || memory == MAP_FAILED)
		return memory;
	if (nr_cpus) {
		/* The kernel's rings have small pages too. */
		memory = REAL(mmap64)(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		if (memory == MAP_FAILED)
			err(1, "wide_host");
		madvise(memory, size, MADV_NOHUGEPAGE);
		memset(memory, 0, size);
	}
	ring->control = memory;
	ring->words = (uint64_t *)((char *)memory + getpagesize());
	ring->size = size - getpagesize();
	/* On a real host, the rings do not reach their marks all together. */
	ring->last_wakeup = -(random() % ring->watermark);
	return memory;
}

void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	return mmap64(address, size, protection, flags, fd, offset);
}

static uint64_t *word_at(const struct ring *ring, uint64_t position)
{
	return &ring->words[(position & (ring->size - 1)) / 8];
}

static void copy_out(struct ring *ring, FILE *file)
{
	uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);

	for (; ring->head < head; ring->head += 8)
		fwrite_unlocked(word_at(ring, ring->head), 8, 1, file);
	fflush(file);
}

/* Takes those of the processes that still live, since the others have no maps to be found. */
static void load_samples(void)
{
	int fd = open(getenv("WIDE_SAMPLES"), O_RDONLY | O_CLOEXEC);
	off_t size = lseek(fd, 0, SEEK_END);
	char *bytes = REAL(mmap64)(NULL, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);

	for (off_t at = 0; bytes != MAP_FAILED && at < size && nr_samples < MAX_SAMPLES;) {
		const struct perf_event_header *header = (const void *)(bytes + at);
		const uint64_t *words = (const uint64_t *)header;

		if (header->type == PERF_RECORD_SAMPLE && !kill((pid_t)words[PID], 0))
			samples[nr_samples++] = words;
		at += header->size;
	}
	if (!nr_samples)
		errx(1, "wide_host: no samples");
	close(fd);
}

/* It goes past the caches, as the drain thread of a wide host shares none with most CPUs. */
static void put(struct ring *ring, const uint64_t *words, size_t count)
{
	for (size_t i = 0; i < count; i++, ring->head += 8) {
#ifdef __x86_64__
		__builtin_ia32_movnti64((long long *)word_at(ring, ring->head),
					(long long)words[i]);
#else
		*word_at(ring, ring->head) = words[i];
#endif
	}
}

/* By the kernel's rules for room, for telling of a loss and for waking a poll. */
static void write_sample(struct ring *ring, const uint64_t *sample)
{
	size_t size = ((const struct perf_event_header *)sample)->size, count = size / 8;
	uint64_t tail = __atomic_load_n(&ring->control->data_tail, __ATOMIC_ACQUIRE);
	uint64_t own[] = { now_by(CLOCK_MONOTONIC), ring - rings };
	size_t unfilled = size > sampling.sample_stack_user ?
				  (sampling.sample_stack_user - sample[count - 2]) / 8 :
				  0;
	struct {
		struct perf_event_header header;
		uint64_t id, count, pid, time, cpu, identifier;
	} lost = { { PERF_RECORD_LOST, 0, sizeof(lost) },
		   .count = ring->lost,
		   .time = own[0],
		   .cpu = own[1] };

	if (ring->head + size + (ring->lost ? sizeof(lost) : 0) - tail >= ring->size) {
		ring->lost++;
		return;
	}
	put(ring, (const uint64_t *)&lost, ring->lost ? sizeof(lost) / 8 : 0);
	ring->lost = 0;
	put(ring, sample, TIME);
	put(ring, own, 2);
	put(ring, sample + CPU + 1, count - CPU - 1 - unfilled - 2);
	ring->head += 8 * unfilled;
	put(ring, sample + count - 2, 2);
	atomic_thread_fence(memory_order_seq_cst);
	__atomic_store_n(&ring->control->data_head, ring->head, __ATOMIC_RELEASE);

	if (ring->head - ring->last_wakeup > ring->watermark) {
		ring->last_wakeup += ring->watermark;
		ring->ready = true;
		if (ring->polled)
			eventfd_write(doorbell, 1);
	}
}

static void *feed(void *unused)
{
	uint64_t rate = nr_cpus * sampling.sample_freq, total = rate * setting("WIDE_SECONDS");
	uint64_t began = now_by(CLOCK_MONOTONIC), cpu_before;
	unsigned long polls_before = polls;
	clockid_t drain_clock;
	FILE *result;

	pthread_getcpuclockid(drainer, &drain_clock);
	cpu_before = now_by(drain_clock);
	for (uint64_t i = 0; i < total; i++) {
		while (now_by(CLOCK_MONOTONIC) < began + i * SEC / rate)
			usleep(100);
		write_sample(&rings[i % nr_cpus], samples[random() % nr_samples]);
	}
	result = fopen(getenv("WIDE_RESULT"), "we");
	if (!result)
		err(1, "wide_host");
	fprintf(result,
		"{\"offered\": %ju, \"different\": %zu, \"seconds\": %f, \"cpu\": %f, "
		"\"polls\": %lu, \"ring\": %ju}\n",
		(uintmax_t)total, nr_samples, (double)(now_by(CLOCK_MONOTONIC) - began) / SEC,
		(double)(now_by(drain_clock) - cpu_before) / SEC, polls - polls_before,
		(uintmax_t)rings->size);
	fclose(result);
	kill(getpid(), SIGTERM);
	return unused;
}

static struct ring *polled_ring(const struct pollfd *pollfd)
{
	return pollfd->fd >= 0 && pollfd->fd < MAX_FDS ? ring_of[pollfd->fd] : NULL;
}

/* The real descriptors are polled, for what that costs, and the doorbell rings for them. */
static int poll_fed_rings(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
			  const sigset_t *mask)
{
	static struct pollfd all[MAX_FDS + 1];
	bool ready = false;
	eventfd_t rung;
	int ret;

	eventfd_read(doorbell, &rung);
	for (nfds_t i = 0; i < count; i++) {
		struct ring *ring = polled_ring(&fds[i]);

		all[i] = fds[i];
		if (ring) {
			ring->polled = true;
			ready |= ring->ready;
		}
	}
	all[count] = (struct pollfd){ doorbell, POLLIN, 0 };
	ret = REAL(ppoll)(all, count + 1, ready ? &(struct timespec){ 0 } : timeout, mask);
	for (nfds_t i = 0; i < count; i++) {
		struct ring *ring = polled_ring(&fds[i]);

		fds[i] = all[i];
		if (ring) {
			ring->polled = false;
			if (ring->ready && atomic_exchange(&ring->ready, false))
				fds[i].revents |= POLLIN;
		}
	}
	return ret;
}

int ppoll(struct pollfd *fds, nfds_t count, const struct timespec *timeout, const sigset_t *mask)
{
	static uint64_t last_stall;
	static FILE *copies;
	pthread_t feeder;
	int ret;

	if (gettid() != getpid() || !rings->control)
		return REAL(ppoll)(fds, count, timeout, mask);
	if (!nr_cpus) {
		ret = REAL(ppoll)(fds, count, timeout, mask);
		if (!copies && !(copies = fopen(getenv("WIDE_SAMPLES"), "we")))
			err(1, "wide_host");
		for (long cpu = 0; cpu < real_cpus; cpu++)
			copy_out(&rings[cpu], copies);
		return ret;
	}
	if (!polls++) {
		load_samples();
		drainer = pthread_self();
		doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
		last_stall = now_by(CLOCK_MONOTONIC);
		if (pthread_create(&feeder, NULL, feed, NULL))
			errx(1, "wide_host: no thread");
	}
	ret = poll_fed_rings(fds, count, timeout, mask);
	if (now_by(CLOCK_MONOTONIC) >= last_stall + SEC && setting("WIDE_STALL_MS")) {
		last_stall += SEC;
		usleep(1000 * setting("WIDE_STALL_MS"));
	}
	return ret;
}
