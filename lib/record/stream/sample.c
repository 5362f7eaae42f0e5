// SPDX-License-Identifier: GPL-2.0-only
/* The path that every sample takes: one pass, and no allocation once its thread is known. */
#include "record/stream/internal.h"

#include "base/compare.h"
#include "record/stream/cgroup_counts.h"

/* These hold addresses that only a reader can find, so any map may be needed. */
#define NEEDS_ALL_MAPS (PERF_SAMPLE_STACK_USER | PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_ADDR)
/* In periods. A shorter one may just have been thinned, or have met a change of its period. */
#define LONG_STEP 4

bool stream_sample__parse_head(struct stream_sample *sample, const struct stream_event *event,
			       const struct perf_event_header *record)
{
	const struct perf_event_attr *attr = &event->planned->attr;
	uint64_t type = attr->sample_type;

	sample->head = (const struct sample_head *)record;
	/* The unwind stage has taken its fields out by now. */
	sample->type = type & (event->stored.sample_type | ~(uint64_t)STACK_COPY_FIELDS);
	sample->end = (const uint64_t *)record + record->size / 8;
	sample->address = (const uint64_t *)(sample->head + 1);
	sample->cpu =
		sample->address + !!(type & PERF_SAMPLE_ADDR) + !!(type & PERF_SAMPLE_STREAM_ID);
	sample->read = sample->cpu + !!(type & PERF_SAMPLE_CPU) + !!(type & PERF_SAMPLE_PERIOD);
	sample->rest = sample->read;
	if (sample->read > sample->end)
		return false;
	sample->period = type & PERF_SAMPLE_PERIOD ? sample->read[-1] : attr->sample_period;
	sample->id = sample->head->id;
	sample->instance = type & PERF_SAMPLE_STREAM_ID ? sample->cpu[-1] : sample->id;

	if (type & PERF_SAMPLE_READ) {
		if (!reading__parse(&sample->reading, attr->read_format, sample->read,
				    sample->end) ||
		    sample->reading.nr != event->group_size)
			return false;
		sample->rest = sample->reading.end;
		/*
		 * When several samplers take one software event, Linux 6.12 gives each the ids of
		 * the first, which may not be ours. Those among the values are always our own.
		 */
		sample->id = sample->reading
				     .values[(event - event->leader) * sample->reading.stride + 1];
		if (sample->id != sample->head->id)
			sample->instance = type & PERF_SAMPLE_STREAM_ID ? 0 : sample->id;
	}
	return true;
}

static bool has_whole_chain(const struct stream_sample *sample)
{
	return !(sample->type & PERF_SAMPLE_CALLCHAIN) ||
	       (sample->rest < sample->end &&
		*sample->rest < (uint64_t)(sample->end - sample->rest));
}

/* NULL unless it is of an event that we have open. */
static uint8_t *find_id(const struct stream_event *event, uint64_t id)
{
	const struct buf *ids = &event->opened_ids;

	return ids->size ?
		       bsearch(&id, ids->data, ids->size / sizeof(id), sizeof(id), compare_u64) :
		       NULL;
}

bool stream_event__has_id(const struct stream_event *event, uint64_t id)
{
	return find_id(event, id);
}

void stream_event__forget_id(struct stream_event *event, uint64_t id)
{
	struct buf *ids = &event->opened_ids;
	uint8_t *place = find_id(event, id);

	if (!place)
		return;
	ids->size -= sizeof(id);
	memmove(place, place + sizeof(id), ids->data + ids->size - place);
}

/* Takes a lane's baseline out of a list; by instance too, unless that is 0. */
static struct baseline *take_baseline(struct baseline **list, const struct lane *lane,
				      uint64_t instance)
{
	for (; *list; list = &(*list)->next) {
		struct baseline *baseline = *list;

		if (baseline->lane == lane && (!instance || baseline->instance == instance)) {
			*list = baseline->next;
			return baseline;
		}
	}
	return NULL;
}

/* A thread in exec takes its dead leader's tid a moment before the COMM record says so. */
static struct baseline *take_from_sibling(struct thread *thread, const struct lane *lane,
					  uint64_t instance)
{
	struct baseline *baseline = NULL;

	for (struct thread *t = thread->process->threads; t && !baseline; t = t->next)
		baseline = take_baseline(&t->baselines, lane, instance);
	return baseline;
}

/* Finds or makes the baseline of the counter that a sample came from, and puts it first. */
static struct baseline *find_baseline(struct baseline **list, struct thread *thread,
				      const struct lane *lane, const struct stream_sample *sample)
{
	struct baseline *baseline = *list;

	if (baseline && baseline->lane == lane && baseline->instance == sample->instance)
		return baseline;

	baseline = NULL;
	if (thread && thread->exit_time && thread->tid == thread->process->pid) {
		baseline = take_from_sibling(thread, lane, sample->instance);
		if (baseline) {
			struct thread *survivor = thread->process->threads;

			while (survivor && survivor->exit_time)
				survivor = survivor->next;
			list = survivor ? &survivor->baselines : list;
		}
	}
	if (!baseline)
		baseline = take_baseline(list, lane, 0);
	if (!baseline)
		baseline =
			calloc(1, sizeof(*baseline) + lane->event->group_size * sizeof(uint64_t));
	if (!baseline)
		return NULL;
	baseline->lane = lane;
	baseline->next = *list;
	*list = baseline;
	return baseline;
}

/*
 * A task's counter on one CPU is "enabled" while the task runs on any, so the time that has
 * passed is measured from the task's last sample on any CPU.
 */
static uint64_t last_enabled(const struct baseline *baseline)
{
	uint64_t latest = baseline->enabled;

	for (const struct baseline *other = baseline->next; other; other = other->next)
		if (other->lane->event == baseline->lane->event)
			return MAX(latest, other->enabled);
	return latest;
}

static uint64_t advance(uint64_t from, uint64_t to)
{
	return to > from ? to - from : 0;
}

static void restart(struct baseline *baseline, size_t group_size)
{
	baseline->enabled = baseline->running = 0;
	memset(baseline->values, 0, group_size * sizeof(uint64_t));
}

/*
 * A step of many periods mostly has the counts of lost samples, and keeps them. But what was
 * counted towards a longer period belongs to other code, and what has been written as unsampled is
 * written.
 */
static uint64_t weigh_own_step(const struct baseline *baseline, struct stream_sample *sample,
			       uint64_t step)
{
	const struct lane *lane = baseline->lane;
	struct stream_event *event = lane->event;
	uint64_t period = event->planned->frequency ? lane->period : sample->period;

	if (step / LONG_STEP > period) {
		bool restarted = sample->instance == sample->id &&
				 baseline->time < lane->shortened_at &&
				 sample->head->time > lane->shortened_at;
		uint64_t less =
			restarted ? step - period : MIN(step - period, event->unsampled.written);

		event->unsampled.written -= MIN(less, event->unsampled.written);
		step -= less;
	}
	if (!event->planned->frequency)
		event->period = period;
	else
		sample->period = event->planned->stores_reads && step / 2 > period ? period : step;
	return step;
}

/*
 * Moves the baseline on to this sample. An event that samples has its steps at its own samples, and
 * any other at those of its group's sampler. The file's sums take a step only if it is kept.
 */
static void rebase(struct stream *stream, struct stream_sample *sample, bool kept)
{
	const struct reading *reading = &sample->reading;
	struct baseline *baseline = sample->baseline;
	struct stream_event *event = sample->event;
	bool has_times = event == event->sampler && event->stored.read_format & READ_TIMES;
	size_t own = event - event->leader;
	uint64_t running;

	/* With no instance to go by, only a fall shows a new counter. */
	if (baseline->instance && sample->instance ?
		    baseline->instance != sample->instance :
		    reading->values[own * reading->stride] < baseline->values[own])
		restart(baseline, reading->nr);
	running = has_times ? advance(baseline->running, reading->running) : 0;
	for (size_t i = 0; i < reading->nr; i++) {
		struct stream_event *member = &event->leader[i];
		uint64_t step = advance(baseline->values[i], reading->values[i * reading->stride]);

		if (i != own && (event != event->sampler || member->planned->attr.sample_period))
			continue;
		baseline->values[i] += step;
		if (member->unsampled.kept)
			step = weigh_own_step(baseline, sample, step);
		member->stats.count += step;
		member->sum += kept ? step : 0;
		if (stream->cgroup_counts)
			cgroup_counts__add(stream, sample, member, step, running);
	}
	if (has_times) {
		uint64_t enabled = advance(last_enabled(baseline), reading->enabled);

		baseline->enabled = reading->enabled;
		baseline->running = reading->running;
		event->stats.enabled += enabled;
		event->stats.running += running;
		event->sum_enabled += kept ? enabled : 0;
		event->sum_running += kept ? running : 0;
	}
}

static inline bool is_covered(const struct maps *maps, uint64_t address)
{
	return address - maps->covered[0].start < maps->covered[0].size ||
	       address - maps->covered[1].start < maps->covered[1].size;
}

/* Announces the maps of a run of addresses, which a context marker may switch between spaces. */
static inline int cover(struct stream *stream, struct thread *thread, uint64_t context,
			const uint64_t *address, const uint64_t *end)
{
	static const struct maps unknown = { .covered = { { 0, PERF_CONTEXT_MAX } } };

	for (; address < end; address++) {
		bool user = context == PERF_CONTEXT_USER && thread;
		const struct maps *maps = user ? &thread->process->maps :
					  context == PERF_CONTEXT_KERNEL ?
						 &stream->tasks.kernel.maps :
						 &unknown;

		while (is_covered(maps, *address))
			if (++address == end)
				return 0;
		if (*address >= PERF_CONTEXT_MAX)
			context = *address;
		else if (announce__address(stream, user ? thread : NULL, *address))
			return -ENOMEM;
	}
	return 0;
}

/* A flood of samples mostly comes from one place, so it repeats one chain. */
static int cover_chain(struct stream *stream, struct thread *thread, uint64_t context,
		       const uint64_t *chain)
{
	struct maps *kernel = &stream->tasks.kernel.maps;
	struct maps *user = thread ? &thread->process->maps : kernel;
	size_t size = (1 + *chain) * sizeof(*chain);
	struct buf *last = &stream->last_chain;

	if (last->size == size && user->covered_chain == stream->nr_chains &&
	    kernel->covered_chain == stream->nr_chains && !memcmp(last->data, chain, size))
		return 0;
	last->size = 0;
	buf__add(last, chain, size);
	user->covered_chain = kernel->covered_chain = ++stream->nr_chains;
	return cover(stream, thread, context, chain + 1, chain + 1 + *chain);
}

int stream__find_maps(struct stream *stream, const struct stream_sample *sample)
{
	struct thread *thread = sample->thread;
	int mode = sample->head->header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
	uint64_t context = mode == PERF_RECORD_MISC_USER   ? PERF_CONTEXT_USER :
			   mode == PERF_RECORD_MISC_KERNEL ? PERF_CONTEXT_KERNEL :
							     PERF_CONTEXT_GUEST;
	int ret = 0;

	if (stream->tasks.kernel.announced < stream->file.first_announcement)
		ret = announce__kernel(stream);
	if (!ret && thread && !stream__has_announced(stream, thread))
		announce__thread(stream, thread);
	if (!ret && thread && thread->process->program_announced != thread->process->announced)
		ret = announce__program(stream, thread);
	if (!ret && thread && sample->type & NEEDS_ALL_MAPS)
		ret = announce__all_maps(stream, thread);
	if (!ret)
		ret = cover(stream, thread, context, &sample->head->ip, &sample->head->ip + 1);
	if (!ret && sample->type & PERF_SAMPLE_CALLCHAIN)
		ret = cover_chain(stream, thread, context, sample->rest);
	return ret;
}

static int write_sample(struct stream *stream, const struct stream_event *event,
			const struct stream_sample *sample)
{
	/* A paced event's record gains its period, and one that was made here its values too. */
	struct sample_head *head = buf__reserve(
		&stream->out, sample->head->header.size + (1 + READING_WORDS) * sizeof(uint64_t));
	uint64_t *out;

	if (!head)
		return -ENOMEM;
	*head = *sample->head;
	head->id = event->id;
	head->time = stream->time;
	out = (uint64_t *)(head + 1);
	if (sample->type & PERF_SAMPLE_ADDR)
		*out++ = *sample->address;
	if (sample->type & PERF_SAMPLE_CPU)
		*out++ = *sample->cpu;
	if (event->stored.sample_type & PERF_SAMPLE_PERIOD)
		*out++ = sample->period;

	if (event->stored.sample_type & PERF_SAMPLE_READ) {
		*out++ = event->group_size;
		if (event->stored.read_format & READ_TIMES) {
			*out++ = event->sampler->sum_enabled;
			*out++ = event->sampler->sum_running;
		}
		for (size_t i = 0; i < event->group_size; i++) {
			*out++ = event->leader[i].sum;
			*out++ = event->leader[i].id;
		}
	}
	out = mempcpy(out, sample->rest, (sample->end - sample->rest) * sizeof(*out));
	head->header.size = (char *)out - (char *)head;
	stream->out.size += head->header.size;
	return 0;
}

/* One that was made here has no baseline, and is in its event's count already. */
static inline int count_sample(struct stream *stream, struct stream_sample *sample, bool kept)
{
	struct baseline *baseline = sample->baseline;

	if (stream->cgroup_counts && cgroup_counts__select(stream, stream_sample__cgroup(sample)))
		return -ENOMEM;
	if (baseline && sample->type & PERF_SAMPLE_READ) {
		rebase(stream, sample, kept);
	} else {
		sample->event->stats.count += baseline ? sample->period : 0;
		if (stream->cgroup_counts)
			cgroup_counts__add(stream, sample, sample->event, sample->period, 0);
	}
	if (baseline) {
		baseline->instance = sample->instance;
		baseline->time = sample->head->time;
	}
	return 0;
}

int sample__take(struct stream *stream, const struct ring_record *record,
		 struct stream_sample *sample)
{
	struct lane *lane = record->lane;
	struct stream_event *event = lane->event;
	struct thread *thread = NULL;
	struct baseline *baseline;

	/* A thread born while its parent's group was half open has a copy with members missing. */
	if (!stream_sample__parse_head(sample, event, record->header) || !has_whole_chain(sample))
		return 0;

	/* The idle task, and tasks outside our pid namespace, have pid 0. */
	if (sample->head->pid > 0 && sample->head->tid > 0) {
		thread = stream->tasks.recent;
		if (!thread || thread->tid != sample->head->tid ||
		    thread->process->pid != sample->head->pid)
			thread = tasks__get(&stream->tasks, sample->head->pid, sample->head->tid);
		if (!thread)
			return -ENOMEM;
	}
	if (stream->per_task && thread) {
		baseline = find_baseline(&thread->baselines, thread, lane, sample);
		if (!baseline)
			return -ENOMEM;
		/* One that was born during the attach can have our events twice. Keep one. */
		if (baseline->id != sample->id &&
		    (sample->type & PERF_SAMPLE_READ || find_id(event, sample->id))) {
			if (baseline->id && find_id(event, baseline->id)) {
				event->unsampled.saw_double = true;
				return 0;
			}
			if (baseline->id)
				restart(baseline, event->group_size);
			baseline->id = sample->id;
		}
	} else {
		baseline = find_baseline(&lane->baseline, NULL, lane, sample);
		if (!baseline)
			return -ENOMEM;
	}

	sample->event = event;
	sample->thread = thread;
	sample->baseline = baseline;
	if (!stream->dropping)
		return STREAM_SAMPLE;
	event->stats.dropped++;
	return count_sample(stream, sample, false);
}

int stream__write_sample(struct stream *stream, struct stream_sample *sample)
{
	struct cgroup *cgroup = stream__find_cgroup(stream, sample);

	if (count_sample(stream, sample, true) ||
	    (stream->nr_needed_maps && stream__write_maps(stream)))
		return -ENOMEM;
	if (cgroup)
		announce__cgroup(stream, cgroup);
	sample->event->stats.samples++;
	if (!stream->file.first_time)
		stream->file.first_time = stream->time;
	stream->file.last_time = stream->time;
	return write_sample(stream, sample->event, sample);
}
