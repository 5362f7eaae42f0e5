// SPDX-License-Identifier: GPL-2.0-only
/* Turns the merged entries into records, with the output's ids, sums and pids. */
#include <inttypes.h>

#include "export/perf/merge.h"
#include "perfdata/write/writer.h"

/* A reader sorts, and holds, no more than two rounds. */
#define ROUND_SIZE (1 << 20)
/* Above any kernel's pid_max, and such that the true pid can still be read off. */
#define PID_STRIDE 10000000

struct encoder {
	struct merge *merge;
	struct writer *writer;
	struct buf record;
	const struct merged_event *first; /* the side band is stored as this one's */
	struct numbers *pid_holders;	  /* an output pid to its chain's index, plus one */
	uint64_t nr_moved_pids;
	size_t round_size;
	uint64_t last_sample; /* its time */
};

static void encoder__release(struct encoder *encoder)
{
	writer__free(encoder->writer);
	buf__release(&encoder->record);
	numbers__clear(&encoder->pid_holders);
}

/* A reader has one table of tasks, so chains that overlap in time must not share a pid or tid. */
static int32_t own_pid(struct encoder *encoder, struct run_chain *chain, int32_t pid)
{
	struct run_chain *chains = encoder->merge->spill.chains;
	uint64_t *own, *holder;
	int32_t spare = pid;

	if (pid <= 0 || !chain || encoder->merge->spill.nr_chains == 1)
		return pid;
	own = numbers__get(&chain->pids, &pid, sizeof(pid));
	if (own && *own)
		return *own;
	while ((holder = numbers__get(&encoder->pid_holders, &spare, sizeof(spare))) && *holder &&
	       !chains[*holder - 1].done)
		spare = ((int64_t)spare + PID_STRIDE) % INT32_MAX ?: PID_STRIDE;
	if (!own || !holder) {
		encoder->record.failed = true;
		return pid;
	}
	encoder->nr_moved_pids += spare != pid;
	*holder = chain - chains + 1;
	return *own = spare;
}

static void add_if(struct buf *out, uint64_t present, uint64_t value)
{
	if (present)
		buf__add_u64(out, value);
}

/* The fields that a sample and a trailer share come in the same order in both. */
static void add_identity(struct buf *out, uint64_t type, const struct merge_entry *entry)
{
	if (type & PERF_SAMPLE_TID) {
		buf__add_u32(out, entry->pid);
		buf__add_u32(out, entry->tid);
	}
	add_if(out, type & PERF_SAMPLE_TIME, entry->time);
	add_if(out, type & PERF_SAMPLE_ADDR && entry->type == PERF_RECORD_SAMPLE, entry->addr);
	if (type & PERF_SAMPLE_CPU) {
		buf__add_u32(out, entry->cpu < 0 ? 0 : entry->cpu);
		buf__add_u32(out, 0);
	}
}

static void add_times(struct buf *out, const struct merged_event *event)
{
	add_if(out, event->attr.read_format & PERF_FORMAT_TOTAL_TIME_ENABLED, event->enabled);
	add_if(out, event->attr.read_format & PERF_FORMAT_TOTAL_TIME_RUNNING, event->running);
}

/* Readers take the difference from the last value of an id, so each is a sum over the output. */
static void add_values(struct buf *out, struct merged_event *events,
		       const struct merge_entry *entry)
{
	struct merged_event *event = &events[entry->event];
	uint64_t count = 0;

	if (event->attr.read_format & PERF_FORMAT_GROUP)
		event = &events[event->leader];
	event->enabled += entry->enabled;
	event->running += entry->running;
	if (!(event->attr.read_format & PERF_FORMAT_GROUP)) {
		buf__add_u64(out, event->sum += entry->nr_steps ? entry->steps[0].value : 0);
		add_times(out, event);
		buf__add_u64(out, event->id);
		return;
	}
	for (size_t i = 0; i < entry->nr_steps; i++)
		count += !!events[entry->steps[i].event].id;
	buf__add_u64(out, count);
	add_times(out, event);
	for (size_t i = 0; i < entry->nr_steps; i++) {
		struct merged_event *member = &events[entry->steps[i].event];

		add_if(out, member->id, member->sum += entry->steps[i].value);
		add_if(out, member->id, member->id);
	}
}

static void add_sample(struct buf *out, struct merged_event *events, struct merge_entry *entry)
{
	const struct merged_event *event = &events[entry->event];
	uint64_t type = event->attr.sample_type;

	add_if(out, type & PERF_SAMPLE_IDENTIFIER, event->id);
	add_if(out, type & PERF_SAMPLE_IP, entry->ip);
	add_identity(out, type, entry);
	add_if(out, type & PERF_SAMPLE_PERIOD, entry->period);
	if (type & PERF_SAMPLE_READ)
		add_values(out, events, entry);
	buf__add(out, merge_entry__body(entry), entry->body_size);
}

struct record_traits record_traits__of(uint32_t type)
{
	static const struct record_traits traits[] = {
		[PERF_RECORD_COMM] = { ROLE_TASK, 2, false },
		[PERF_RECORD_MMAP] = { ROLE_TASK, 2, false },
		[PERF_RECORD_MMAP2] = { ROLE_TASK, 2, false },
		[PERF_RECORD_FORK] = { ROLE_TASK, 4, false },
		[PERF_RECORD_EXIT] = { ROLE_TASK, 4, false },
		[PERF_RECORD_NAMESPACES] = { ROLE_TASK, 2, false },
		[PERF_RECORD_KSYMBOL] = { ROLE_KERNEL, 0, false },
		[PERF_RECORD_CGROUP] = { ROLE_CGROUP, 0, false },
		[PERF_RECORD_LOST] = { ROLE_LOSS, 0, false },
		[PERF_RECORD_LOST_SAMPLES] = { ROLE_LOSS, 0, true },
		[PERF_RECORD_THROTTLE] = { ROLE_LOSS, 0, true },
		[PERF_RECORD_UNTHROTTLE] = { ROLE_LOSS, 0, true },
		[PERF_RECORD_READ] = { ROLE_ACTIVITY, 2, true },
		[PERF_RECORD_SWITCH] = { ROLE_ACTIVITY, 0, false },
		[PERF_RECORD_SWITCH_CPU_WIDE] = { ROLE_ACTIVITY, 2, false },
		[RECORD_CALLCHAIN_DEFERRED] = { ROLE_ACTIVITY, 0, false },
	};

	return traits[type < ARRAY_SIZE(traits) ? type : 0];
}

static void set_word(struct merge_entry *entry, size_t index, uint64_t value)
{
	if ((index + 1) * sizeof(value) <= entry->body_size)
		store_u64(merge_entry__body(entry) + index * sizeof(value), value);
}

static void rewrite_body(struct encoder *encoder, struct run_chain *chain,
			 struct merge_entry *entry, uint64_t id)
{
	size_t nr_pids =
		MIN(record_traits__of(entry->type).nr_pids, entry->body_size / sizeof(int32_t));
	int32_t *pids = (int32_t *)merge_entry__body(entry);

	for (size_t i = 0; i < nr_pids; i++)
		pids[i] = own_pid(encoder, chain, pids[i]);
	if (entry->type == PERF_RECORD_FORK || entry->type == PERF_RECORD_EXIT) {
		set_word(entry, 2, entry->time);
	} else if (entry->type == PERF_RECORD_THROTTLE || entry->type == PERF_RECORD_UNTHROTTLE) {
		set_word(entry, 0, entry->time);
		set_word(entry, 1, id);
		set_word(entry, 2, id);
	} else if (entry->type == PERF_RECORD_LOST) {
		set_word(entry, 0, id);
	} else if (entry->type == PERF_RECORD_READ && entry->body_size == 5 * sizeof(id)) {
		/* One event's totals: the task, the value, two times and the id. */
		set_word(entry, 4, id);
	}
}

static int end_record(struct encoder *encoder, struct error *err)
{
	static const struct perf_event_header round = { RECORD_FINISHED_ROUND, 0, RECORD_HEAD };
	struct buf *out = &encoder->record;
	int ret;

	if (out->failed)
		return error__oom(err);
	if (out->size > RECORD_MAX_SIZE) {
		error__set(err, E2BIG, "a sample is too large to be marked with its event");
		return error__cure(err, "Export sources with different events one at a time.");
	}
	store_u16(out->data + offsetof(struct perf_event_header, size), out->size);
	ret = writer__add(encoder->writer, out->data, err);
	encoder->round_size += out->size;
	if (ret || encoder->round_size < ROUND_SIZE)
		return ret;
	encoder->round_size = 0;
	return writer__add(encoder->writer, &round, err);
}

static void begin_record(struct encoder *encoder, const struct merge_entry *entry)
{
	const struct perf_event_header head = { .type = entry->type, .misc = entry->misc };

	encoder->record.size = 0;
	buf__add(&encoder->record, &head, sizeof(head));
}

static int encode_sample(struct encoder *encoder, struct merge_entry *entry, struct error *err)
{
	encoder->last_sample = entry->time;
	begin_record(encoder, entry);
	add_sample(&encoder->record, encoder->merge->events, entry);
	return end_record(encoder, err);
}

static int encode_members(struct encoder *encoder, struct merge_entry *entry, struct error *err)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < entry->nr_steps; i++) {
		entry->event = entry->steps[i].event;
		entry->period = entry->steps[i].value;
		if (entry->period && encoder->merge->events[entry->event].id)
			ret = encode_sample(encoder, entry, err);
	}
	return ret;
}

/* At equal times hotspot takes a FORK last, and then drops the maps that were meant to follow. */
static void put_fork_first(const struct encoder *encoder, struct merge_entry *entry)
{
	if (entry->type == PERF_RECORD_FORK && entry->misc & PERF_RECORD_MISC_FORK_EXEC &&
	    entry->pid == entry->tid && entry->time > encoder->last_sample)
		entry->time--;
}

static int encode(void *context, struct run_chain *chain, struct merge_entry *entry,
		  struct error *err)
{
	struct encoder *encoder = context;
	struct merged_event *events = encoder->merge->events;
	const struct merged_event *event = &events[entry->event];
	struct buf *out = &encoder->record;

	if ((!event->id && record_traits__of(entry->type).of_its_event) ||
	    names__is_unsampled_cgroup(encoder->merge, entry))
		return 0;
	entry->pid = own_pid(encoder, chain, entry->pid);
	entry->tid = own_pid(encoder, chain, entry->tid);
	if (entry->type == PERF_RECORD_SAMPLE)
		return encoder->merge->form.split_groups && entry->nr_steps ?
			       encode_members(encoder, entry, err) :
			       encode_sample(encoder, entry, err);
	put_fork_first(encoder, entry);
	begin_record(encoder, entry);
	event = event->id ? event : encoder->first;
	rewrite_body(encoder, chain, entry, event->id);
	buf__add(out, merge_entry__body(entry), ALIGN8(entry->body_size));
	add_identity(out, event->attr.sample_type, entry);
	add_if(out, event->attr.sample_type & PERF_SAMPLE_IDENTIFIER, event->id);
	return end_record(encoder, err);
}

static int encode_kernel_maps(struct encoder *encoder, struct error *err)
{
	const struct merge *merge = encoder->merge;
	uint64_t time = UINT64_MAX;
	int ret = 0;

	for (size_t i = 0; i < merge->spill.nr_runs; i++)
		time = MIN(time, merge->spill.runs[i].first);
	for (size_t at = 0; !ret && at < merge->kernel_maps.size;) {
		struct merge_entry *entry = (struct merge_entry *)(merge->kernel_maps.data + at);

		entry->time = time - !!time;
		ret = encode(encoder, NULL, entry, err);
		at += merge_entry__size(entry);
	}
	return ret;
}

int merge__write(struct merge *merge, int fd, struct error *err)
{
	__attribute__((cleanup(encoder__release))) struct encoder encoder = {
		.merge = merge, .first = merge->events
	};
	const struct selection *selection = merge->selection;
	int ret =
		writer__open(fd, merge->header, (struct writer_options){ .pipe = merge->form.pipe },
			     &encoder.writer, err);

	while (!encoder.first->id)
		encoder.first++;
	ret = ret ?: encode_kernel_maps(&encoder, err);
	ret = ret ?: spill__play(&merge->spill, &selection->query->observer, encode, &encoder, err);
	ret = ret ?: writer__finish(encoder.writer, merge->header, err);
	if (!ret && encoder.nr_moved_pids)
		selection__notice(selection,
				  "%" PRIu64 " pids and tids were in use in two sources at once; "
				  "the later use has a multiple of %d added",
				  encoder.nr_moved_pids, PID_STRIDE);
	return ret;
}
