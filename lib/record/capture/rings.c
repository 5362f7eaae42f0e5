// SPDX-License-Identifier: GPL-2.0-only
/* Sizes and opens the rings: one for each sampling event and CPU, and each CPU's side band. */
#include "base/io.h"
#include "base/units.h"
#include "perfdata/off_cpu.h"
#include "perfdata/turns.h"
#include "record/capture/internal.h"

#define KIB ((size_t)1024)
#define SIDEBAND_RING (512 * KIB)
#define SMALLEST_RING (64 * KIB)
#define LARGEST_RING (4096 * KIB)
/* What the rings of one session may take between them, unless -m says otherwise. */
#define RINGS_BUDGET (64 * KIB * KIB)
/* However many CPUs share that, a ring for stack copies may take this, and two of them a CPU. */
#define COPIES_RING (1024 * KIB)
/* And one for frees this, which holds those of over 2 GiB. */
#define FREES_RING (1024 * KIB)
/* A ring for stack copies is drained so early that the recorder may stall for this long. */
#define STALL (300 * MSEC)
/* A timer that is any faster would cost an idle target too much. */
#define SHORTEST_PASS_INTERVAL (50 * MSEC)
/* Stack copies in one ring: it is never given less room than the first, and wants the second. */
#define FEWEST_COPIES 3
#define ENOUGH_COPIES 7

bool capture__samples_on(const struct capture *capture, const struct stream_event *event, int cpu)
{
	const struct plan_group *group = capture->config.plan->groups;
	const struct cpus *asked = &capture->config.options->cpus;

	/* A wait that began on one of the CPUs may end on any, and a page be freed on any. */
	if (event->planned->off_cpu || event->planned->memory == MEMORY_HELD)
		return true;
	while (group->events != event->leader->planned)
		group++;
	return (cpus__next(asked, 0) < 0 || cpus__has(asked, cpu)) &&
	       (cpus__next(&group->cpus, 0) < 0 || cpus__has(&group->cpus, cpu));
}

bool capture__samples_everywhere(const struct capture *capture, const struct stream_event *event)
{
	cpus__for_each(cpu, &capture->cpus)
		if (!capture__samples_on(capture, event, cpu))
			return false;
	return true;
}

static bool needs_ring(const struct capture *capture, const struct stream_event *event, int cpu)
{
	return event->planned->attr.sample_period && capture__samples_on(capture, event, cpu);
}

static size_t typical_sample_size(const struct stream_event *event)
{
	const struct perf_event_attr *attr = &event->planned->attr;

	return 96 + 24 * event->group_size + attr->sample_stack_user +
	       (attr->sample_type & PERF_SAMPLE_CALLCHAIN ? 256 : 0) +
	       (attr->sample_type & (PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_RAW) ? 768 : 0);
}

static bool has_copies(const struct stream_event *event)
{
	return event && attr__needs_unwinding(&event->planned->attr);
}

static uint64_t frequency_of(const struct stream_event *event)
{
	return event && event->stored.freq ? event->stored.sample_freq : 0;
}

/* Room for four seconds at a known rate, so that only the timer wakes us; else all that is fair. */
static size_t wanted_size(const struct capture *capture, const struct stream_event *event)
{
	size_t samplers = 0, size = SMALLEST_RING, need = LARGEST_RING, share;
	size_t asked = capture->config.options->ring_size;
	uint64_t frequency = frequency_of(event);

	for (size_t i = 0; i < capture->stream->nr_events; i++)
		samplers += !!capture->stream->events[i].planned->attr.sample_period;
	/* As in perf, -m is for a CPU, however many events share it. */
	if (event && asked) {
		for (size = asked; size > SMALLEST_RING && size * samplers > asked;)
			size /= 2;
		return size;
	}
	if (!event)
		need = SIDEBAND_RING;
	else if (frequency)
		need = 4 * frequency * typical_sample_size(event);
	/* Copies of 32 KiB would ask for 13 MiB at 99 Hz. One flush interval and a stall will do.
	 */
	if (frequency && has_copies(event))
		need = capture->frugal_rings ? need / 8 : need / 16 * 5;

	share = RINGS_BUDGET / (samplers + 1) / MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
	if (has_copies(event))
		share = MAX(share, 2 * COPIES_RING / MAX(samplers, 2));
	if (event && event->planned->memory == MEMORY_HELD)
		share = MAX(share, FREES_RING);
	while (size < MIN(need, LARGEST_RING) && 2 * size <= share)
		size *= 2;
	return size;
}

static size_t ring_size(const struct capture *capture, const struct stream_event *event)
{
	size_t wanted = wanted_size(capture, event), page = getpagesize();
	size_t size = MAX(wanted >> capture->ring_shrink, MAX(MIN(wanted, 8 * page), page));

	while (has_copies(event) && size < FEWEST_COPIES * typical_sample_size(event))
		size *= 2;
	return size;
}

static int ring_key(const struct capture *capture, const struct stream_event *event, int cpu)
{
	return (event ? (int)(event - capture->stream->events) + 1 : 0) * MAX_CPUS + cpu;
}

struct ring *rings__find(const struct capture *capture, const struct stream_event *event, int cpu)
{
	int key = ring_key(capture, event, cpu);
	struct ring *ring;

	HASH_FIND_INT(capture->rings, &key, ring);
	return ring;
}

/* The bytes a second of a busy CPU, with the longest chains. 0 for no copies, or no steady rate. */
static uint64_t copying_rate(const struct stream_event *event)
{
	uint64_t frames;
	char text[16];

	if (!has_copies(event) || event->planned->frequency || event->planned->off_cpu)
		return 0;
	frames = io__read_line(text, sizeof(text), "/proc/sys/kernel/perf_event_max_stack") ?
			 PERF_MAX_STACK_DEPTH :
			 strtoul(text, NULL, 10);
	return frequency_of(event) * MIN(typical_sample_size(event) + 8 * frames, UINT16_MAX);
}

/* A wake-up costs as much as hundreds of samples, but a small ring needs its room for a burst. */
static size_t wake_level(size_t size, const struct perf_event_attr *attr, uint64_t rate)
{
	if (rate)
		return MAX(size - MIN(size, rate * STALL / SEC), size / 4);
	return size >= LARGEST_RING && !attr__needs_unwinding(attr) ? size / 2 : size / 4;
}

/*
 * The kernel wakes a poll each time that it has written a watermark's worth to a ring, though
 * the ring may just have been drained. One timer does for all the rings that cannot fill faster
 * than we know. Those of tasks can, as a thread may have an event twice.
 */
static void choose_timer(struct capture *capture, struct ring *ring, uint64_t interval)
{
	ring->timed = !capture->stream->per_task && interval >= SHORTEST_PASS_INTERVAL &&
		      attr__is_cpu_time(&ring->lane.event->planned->attr);
	if (ring->timed)
		capture->pass_interval = MIN(capture->pass_interval ?: interval, interval);
}

/* In a rest it fills by an eighth, which leaves room for a burst. */
static void allow_rest(struct capture *capture, struct ring *ring)
{
	const struct stream_event *event = ring->lane.event;
	uint64_t rest = ring->size / 8 * SEC / (frequency_of(event) * typical_sample_size(event));

	ring->may_rest = true;
	capture->longest_rest = MIN(capture->longest_rest ?: rest, rest);
}

static int add_ring(struct capture *capture, struct stream_event *event, int cpu, struct error *err)
{
	const struct plan *plan = capture->config.plan;
	const struct perf_event_attr *like = event ? &event->planned->attr : &plan->sideband;
	struct lane lane = { .event = event, .cpu = cpu };
	size_t size = ring_size(capture, event);
	uint64_t rate = copying_rate(event);
	size_t watermark =
		!event && capture->config.eager_sideband ? 1 : wake_level(size, like, rate);
	size_t nr_rings = HASH_COUNT(capture->rings);
	struct ring *ring;
	int ret;

	if (rings__find(capture, event, cpu))
		return 0;
	/* Any process's exit is a burst of frees. */
	if (event && event->planned->memory == MEMORY_HELD)
		watermark = size / 8;
	if (!ARRAY_APPEND(capture->merge.heap, nr_rings))
		return error__oom(err);
	ret = ring__open(&ring, &lane, like, size, watermark);
	if (ret == -ENOBUFS)
		return error__set(err, ENOBUFS, "cannot lock %s of memory for a ring on CPU %d",
				  SIZE_TEXT(size), cpu);
	if (ret)
		return event__explain(err, -ret, "dummy", &plan->sideband, 0, cpu);
	ring->key = ring_key(capture, event, cpu);
	HASH_ADD_INT(capture->rings, key, ring);
	if (rate)
		choose_timer(capture, ring, watermark * SEC / rate);
	if (event && !ring->timed && frequency_of(event) && !event->planned->off_cpu)
		allow_rest(capture, ring);
	if (event && event->planned->memory == MEMORY_HELD) {
		/* A CPU that has come since the start may have freed pages already. */
		event->stats.dropped += !!capture->stream->time;
		return host_pages__open(capture, ring, err);
	}
	if (!event || !event->planned->frequency)
		return 0;
	ring->pacing = calloc(1, sizeof(*ring->pacing));
	if (!ring->pacing)
		return error__oom(err);
	pace__init(&ring->pacing->pace, event->planned->frequency, attr__needs_counter(like),
		   like->inherit_stat);
	ring->lane.period = ring->pacing->pace.period;
	return 0;
}

int rings__add_cpu(struct capture *capture, int cpu, struct error *err)
{
	struct stream *stream = capture->stream;
	int ret = add_ring(capture, NULL, cpu, err);

	for (size_t i = 0; !ret && i < stream->nr_events; i++)
		if (needs_ring(capture, &stream->events[i], cpu))
			ret = add_ring(capture, &stream->events[i], cpu, err);
	if (!ret)
		cpus__add(&capture->cpus, cpu);
	stream->nr_cpus = cpus__count(&capture->cpus);
	return ret;
}

void rings__close(struct capture *capture)
{
	struct ring *ring, *next;

	HASH_ITER(hh, capture->rings, ring, next) {
		HASH_DEL(capture->rings, ring);
		host_pages__close(ring);
		ring__close(ring);
	}
	free(TAKE_PTR(capture->merge.heap));
	capture->cpus = (struct cpus){ 0 };
	capture->pass_interval = capture->longest_rest = 0;
}

static size_t locked_memory(const struct capture *capture, const struct cpus *online)
{
	const struct stream *stream = capture->stream;
	size_t total = 0, page = getpagesize();

	cpus__for_each(cpu, online) {
		total += ring_size(capture, NULL) + page;
		for (size_t i = 0; i < stream->nr_events; i++)
			if (needs_ring(capture, &stream->events[i], cpu))
				total += ring_size(capture, &stream->events[i]) + page;
	}
	return total;
}

static int open_all(struct capture *capture, const struct cpus *online, struct error *err)
{
	cpus__for_each(cpu, online) {
		int ret = rings__add_cpu(capture, cpu, err);

		if (ret) {
			rings__close(capture);
			return ret;
		}
	}
	return 0;
}

static int check_room_for_copies(struct capture *capture, const struct cpus *online,
				 struct error *err)
{
	const struct stream *stream = capture->stream;

	for (const struct stream_event *event = stream->events;
	     event < stream->events + stream->nr_events; event++) {
		size_t copies = ring_size(capture, event) / typical_sample_size(event);

		if (event->planned->attr.sample_period && has_copies(event) &&
		    copies < ENOUGH_COPIES && !capture->config.options->ring_size)
			return capture__fall_back(capture, err, "ring-size",
						  "on %d CPUs, a ring has room for only %zu "
						  "stack copies, so a short stall loses samples; "
						  "-m 1M for each sampling event would do",
						  cpus__count(online), copies);
	}
	return 0;
}

/* This user's other recorders share the allowance, so only the kernel knows what is left. */
int rings__open_first(struct capture *capture, const struct cpus *online, struct error *err)
{
	size_t wanted = locked_memory(capture, online), tried = wanted;
	int ret;

	while ((ret = open_all(capture, online, err)) == -ENOBUFS) {
		if (!TAKE(capture->frugal_rings, true) && locked_memory(capture, online) < tried) {
			wanted = tried = locked_memory(capture, online);
			continue;
		}
		capture->ring_shrink++;
		if (locked_memory(capture, online) == tried) {
			error__set(err, ENOMEM, "the rings need at least %s of locked memory",
				   SIZE_TEXT(tried));
			return error__cure(err,
					   "Raise 'ulimit -l' (LimitMEMLOCK= in a unit) to %zu, "
					   "or grant CAP_IPC_LOCK.",
					   tried / KIB);
		}
		tried = locked_memory(capture, online);
	}
	if (ret || tried == wanted)
		return ret ?: check_room_for_copies(capture, online, err);
	return capture__fall_back(
		capture, err, "ring-size",
		"the rings take %s, not %s, as no more memory may be locked, so a "
		"shorter stall loses samples; raise 'ulimit -l' to %zu, or grant "
		"CAP_IPC_LOCK",
		SIZE_TEXT(tried), SIZE_TEXT(wanted), wanted / KIB);
}
