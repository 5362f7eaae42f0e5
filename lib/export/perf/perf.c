// SPDX-License-Identifier: GPL-2.0-only
/* The perf.data export: chooses the records to keep, and takes them out of their files' terms. */
#include <inttypes.h>

#include "analyze/query/parallel.h"
#include "base/clock.h"
#include "export/perf/merge.h"

/* Files of one boot differ a little on the wall clock's offset. Their times stay as they are. */
#define SAME_CLOCK MSEC

#define OF_A_TASK (1 << DIM_PID | 1 << DIM_COMM | 1 << DIM_CGROUP)
#define TRAILER_FIELDS                                                                 \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)
#define LEADING_FIELDS (TRAILER_FIELDS | PERF_SAMPLE_IP | PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD)

static void forget_file(struct merge_file *file)
{
	names__forget_file(file);
	numbers__clear(&file->stated);
	free(file->statements);
	free(file->events);
	free(file->run.pids);
	*file = (struct merge_file){ .number = file->number };
}

static void merge__release(struct merge *merge)
{
	forget_file(&merge->file);
	for (size_t i = 0; i < merge->nr_events; i++) {
		free(merge->events[i].name);
		free(merge->events[i].group_name);
	}
	free(merge->events);
	header__free(merge->header);
	spill__release(&merge->spill);
	strings__release(&merge->words);
	strings__release(&merge->metrics);
	buf__release(&merge->labels);
	numbers__clear(&merge->listed);
	numbers__clear(&merge->cgroups);
	numbers__clear(&merge->cgroup_paths);
	buf__release(&merge->kernel_maps);
}

static int begin_file(void *context, const struct replay_file *replayed, struct error *err)
{
	struct merge *merge = context;
	struct merge_file *file = &merge->file;
	const struct chosen_file *chosen = replayed->chosen;

	file->replayed = replayed;
	if (!file->number++)
		merge->first = chosen;
	if (chosen->has_clock && merge->first->has_clock)
		file->shift = chosen->wall_offset - merge->first->wall_offset;
	if (file->shift + SAME_CLOCK < 2 * SAME_CLOCK)
		file->shift = 0;
	file->run.offset = merge->spill.size;
	return merge__take_events(merge, err);
}

static int end_file(void *context, const struct replay_file *replayed, struct error *err)
{
	struct merge *merge = context;
	struct merge_file *file = &merge->file;
	int ret = merge__take_events(merge, err) ?: merge__take_features(merge, err);

	ret = ret ?: levels__end_file(merge, err);
	file->run.end = merge->spill.size;
	if (!ret && file->in_range) {
		merge->summary->nr_files += !replayed->chosen->later_part;
		if (names__end_file(merge) ||
		    spill__add_run(&merge->spill, &file->run, replayed->chosen->series))
			ret = error__oom(err);
	}
	forget_file(file);
	return ret;
}

/* Times never go back within a file, and a record without one has that of the last. */
static struct merge_entry new_entry(struct merge_file *file, const struct record *record,
				    const struct sample *sample)
{
	if (record->time && (int64_t)(record->time + file->shift) > 0)
		file->time = MAX(file->time, record->time + file->shift);
	return (struct merge_entry){ .time = file->time,
				     .pid = sample->pid,
				     .tid = sample->tid,
				     .cpu = sample->cpu,
				     .owner = -1,
				     .event = record->event >= 0 ? file->events[record->event] : 0,
				     .type = record->type,
				     .misc = record->misc };
}

static void widen_run(struct merge_file *file)
{
	if (!file->run.first)
		file->run.first = file->time;
	file->run.last = file->time;
	file->in_range = true;
}

/* Where the fields that follow the read values begin. */
static size_t body_offset(const struct sample *sample)
{
	uint64_t format = sample->read_format;
	size_t each = 1 + __builtin_popcountll(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST));
	size_t once = __builtin_popcountll(format & (PERF_FORMAT_GROUP | READ_TIMES));
	size_t leading = __builtin_popcountll(sample->fields & LEADING_FIELDS);

	return RECORD_HEAD + (leading + once + each * sample->nr_values) * sizeof(uint64_t);
}

static void count_sample(struct merge *merge, const struct replay_record *in, uint64_t time)
{
	struct range *times = &merge->sample_times;

	merge->summary->samples += !replay_record__is_members(in);
	times->since = merge->nr_records++ ? MIN(times->since, time) : time;
	times->until = MAX(times->until, time);
}

static int take_sample(struct merge *merge, const struct replay_record *in, struct error *err)
{
	const struct sample *sample = in->sample;
	struct merge_file *file = &merge->file;
	struct merge_entry head = new_entry(file, in->record, sample), *entry;
	size_t offset = body_offset(sample), nr_steps = 0;

	if (in->note && !in->in_range)
		head.time = file->time = MAX(file->time, levels__start(file));
	head.ip = sample->ip;
	head.addr = sample->addr;
	head.period = sample->period;
	head.enabled = in->enabled;
	head.running = in->running;
	head.body_size = in->record->size - offset;
	for (size_t i = 0; i < sample->nr_values; i++)
		head.nr_steps += in->steps[i].event >= 0;
	entry = spill__add(&merge->spill, &head, err);
	if (!entry)
		return -err->code;

	for (const struct step *step = in->steps; step < in->steps + in->nr_steps; step++) {
		struct merged_event *event;

		if (step->event < 0)
			continue;
		event = &merge->events[file->events[step->event]];
		event->selected |= step->selected;
		event->counted += step->value;
		event->scaled += step__scaled(step);
		if (sample->nr_values)
			entry->steps[nr_steps++] =
				(struct entry_step){ file->events[step->event], step->value };
	}
	merge->events[entry->event].selected = true;
	memcpy(merge_entry__body(entry), in->record->data + offset, entry->body_size);
	names__translate(merge, entry, sample);
	if (in->note && levels__take(merge, entry, sample->raw.data - in->record->data - offset))
		return error__oom(err);
	widen_run(file);
	count_sample(merge, in, entry->time);
	return names__want_process(merge, sample->pid) ? error__oom(err) : 0;
}

static int take_kernel_map(struct merge *merge, struct merge_entry *head,
			   const struct record *record, const struct record_fields *fields)
{
	struct buf *maps = &merge->kernel_maps;
	int news = names__take_kernel_map(merge, fields);

	if (news <= 0)
		return news;
	buf__add(maps, head, sizeof(*head));
	buf__add(maps, record->data + RECORD_HEAD, head->body_size);
	buf__add_zeros(maps, ALIGN8(head->body_size) - head->body_size);
	return maps->failed ? -ENOMEM : 0;
}

static bool is_map(uint32_t type)
{
	return type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2;
}

static int take_names(struct merge *merge, struct merge_entry *entry,
		      const struct record_fields *fields)
{
	const struct filter *filter = &merge->selection->query->filter;

	if (is_map(entry->type))
		return names__take_map(merge, entry, fields);
	if (entry->type == PERF_RECORD_CGROUP)
		return names__take_cgroup(merge, entry, fields);
	/* With this flag the child takes nothing from its parent. */
	if (entry->type == PERF_RECORD_FORK && !(entry->misc & PERF_RECORD_MISC_FORK_EXEC))
		return names__take_fork(merge, fields);
	if (record_traits__of(entry->type).role == ROLE_ACTIVITY &&
	    !(filter__dimensions(filter) & OF_A_TASK))
		return names__want_process(merge, entry->owner);
	return 0;
}

static int take_other(struct merge *merge, const struct replay_record *in, enum record_role role,
		      struct error *err)
{
	const struct record *record = in->record;
	struct merge_file *file = &merge->file;
	struct record_fields fields;
	struct merge_entry head, *entry;
	struct sample trailer;

	/* What cannot be decoded here, the next reader could not use either. */
	if (record__decode(record, &fields, err) ||
	    sample__decode(file->replayed->header, record, &trailer, err))
		return 0;
	head = new_entry(file, record, &trailer);
	head.body_size = record->size - RECORD_HEAD -
			 __builtin_popcountll(trailer.fields) * sizeof(uint64_t);
	if (is_map(record->type) &&
	    (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL)
		return take_kernel_map(merge, &head, record, &fields) ? error__oom(err) : 0;

	if (role == ROLE_TASK || record->type == PERF_RECORD_READ)
		head.owner = fields.pid;
	else if (role == ROLE_ACTIVITY)
		head.owner = trailer.pid;
	if (role == ROLE_LOSS || role == ROLE_ACTIVITY ||
	    (record->time && in->in_range && file->in_range))
		widen_run(file);
	entry = spill__add(&merge->spill, &head, err);
	if (!entry)
		return -err->code;
	memcpy(merge_entry__body(entry), record->data + RECORD_HEAD, entry->body_size);
	return take_names(merge, entry, &fields) ? error__oom(err) : 0;
}

static int take_record(void *context, const struct replay_record *in, struct error *err)
{
	struct merge *merge = context;
	enum record_role role = record_traits__of(in->record->type).role;
	int ret = merge__take_events(merge, err);

	merge->has_aux |= in->record->type == RECORD_AUXTRACE;
	if (in->note && in->note->kind == HELD_KILL && !in->in_range)
		return ret;
	/* No filter is for the sample that ends a census. */
	if (ret || in->selected ||
	    (in->note && in->note->kind == HELD_IN_ALL && in->steps->selected))
		return ret ?: take_sample(merge, in, err);
	if (role == ROLE_NONE || (role == ROLE_KERNEL && merge->file.kernel_match != KERNEL_SAME) ||
	    ((role == ROLE_LOSS || role == ROLE_ACTIVITY) && !in->in_range))
		return 0;
	return take_other(merge, in, role, err);
}

/* The first file may be a part of a snapshot, with another wall clock than its header has. */
static int set_clock(struct merge *merge, struct error *err)
{
	uint64_t wall, clock;
	int clockid;

	if (header__clock(merge->header, &clockid, &wall, &clock) &&
	    header__set_clock(merge->header, clockid, clock + merge->first->wall_offset, clock))
		return error__oom(err);
	return 0;
}

int export__perf(const struct selection *selection, struct perf_form form, int fd,
		 struct export_summary *summary, struct error *err)
{
	static const struct replay_ops ops = { begin_file, take_record, end_file };
	__attribute__((cleanup(merge__release))) struct merge merge = { .selection = selection,
									.summary = summary,
									.form = form,
									.header = header__new(),
									.spill.fd = -1 };
	int ret = merge.header ? spill__open(&merge.spill, err) : error__oom(err);

	*summary = (struct export_summary){ 0 };
	if (strings__add(&merge.words, "perfrecd") < 0 || strings__add(&merge.words, "export") < 0)
		return error__oom(err);
	ret = ret ?: parallel__replay(selection, &ops, &(void *){ &merge }, 1, err);
	ret = ret ?: merge__finish_header(&merge, err);
	ret = ret ?: set_clock(&merge, err);
	/* perf tells this feature's older forms by their size, which a pipe's padding changes. */
	if (!ret && form.pipe)
		header__drop_feature(merge.header, FEATURE_CPU_TOPOLOGY);
	ret = ret ?: merge__write(&merge, fd, err);
	if (!ret && merge.has_aux)
		selection__notice(selection, "hardware trace data (AUXTRACE) is left out");
	if (!ret && merge.nr_unnamed)
		selection__notice(selection,
				  "a perf.data describes one kernel, so %" PRIu64
				  " samples from other kernels or their modules have kernel frames "
				  "without names; the other formats keep them",
				  merge.nr_unnamed);
	return ret;
}
