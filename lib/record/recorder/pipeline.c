// SPDX-License-Identifier: GPL-2.0-only
#include "record/recorder/pipeline_steps.h"

#include <utlist.h>

#include "record/recorder/cut_mark.h"

/* How long one record may be held, whatever the stages want. */
#define RECORD_TIMEOUT (4 * SEC)
/* One pass can bring a second of each CPU's stack copies, and they may all have to wait. */
#define HELD_FOR_A_CPU ((size_t)4 << 20)
#define MOST_HELD ((size_t)64 << 20)

/* A stage's answer is looked for this often. If the queue is full, the rings wait only so long. */
#define ANSWER_SLOW (100 * MSEC)

/* For the sample that is going through the stages. */
struct staged_room {
	struct unwound_stack stack;
	uint64_t record[RECORD_MAX_WORDS];
};

extern const struct stage_type unwind_stage, runtime_stage, wait_stage, memory_stage;

static const struct stage_type *const stage_table[] = {
	&unwind_stage,
	&runtime_stage,
	&wait_stage,
	&memory_stage,
};

int pipeline__open(struct pipeline *pipeline, struct error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(stage_table); i++) {
		autofree struct stage *stage = calloc(1, stage_table[i]->size);
		int ret;

		if (!stage)
			return error__oom(err);
		*stage = (struct stage){ stage_table[i], &pipeline->context, pipeline->outermost,
					 .fd = -1 };
		ret = stage->type->open(stage, err);
		if (ret < 0)
			return ret;
		if (ret == STAGE_UNUSED)
			continue;
		if (stage->type->sample)
			pipeline->outermost = stage;
		LL_APPEND(pipeline->stages, stage);
		stage = NULL;
	}
	if (pipeline->stages && !(pipeline->room = malloc(sizeof(*pipeline->room))))
		return error__oom(err);
	return 0;
}

void pipeline__close(struct pipeline *pipeline)
{
	while (pipeline->stages) {
		pipeline->stages->type->close(pipeline->stages);
		free(TAKE(pipeline->stages, pipeline->stages->next));
	}
	held_records__release(&pipeline->held);
	free(pipeline->parked);
	free(pipeline->room);
}

int pipeline__start(struct pipeline *pipeline)
{
	pipeline->held.limit =
		MIN(MAX(pipeline->context.stream->nr_cpus, 2) * HELD_FOR_A_CPU, MOST_HELD);
	pipeline->errands = saver__errands(pipeline->context.saver);
	pipeline->loader = (struct loader){ pipeline->errands, pipeline->context.capture,
					    pipeline->context.stream, .held = &pipeline->held };
	pipeline->namer = (struct namer){ pipeline->errands, pipeline->context.capture,
					  .stream = pipeline->context.stream };
	for (struct stage *stage = pipeline->stages; stage; stage = stage->next)
		if (stage->type->start && stage->type->start(stage))
			return -ENOMEM;
	return 0;
}

void pipeline__add_pollfds(const struct pipeline *pipeline, struct buf *pollfds)
{
	buf__add(pollfds, &(struct pollfd){ errands__fd(pipeline->errands), POLLIN, 0 },
		 sizeof(struct pollfd));
	for (struct stage *stage = pipeline->stages; stage; stage = stage->next)
		buf__add(pollfds, &(struct pollfd){ stage->fd, POLLIN, 0 }, sizeof(struct pollfd));
}

static const struct stage *awaiting_stage(const struct pipeline *pipeline)
{
	const struct stage *stage = is_holding(pipeline) ? pipeline->stages : NULL;

	while (stage && !stage->awaits_since)
		stage = stage->next;
	return stage;
}

bool pipeline__is_answered(const struct pipeline *pipeline, const struct pollfd *polled, size_t nr)
{
	const struct stage *stage = awaiting_stage(pipeline);

	if (!stage || stage->fd < 0 || pipeline->errands->open)
		return false;
	for (size_t i = 0; i < nr; i++)
		if (!polled[i].revents == (polled[i].fd == stage->fd))
			return false;
	return true;
}

uint64_t pipeline__next_pass(const struct pipeline *pipeline)
{
	const struct stage *stage = awaiting_stage(pipeline);
	uint64_t due = capture__next_pass(pipeline->context.capture);

	for (const struct stage *each = pipeline->stages; each; each = each->next)
		due = MIN(due, each->next_pass ?: UINT64_MAX);
	if (!stage)
		return due;
	return MIN(due,
		   ANSWER_SLOW + (held_records__has_room(&pipeline->held) ? pipeline->context.now :
									    stage->awaits_since));
}

void pipeline__add_status(const struct pipeline *pipeline, json_t *status)
{
	for (struct stage *stage = pipeline->stages; stage; stage = stage->next)
		if (stage->type->add_status)
			stage->type->add_status(stage, status);
}

void pipeline__flush_stages(struct pipeline *pipeline, bool last)
{
	for (struct stage *stage = pipeline->stages; stage; stage = stage->next)
		if (stage->type->flush)
			stage->type->flush(stage, last);
}

/* Keeps a sample until the errand that it has opened is over. */
static int park(struct pipeline *pipeline, const struct ring_record *record, bool past_stages,
		uint64_t *tally)
{
	struct parked_sample *parked = malloc(sizeof(*parked) + record->header->size);

	if (!parked)
		return -ENOMEM;
	*parked = (struct parked_sample){
		past_stages, tally, { record->lane, record->time, .held_at = pipeline->context.now }
	};
	memcpy(&parked->waiting.record, record->header, record->header->size);
	pipeline->parked = parked;
	return 0;
}

/* The saver finds a binary's build-id just before the file's first mapping of it is written. */
inline int pipeline__find_names(struct pipeline *pipeline, const struct stream_sample *sample)
{
	struct stream *stream = pipeline->context.stream;
	struct cgroup *cgroup;
	int ret = 0;

	if (sample->thread && stream__needs_loading(stream, sample->thread))
		ret = loader__load(&pipeline->loader, sample->thread);
	cgroup = ret ? NULL : stream__find_cgroup(stream, sample);
	if (cgroup && cgroup->ask_at <= stream->time)
		ret = namer__name(&pipeline->namer, cgroup);
	ret = ret ?: stream__find_maps(stream, sample);
	if (!ret && stream->nr_needed_maps)
		ret = saver__use_maps(pipeline->context.saver, stream);
	if (ret == -EAGAIN)
		stream__put_off_maps(stream);
	return ret;
}

static int write_record(struct pipeline *pipeline, const struct ring_record *record,
			uint64_t *tally)
{
	struct stream *stream = pipeline->context.stream;
	struct stream_sample sample;
	struct ledger *ledger = pipeline->context.ledger;
	int memory = ledger && record->lane->event ? record->lane->event->planned->memory : 0;
	int ret = ledger__advance(ledger, record->time);

	if (!ret)
		ret = memory == MEMORY_HELD ? ledger__take(ledger, record) :
					      stream__take(stream, record, &sample);
	if (ret == STREAM_SAMPLE) {
		ret = pipeline__find_names(pipeline, &sample);
		if (!ret)
			ret = memory ? ledger__allocate(ledger, &sample) :
				       stream__write_sample(stream, &sample);
		if (ret == -EAGAIN)
			return park(pipeline, record, true, tally);
		if (tally)
			++*tally;
	}
	if (ret || stream->out.failed)
		return ret ?: -ENOMEM;
	return stream->out.size < pipeline->output->batch_size ?
		       0 :
		       output__take_batch(pipeline->output, false);
}

static bool is_staged(const struct ring_record *record)
{
	return record->header->type == PERF_RECORD_SAMPLE && record->lane->event &&
	       attr__needs_unwinding(&record->lane->event->planned->attr);
}

static int find_thread(struct pipeline *pipeline, struct staged_sample *sample)
{
	if (sample->raw.pid <= 0 || sample->raw.tid <= 0)
		return 0;
	sample->thread =
		tasks__get(&pipeline->context.stream->tasks, sample->raw.pid, sample->raw.tid);
	if (!sample->thread)
		return -ENOMEM;
	return sample->thread->process->stale ? loader__load(&pipeline->loader, sample->thread) : 0;
}

static int map_cut_mark(struct stream *stream, struct thread *thread)
{
	struct maps *maps = thread ? &thread->process->maps : NULL;

	if (!maps || maps__find(maps, CUT_MARK_START))
		return 0;
	return maps__insert(maps, &stream->tasks.dsos, &cut_mark_mapping);
}

static int run_stages(struct pipeline *pipeline, struct staged_sample *sample)
{
	const struct stack_sample *raw = &sample->raw;
	enum stack_cut cut = STACK_WHOLE;
	int ret = raw->saved.chain ? find_thread(pipeline, sample) : 0;

	if (!ret && stack_sample__has_user_stack(raw)) {
		ret = stage__sample(pipeline->outermost, sample);
		cut = sample->stack->cut;
	} else if (raw->saved.chain) {
		/* A stage has made it, from frames that it had kept. */
		cut = stack_cut__of_mark(raw->after_chain[-1]);
	}
	return ret || cut == STACK_WHOLE ? ret :
					   map_cut_mark(pipeline->context.stream, sample->thread);
}

/* Writes or parks a record, unless it gives STAGE_HOLD: then nothing has happened to it yet. */
static int pass_on(struct pipeline *pipeline, const struct ring_record *record, bool may_hold)
{
	struct stream_event *event = record->lane->event;
	struct staged_room *room = pipeline->room;
	struct staged_sample sample;
	int ret = 0;

	if (!is_staged(record))
		return write_record(pipeline, record, NULL);
	sample = (struct staged_sample){ event, record->time, .stack = &room->stack,
					 .may_hold = may_hold,
					 .behind = capture__is_behind(pipeline->context.capture) };
	if (!stack_sample__parse(&sample.raw, &event->planned->attr, record->header)) {
		event->stats.dropped++;
		return 0;
	}
	sample.ip = sample.raw.ip;
	sample.stack->depth = 0;
	if (!pipeline->context.stream->dropping)
		ret = run_stages(pipeline, &sample);
	if (ret == -EAGAIN)
		return park(pipeline, record, false, NULL);
	if (ret)
		return ret == STAGE_DROP ? 0 : ret;

	stack_sample__rewrite(&sample.raw, sample.stack, sample.ip, room->record);
	return write_record(
		pipeline,
		&(struct ring_record){ record->lane, record->time, (const void *)room->record },
		sample.stack->depth ? &pipeline->context.stacks[sample.stack->cut] : NULL);
}

static bool is_overdue(const struct pipeline *pipeline, const struct waiting_record *record)
{
	return record && pipeline->context.now >= record->held_at + RECORD_TIMEOUT;
}

static int release_parked(struct pipeline *pipeline, const struct ring_record *record,
			  bool may_hold)
{
	autofree struct parked_sample *parked = TAKE_PTR(pipeline->parked);
	int ret = parked->past_stages ? write_record(pipeline, record, parked->tally) :
					pass_on(pipeline, record, may_hold);

	if (ret == STAGE_HOLD)
		pipeline->parked = TAKE_PTR(parked);
	return ret;
}

/* Takes the next step with the oldest record that is held, or gives STAGE_HOLD. */
static int release_first(struct pipeline *pipeline, bool must)
{
	const struct waiting_record *first = first_waiting(pipeline);
	struct ring_record record;
	int ret;

	if (pipeline->errands->open)
		return must || is_overdue(pipeline, held_records__first(&pipeline->held)) ?
			       errands__end(pipeline->errands) :
			       STAGE_HOLD;
	record = (struct ring_record){ first->lane, first->time, &first->record };
	must |= is_overdue(pipeline, first);
	if (pipeline->parked)
		return release_parked(pipeline, &record, !must);
	ret = record.lane->event ? 1 :
				   capture__follow_exit(pipeline->context.capture, record.header);
	if (ret > 0)
		ret = pass_on(pipeline, &record, !must);
	if (ret != STAGE_HOLD)
		held_records__remove_first(&pipeline->held);
	return ret;
}

/* Stops where a record has to wait again, or the file is full. */
static int release(struct pipeline *pipeline)
{
	int ret = 0;

	while (!ret && is_holding(pipeline) && !pipeline->output->full)
		ret = release_first(pipeline, false);
	return ret == STAGE_HOLD ? 0 : ret;
}

/* Gives STAGE_HOLD if an answer is likely to come at once. The rings can keep their records so
 * long. */
static int make_room(struct pipeline *pipeline)
{
	struct errands *errands = pipeline->errands;
	int ret = 0;

	while (!ret && !held_records__has_room(&pipeline->held)) {
		const struct stage *stage = awaiting_stage(pipeline);

		if (stage && clock__now(CLOCK_MONOTONIC) < stage->awaits_since + ANSWER_SLOW)
			return STAGE_HOLD;
		if (errands->open && !errands__is_over(errands) &&
		    clock__now(CLOCK_MONOTONIC) < errands->asked_at + ERRAND_SLOW)
			return STAGE_HOLD;
		ret = release_first(pipeline, true) ?: release(pipeline);
	}
	return ret;
}

static bool hold(struct pipeline *pipeline, const struct ring_record *record)
{
	struct stack_sample sample;
	bool trims =
		is_staged(record) &&
		stack_sample__parse(&sample, &record->lane->event->planned->attr, record->header);
	const struct thread *thread =
		trims ? tasks__find(&pipeline->context.stream->tasks, sample.tid) : NULL;
	struct waiting_record *held;

	if (thread && thread->stack_end && thread->process->pid == sample.pid)
		stack_sample__end_copy(&sample, thread->stack_end);
	held = held_records__add(&pipeline->held, trims ? stack_sample__trimmed_size(&sample) :
							  record->header->size);
	if (!held)
		return false;
	*held = (struct waiting_record){ record->lane, record->time, pipeline->context.now,
					 .record = *record->header };
	if (trims)
		stack_sample__trim(&sample, &held->record);
	else
		memcpy(&held->record, record->header, record->header->size);
	return true;
}

/* Records keep their order: behind one that is held, all are, and a full queue pushes it out. */
static int feed(struct pipeline *pipeline, const struct ring_record *record)
{
	int ret;

	while (is_holding(pipeline)) {
		if (hold(pipeline, record))
			return 0;
		ret = release_first(pipeline, true) ?: release(pipeline);
		if (ret)
			return ret;
	}
	ret = pass_on(pipeline, record, true);
	if (ret != STAGE_HOLD)
		return ret;
	return hold(pipeline, record) ? 0 : pass_on(pipeline, record, false);
}

static int feed_made(struct pipeline *pipeline, struct stage *stage)
{
	struct buf *records = stage->made;
	int ret = records->failed ? -ENOMEM : 0;

	for (size_t at = 0; !ret && at < records->size;) {
		const struct perf_event_header *header = (const void *)(records->data + at);

		ret = feed(pipeline,
			   &(struct ring_record){ &stage->lane, lane__time(&stage->lane, header),
						  header });
		at += header->size;
	}
	records->size = 0;
	return ret;
}

static int feed_stages(struct pipeline *pipeline, const struct ring_record *record)
{
	for (struct stage *stage = pipeline->stages; stage; stage = stage->next) {
		int verdict = stage->type->record ? stage->type->record(stage, record) : 0;

		if (verdict >= 0 && stage->made)
			verdict = feed_made(pipeline, stage) ?: verdict;
		if (verdict)
			return verdict == STAGE_DROP ? 0 : verdict;
	}
	return feed(pipeline, record);
}

static int end_pass(struct pipeline *pipeline)
{
	int ret = 0;

	pipeline->context.is_holding = first_waiting(pipeline);
	for (struct stage *stage = pipeline->stages; stage; stage = stage->next) {
		if (!ret && stage->type->end_pass)
			ret = stage->type->end_pass(stage);
		if (!ret && stage->made)
			ret = feed_made(pipeline, stage);
	}
	return ret;
}

static int take(struct pipeline *pipeline, const struct ring_record *record)
{
	int ret;

	if (is_holding(pipeline))
		return feed_stages(pipeline, record) ?: make_room(pipeline);
	if (!record->lane->event &&
	    (ret = capture__follow_exit(pipeline->context.capture, record->header)) <= 0)
		return ret;
	return pipeline->stages ? feed_stages(pipeline, record) :
				  write_record(pipeline, record, NULL);
}

/* It ends early when the file is full, or the queue. */
static int run_pass(struct pipeline *pipeline, bool resumed)
{
	struct errands *errands = pipeline->errands;
	bool answered = errands->open && errands__is_over(errands);
	uint64_t asked_at = errands->asked_at;
	struct ring_record record;
	int ret, ended;

	pipeline->context.now = clock__now(CLOCK_MONOTONIC);
	pipeline->context.until = capture__begin_pass(pipeline->context.capture, resumed);
	for (struct stage *stage = pipeline->stages; stage; stage = stage->next)
		if (stage->type->begin_pass)
			stage->type->begin_pass(stage);
	ret = release(pipeline) ?: make_room(pipeline);
	while (!ret && !pipeline->output->full && capture__next(pipeline->context.capture, &record))
		ret = take(pipeline, &record);
	ended = capture__end_pass(pipeline->context.capture);
	/* Only now is it known what the process did before the answer came. */
	if (!ret && answered && errands->open && errands->asked_at == asked_at)
		ret = errands__end(errands) ?: release(pipeline);
	if (!ret && !ended && !pipeline->output->full)
		ret = end_pass(pipeline);
	for (struct stage *stage = pipeline->stages; ret >= 0 && stage; stage = stage->next)
		if (stage->type->look_ahead)
			stage->type->look_ahead(stage, &pipeline->held);
	return ret < 0 ? ret : ended;
}

static void put_off_losses(struct pipeline *pipeline)
{
	if (first_waiting(pipeline))
		stream__put_off_losses(pipeline->context.stream, pipeline->context.until);
}

static int cut(struct pipeline *pipeline)
{
	put_off_losses(pipeline);
	pipeline__flush_stages(pipeline, true);
	capture__read_times(pipeline->context.capture);
	pipeline->output->full = false;
	return pipeline->output->sink->cut(pipeline->output);
}

bool pipeline__holds_from_before(const struct pipeline *pipeline, uint64_t time)
{
	const struct waiting_record *first = first_waiting(pipeline);

	return first && first->time + pipeline->context.stream->namespace_offset <= time;
}

int pipeline__take_records(struct pipeline *pipeline, struct error *err)
{
	struct stream *stream = pipeline->context.stream;
	int ret = run_pass(pipeline, TAKE(pipeline->resumes, false));

	while (!ret && pipeline->output->full)
		ret = cut(pipeline) ?: run_pass(pipeline, true);
	if (!is_holding(pipeline)) {
		ret = ret ?: ledger__advance(pipeline->context.ledger, pipeline->context.until);
		stream__advance(stream, pipeline->context.until);
	}
	if (!ret && pipeline->missed_flush &&
	    !pipeline__holds_from_before(pipeline, pipeline->missed_flush)) {
		ret = pipeline__flush(pipeline);
		pipeline->missed_flush = 0;
	}
	return ret ? error__errno(err, -ret, "cannot take in the kernel's records") : 0;
}

int pipeline__flush(struct pipeline *pipeline)
{
	int ret;

	pipeline->missed_flush = first_waiting(pipeline) ? pipeline->context.now : 0;
	pipeline__flush_stages(pipeline, false);
	put_off_losses(pipeline);
	ret = output__take_batch(pipeline->output, true);
	return ret || !pipeline->output->full ? ret : cut(pipeline);
}
