// SPDX-License-Identifier: GPL-2.0-only
#include "recorder/unwind_stage.h"

#include <sys/mman.h>

#include "base/clock.h"
#include "recorder/cut_mark.h"
#include "recorder/held_records.h"
#include "recorder/stack_sample.h"

/* How long samples wait for one table, and how long one record waits in all. */
#define TABLE_PATIENCE (2 * SEC)
#define RECORD_PATIENCE (4 * SEC)
/* What pass_on() returns for a sample that it has left alone. */
#define MUST_WAIT 1

struct unwind_stage {
	struct stream *stream;
	struct unwind_tables *tables;
	struct held_records held;
	uint64_t now;	   /* when this pass began */
	uint64_t deadline; /* of the first record that waits */
	bool behind;
	uint64_t stacks[NR_STACK_CUTS];

	/* For the sample at hand. */
	struct thread *thread;
	uint64_t table_asked_at;
	struct unwound_stack stack;
	uint64_t record[RECORD_MAX_WORDS];
};

static const struct map *find_code_map(const struct thread *thread, uint64_t address)
{
	const struct map *map = thread ? maps__find(&thread->process->maps, address) : NULL;

	return map && map->prot & PROT_EXEC && map->start != CUT_MARK_START ? map : NULL;
}

static enum unwind_code find_code(void *context, uint64_t address, struct unwind_mapping *mapping)
{
	struct unwind_stage *stage = context;
	const struct map *map = find_code_map(stage->thread, address);

	if (!map)
		return CODE_UNMAPPED;
	*mapping = (struct unwind_mapping){ map->start, map->end, map->offset, NULL };
	return unwind_tables__find(stage->tables, stage->thread, map, &mapping->table,
				   &stage->table_asked_at);
}

/* Where there is no frame pointer, the kernel takes any word of the stack for an address. */
static void keep_kernel_chain(struct unwind_stage *stage, const struct stack_sample *sample,
			      enum stack_cut cut)
{
	const uint64_t *chain = sample->saved.chain;
	struct unwound_stack *stack = &stage->stack;
	size_t length = MIN(sample->saved.chain_length, UNWIND_MAX_FRAMES), i;

	for (i = 0; i < length && (!i || find_code_map(stage->thread, chain[i] - 1)); i++)
		stack->frames[i] = (struct unwind_frame){ .pc = chain[i], .exact = !i };
	stack->depth = i;
	stack->cut = cut;
}

static int find_thread(struct unwind_stage *stage, const struct stack_sample *sample)
{
	struct stream *stream = stage->stream;

	stage->thread = NULL;
	if (sample->pid <= 0 || sample->tid <= 0)
		return 0;
	stage->thread = tasks__get(&stream->tasks, sample->pid, sample->tid);
	if (!stage->thread)
		return -ENOMEM;
	return stage->thread->process->stale ?
		       stream->task_hooks.load(stream->task_hooks.context, stage->thread) :
		       0;
}

/* A kernel thread has no user stack, and nor has one that is far into its exit. */
static bool has_user_stack(const struct stack_sample *sample)
{
	return sample->saved.registers && sample->user_chain < sample->after_chain;
}

static void find_callers(struct unwind_stage *stage, struct stack_sample *sample)
{
	struct unwind_process process = { .find = find_code, .context = stage };

	sample->saved.arch = unwind_arch__native();
	if (*sample->registers != PERF_SAMPLE_REGS_ABI_64)
		keep_kernel_chain(stage, sample, CUT_FOREIGN_ABI);
	else if (stage->behind)
		keep_kernel_chain(stage, sample, CUT_BEHIND);
	else
		unwind(&sample->saved, &process, &stage->stack);
}

static int map_the_mark(struct unwind_stage *stage)
{
	struct maps *maps = stage->thread ? &stage->thread->process->maps : NULL;

	if (!maps || maps__find(maps, CUT_MARK_START))
		return 0;
	return maps__insert(maps, &stage->stream->tasks.dsos, &cut_mark_mapping);
}

static bool is_stack_sample(const struct lane *lane, const struct perf_event_header *record)
{
	return record->type == PERF_RECORD_SAMPLE && lane->event &&
	       attr__needs_unwinding(&lane->event->planned->attr);
}

/* Gives a record to the stream, unless it is worth waiting for, up to the time given. */
static int pass_on(struct unwind_stage *stage, struct lane *lane,
		   const struct perf_event_header *record, uint64_t time, uint64_t wait_until)
{
	struct unwound_stack *stack = &stage->stack;
	struct stack_sample sample;
	uint64_t kept;
	int ret;

	if (!is_stack_sample(lane, record))
		return stream__feed(stage->stream, lane, record, time);
	if (!stack_sample__parse(&sample, &lane->event->planned->attr, record)) {
		lane->event->ledger.dropped++;
		return 0;
	}

	stack->depth = 0;
	if (has_user_stack(&sample) && !stage->stream->dropping) {
		ret = find_thread(stage, &sample);
		if (ret)
			return ret;
		find_callers(stage, &sample);
		if (stack->cut == CUT_TABLE_LATE) {
			stage->deadline = MIN(wait_until, stage->table_asked_at + TABLE_PATIENCE);
			if (stage->now < stage->deadline)
				return MUST_WAIT;
		}
		if (stack->cut != STACK_WHOLE && map_the_mark(stage))
			return -ENOMEM;
	}
	stack_sample__rewrite(&sample, stack, stage->record);
	kept = lane->event->ledger.samples;
	ret = stream__feed(stage->stream, lane, (const void *)stage->record, time);
	if (stack->depth)
		stage->stacks[stack->cut] += lane->event->ledger.samples - kept;
	return ret;
}

/* Passes on the first record that waits even if its table has not come, if it must. */
static int release(struct unwind_stage *stage, bool must)
{
	struct waiting_record *first;

	while ((first = held_records__first(&stage->held))) {
		int ret = pass_on(stage, first->lane, &first->record, first->time,
				  TAKE(must, false) ? 0 : first->held_at + RECORD_PATIENCE);

		if (ret == MUST_WAIT)
			break;
		held_records__remove_first(&stage->held);
		if (ret)
			return ret;
	}
	return 0;
}

static bool hold(struct unwind_stage *stage, struct lane *lane,
		 const struct perf_event_header *record, uint64_t time)
{
	struct stack_sample sample;
	bool trims = is_stack_sample(lane, record) &&
		     stack_sample__parse(&sample, &lane->event->planned->attr, record);
	struct waiting_record *held = held_records__add(
		&stage->held, trims ? stack_sample__trimmed_size(&sample) : record->size);

	if (!held)
		return false;
	*held = (struct waiting_record){ lane, time, stage->now, *record };
	if (trims)
		stack_sample__trim(&sample, &held->record);
	else
		memcpy(&held->record, record, record->size);
	return true;
}

static int feed(void *context, struct lane *lane, const struct perf_event_header *record,
		uint64_t time)
{
	struct unwind_stage *stage = context;
	int ret;

	while (held_records__first(&stage->held)) {
		if (hold(stage, lane, record, time))
			return 0;
		ret = release(stage, true);
		if (ret)
			return ret;
	}
	ret = pass_on(stage, lane, record, time, stage->now + RECORD_PATIENCE);
	if (ret != MUST_WAIT)
		return ret;
	return hold(stage, lane, record, time) ? 0 : pass_on(stage, lane, record, time, 0);
}

static int begin_pass(void *context, bool behind)
{
	struct unwind_stage *stage = context;

	stage->now = clock__now(CLOCK_MONOTONIC);
	stage->behind = behind;
	unwind_tables__update(stage->tables, stage->now);
	return release(stage, false);
}

uint64_t unwind_stage__held_from(const struct unwind_stage *stage)
{
	const struct waiting_record *first = stage ? held_records__first(&stage->held) : NULL;

	return first ? first->time : UINT64_MAX;
}

static uint64_t held_from(const void *stage)
{
	return unwind_stage__held_from(stage);
}

struct capture_stage unwind_stage__for_capture(struct unwind_stage *stage)
{
	return (struct capture_stage){ begin_pass, feed, held_from, stage };
}

int unwind_stage__fd(const struct unwind_stage *stage)
{
	return stage ? unwind_tables__fd(stage->tables) : -1;
}

uint64_t unwind_stage__deadline(const struct unwind_stage *stage)
{
	return stage && held_records__first(&stage->held) ? stage->deadline : UINT64_MAX;
}

json_t *unwind_stage__status(const struct unwind_stage *stage)
{
	const struct table_counts *tables = unwind_tables__counts(stage->tables);
	const uint64_t *stacks = stage->stacks;
	uint64_t total = stacks[STACK_WHOLE];
	enum stack_cut chief = STACK_WHOLE;
	json_t *cuts = json_object();

	for (enum stack_cut cut = STACK_WHOLE + 1; cut < NR_STACK_CUTS; cut++) {
		if (!stacks[cut])
			continue;
		total += stacks[cut];
		json_object_set_new(cuts, stack_cut__text(cut)->key, json_integer(stacks[cut]));
		if (!chief || stacks[cut] > stacks[chief])
			chief = cut;
	}
	return json_pack("{sI sf so ss* ss* s{sI sI sI sI}}", "whole",
			 (json_int_t)stacks[STACK_WHOLE], "whole_stack_share",
			 total ? (double)stacks[STACK_WHOLE] / (double)total : 1.0, "cut", cuts,
			 "cause", chief ? stack_cut__text(chief)->cause : NULL, "cure",
			 chief ? stack_cut__text(chief)->cure : NULL, "tables", "made",
			 (json_int_t)tables->made, "cached", (json_int_t)tables->cached, "failed",
			 (json_int_t)tables->failed, "bytes", (json_int_t)tables->bytes);
}

int unwind_stage__open(struct unwind_stage **opened, struct stream *stream,
		       const struct unwind_tables_config *config, struct error *err)
{
	autofree struct unwind_stage *stage = NULL;
	bool wanted = false;

	for (size_t i = 0; i < stream->nr_events; i++)
		wanted |= attr__needs_unwinding(&stream->events[i].planned->attr);
	if (!wanted)
		return 0;
	stage = calloc(1, sizeof(*stage));
	if (!stage)
		return error__oom(err);
	stage->stream = stream;
	if (unwind_tables__open(&stage->tables, config, err))
		return -err->code;
	*opened = TAKE_PTR(stage);
	return 0;
}

void unwind_stage__close(struct unwind_stage *stage)
{
	if (!stage)
		return;
	held_records__release(&stage->held);
	unwind_tables__close(stage->tables);
	free(stage);
}
