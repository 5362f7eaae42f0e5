// SPDX-License-Identifier: GPL-2.0-only
/* The stream's life, its files and its losses. */
#include "perfdata/off_cpu.h"
#include "record/stream/cgroup_counts.h"
#include "record/stream/internal.h"
#include "system/host/kernel.h"

/* The attr that describes our records, which is not quite the one that the kernel was given. */
static struct perf_event_attr stored_attr(const struct plan *plan, const struct plan_event *event)
{
	struct perf_event_attr attr = plan__asked_attr(plan, event);

	attr.sample_type &= ~(uint64_t)PERF_SAMPLE_STREAM_ID;
	attr.read_format &= ~(uint64_t)PERF_FORMAT_LOST;
	if (attr__needs_unwinding(&attr)) {
		attr.sample_type &= ~(uint64_t)STACK_COPY_FIELDS;
		attr.sample_regs_user = 0;
	}
	if (event->memory) {
		attr.type = PERF_TYPE_SOFTWARE;
		attr.config = PERF_COUNT_SW_PAGE_FAULTS;
		attr.sample_type &=
			event->memory == MEMORY_HELD ? UINT64_MAX : ~(uint64_t)PERF_SAMPLE_RAW;
		attr.sample_max_stack = 0;
		attr.sample_stack_user = attr.sample_stack_user ?: DEFAULT_AUTO_STACK_SIZE;
	}
	/* The values are sums for each id, which with inherit perf 6.13 would split by thread. */
	if (attr.sample_type & PERF_SAMPLE_READ)
		attr.inherit = 0;
	return attr;
}

/* With a fixed period for all, a file has just the samples that perf would have taken. */
static bool keeps_unsampled(const struct stream_event *event)
{
	const struct perf_event_attr *attr = &event->planned->attr;
	size_t samplers = 0;

	for (size_t i = 0; i < event->group_size; i++)
		samplers += !!event->leader[i].planned->attr.sample_period;
	/* A clock that samples only in user space, or only in the kernel, still counts all time. */
	if (attr__is_cpu_time(attr) && (attr->exclude_user || attr->exclude_kernel))
		return false;
	return event->planned->frequency ||
	       (attr->sample_period && event->planned->stores_reads && samplers > 1);
}

static void join_group(struct stream_event *event)
{
	const struct perf_event_attr *attr = &event->planned->attr;

	event->sampler = event->leader;
	while (!event->sampler->planned->attr.sample_period &&
	       event->sampler + 1 < event->leader + event->group_size)
		event->sampler++;
	event->period = attr->freq ? SEC / attr->sample_freq : attr->sample_period;
	event->unsampled.kept = keeps_unsampled(event);
}

struct stream *stream__new(const struct plan *plan, bool per_task)
{
	CLEANUP(stream__free) struct stream *stream = calloc(1, sizeof(*stream));
	struct stream_event *event;

	if (!stream)
		return NULL;
	*stream = (struct stream){ .plan = plan, .per_task = per_task };
	for (size_t g = 0; g < plan->nr_groups; g++)
		stream->nr_events += plan->groups[g].nr_events;
	event = stream->events = calloc(MAX(stream->nr_events, 1), sizeof(*event));
	if (!event)
		return NULL;

	for (const struct plan_group *group = plan->groups; group < plan->groups + plan->nr_groups;
	     group++) {
		for (size_t e = 0; e < group->nr_events; e++, event++) {
			event->planned = &group->events[e];
			event->leader = event - e;
			event->group_size = group->nr_events;
			event->stored = stored_attr(plan, event->planned);
			/* For attr__follows_tasks(). */
			event->stored.enable_on_exec = stream->per_task;
		}
	}
	for (size_t i = 0; i < stream->nr_events; i++)
		join_group(&stream->events[i]);
	/* The side band is stored as the first event's. */
	event = stream->events;
	event->stored.comm = event->stored.mmap = event->stored.mmap2 = event->stored.task = 1;
	event->stored.mmap_data = plan->sideband.mmap_data;
	event->stored.cgroup = plan->sideband.cgroup;

	stream__begin_file(stream, 0, NULL);
	return TAKE_PTR(stream);
}

void stream__free(struct stream *stream)
{
	if (!stream)
		return;
	stream_file__release(&stream->file);
	totals__release(stream);
	cgroup_counts__free(stream->cgroup_counts);
	tasks__release(&stream->tasks);
	buf__release(&stream->out);
	buf__release(&stream->last_chain);
	free(stream->needed_maps);
	for (size_t i = 0; stream->events && i < stream->nr_events; i++)
		buf__release(&stream->events[i].opened_ids);
	free(stream->events);
	free(stream);
}

static void feed_throttle(struct stream *stream, struct stream_event *event, uint32_t type)
{
	uint64_t fields[] = { stream->time, event->id, event->id };
	size_t start;

	event->stats.throttled += type == PERF_RECORD_THROTTLE;
	if (stream->dropping)
		return;
	start = record__begin(stream, type, 0);
	buf__add(&stream->out, fields, sizeof(fields));
	record__end(stream, start, event, -1, -1);
}

static int feed_other(struct stream *stream, struct lane *lane,
		      const struct perf_event_header *record)
{
	const uint64_t *words = (const uint64_t *)record;

	if (record->type == PERF_RECORD_LOST && record->size >= 3 * sizeof(*words)) {
		(lane->event ? &lane->event->stats : &stream->sideband)->lost_in_band += words[2];
		if (!lane->event)
			tasks__mark_stale(&stream->tasks);
		return 0;
	}
	if (!lane->event) {
		stream->sideband.count++;
		return sideband__feed(stream, record);
	}

	/* These were lost by the PMU, before any ring. */
	if (record->type == PERF_RECORD_LOST_SAMPLES && record->size >= 2 * sizeof(*words))
		lane->event->stats.dropped += words[1];
	if (record->type == PERF_RECORD_THROTTLE || record->type == PERF_RECORD_UNTHROTTLE)
		feed_throttle(stream, lane->event, record->type);
	return record->type == PERF_RECORD_READ ? totals__feed(stream, lane, record) : 0;
}

static void book_loss(struct stream *stream, uint32_t type, const struct stream_event *event,
		      struct event_stats *stats)
{
	uint64_t lost = stats->lost_due - stats->lost_in_files;
	size_t start;

	if (!lost)
		return;
	start = record__begin(stream, type, 0);
	if (type == PERF_RECORD_LOST)
		buf__add_u64(&stream->out, event->id);
	buf__add_u64(&stream->out, lost);
	record__end(stream, start, event, -1, -1);
	stats->lost_in_files += lost;
	stream->file.has_losses |= type == PERF_RECORD_LOST_SAMPLES;
}

static void note_losses(struct stream *stream)
{
	for (struct stream_event *e = stream->events; e < stream->events + stream->nr_events; e++)
		e->stats.lost_due = event_stats__lost(&e->stats);
	stream->sideband.lost_due = event_stats__lost(&stream->sideband);
}

static void book_noted_losses(struct stream *stream)
{
	for (struct stream_event *e = stream->events; e < stream->events + stream->nr_events; e++)
		book_loss(stream, PERF_RECORD_LOST_SAMPLES, e, &e->stats);
	book_loss(stream, PERF_RECORD_LOST, stream->events, &stream->sideband);
}

void stream__book_losses(struct stream *stream)
{
	if (stream->losses_due)
		return;
	note_losses(stream);
	book_noted_losses(stream);
}

void stream__put_off_losses(struct stream *stream, uint64_t time)
{
	if (stream->losses_due)
		return;
	note_losses(stream);
	stream->losses_due = time;
}

void stream__advance(struct stream *stream, uint64_t time)
{
	if (stream->losses_due && time >= stream->losses_due) {
		stream->time = MAX(stream->time, stream->losses_due);
		stream->losses_due = 0;
		book_noted_losses(stream);
	}
	stream->time = MAX(stream->time, time);
}

int stream__take(struct stream *stream, const struct ring_record *record,
		 struct stream_sample *sample)
{
	/* A record that was in flight while its ring was read is late. Files stay sorted. */
	stream__advance(stream, record->time);
	if (record->header->type == PERF_RECORD_SAMPLE && record->lane->event)
		return sample__take(stream, record, sample);
	return feed_other(stream, record->lane, record->header);
}

void turns__measure(struct turns *turns, const struct stream_event *event, uint64_t shortest)
{
	uint64_t enabled = event->stats.enabled_by_read, running = event->stats.running_by_read;

	if (enabled >= turns->enabled && enabled - turns->enabled < shortest)
		return;
	if (enabled > turns->enabled && running > turns->running)
		turns->share = event->partial ? 1 :
						(double)(running - turns->running) /
							(double)(enabled - turns->enabled);
	turns->enabled = enabled;
	turns->running = running;
}

void stream__measure_turns(struct stream *stream)
{
	for (struct stream_event *e = stream->events; e < stream->events + stream->nr_events; e++)
		turns__measure(&e->sealed_turns, e, 0);
}

static uint64_t stored_id(const struct stream *stream, uint64_t id_set, size_t event)
{
	return id_set * stream->nr_events + event + 1;
}

void stream__begin_file(struct stream *stream, uint64_t id_set, struct stream_file *ended)
{
	struct stream_file next = { .number = stream->file.number + 1,
				    .first_announcement = ++stream->announcements };

	if (ended)
		*ended = stream->file;
	else
		stream_file__release(&stream->file);
	stream->file = next;
	maps__uncover(&stream->tasks.kernel.maps);

	for (size_t i = 0; i < stream->nr_events; i++) {
		struct stream_event *event = &stream->events[i];

		event->id = stored_id(stream, id_set, i);
		event->sum = event->sum_enabled = event->sum_running = 0;
	}
}

void stream_file__release(struct stream_file *file)
{
	while (file->nr_dsos)
		dso__put(file->dsos[--file->nr_dsos]);
	free(TAKE_PTR(file->dsos));
}

int stream__describe(const struct stream *stream, uint64_t first_id_set, size_t nr_id_sets,
		     struct header *header)
{
	autofree uint64_t *ids = calloc(nr_id_sets, sizeof(*ids));
	int ret = ids ? 0 : -ENOMEM;

	for (size_t i = 0; !ret && i < stream->nr_events; i++) {
		const struct stream_event *event = &stream->events[i];

		for (size_t set = 0; set < nr_id_sets; set++)
			ids[set] = stored_id(stream, first_id_set + set, i);
		ret = header__add_event(header, &event->stored, event->planned->name, ids,
					nr_id_sets);
		/* This makes perf report show branches, which is wrong for a call stack. */
		if (!ret && event->stored.branch_sample_type &&
		    !(event->stored.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK))
			ret = header__set_feature(header, FEATURE_BRANCH_STACK, "", 0);
	}
	for (size_t i = 0; !ret && i < stream->nr_events; i += stream->events[i].group_size)
		ret = header__add_group(header, ANONYMOUS_GROUP, i, stream->events[i].group_size);
	return ret;
}

static int describe_dso(const struct dso *dso, struct header *header)
{
	bool is_kernel = dso->kernel && !strncmp(dso->path, KERNEL_NAME, strlen(KERNEL_NAME));
	autofree char *path =
		strndup(dso->path, is_kernel ? strlen(KERNEL_NAME) : dso__path_length(dso));

	if (!path)
		return -ENOMEM;
	/*
	 * perf looks for a "[vdso]" that is listed here only in its cache. Under the soname it
	 * also tries its own vDSO, which it checks against the build-id in the MMAP2 record.
	 */
	return header__add_build_id(
		header, dso->kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
		&dso->build_id, strcmp(path, "[vdso]") ? path : "linux-vdso.so.1");
}

int stream_file__describe(const struct stream_file *files, size_t nr_files, struct header *header)
{
	uint64_t first = 0, last = 0;
	int ret = 0;

	for (const struct stream_file *file = files; file < files + nr_files; file++) {
		first = first ? first : file->first_time;
		last = MAX(last, file->last_time);
		/* A dso that several of the files need is taken from the last of them. */
		for (size_t i = 0; !ret && i < file->nr_dsos; i++)
			if (file->dsos[i]->listed_in == file->number ||
			    file->dsos[i]->listed_in > files[nr_files - 1].number)
				ret = describe_dso(file->dsos[i], header);
	}
	return ret ? ret : header__set_sample_time(header, first, last);
}
