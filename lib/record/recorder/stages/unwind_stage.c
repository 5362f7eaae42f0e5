// SPDX-License-Identifier: GPL-2.0-only
/*
 * --call-graph auto: turns each sample's registers and stack copy into its callers. A sample that
 * needs a table which is still being fetched is held back.
 */
#include <sys/mman.h>

#include "code/runtimes/runtimes.h"
#include "code/unwind/arch.h"
#include "code/unwind/table.h"
#include "record/recorder/stages/stage.h"
#include "record/recorder/stages/unwind_tables.h"

/* How long samples wait for one table. */
#define TABLE_TIMEOUT (2 * SEC)

struct unwind_stage {
	struct stage base;
	struct unwind_tables *tables;

	struct staged_sample *sample; /* the one at hand */
	uint64_t table_asked_at;
};

static const struct map *find_code_map(const struct thread *thread, uint64_t address)
{
	const struct map *map = thread ? maps__find(&thread->process->maps, address) : NULL;

	return map && map->prot & PROT_EXEC && map->start < RUNTIME_ADDRESS_START ? map : NULL;
}

static enum unwind_code find_code(void *context, uint64_t address, struct unwind_mapping *mapping)
{
	struct unwind_stage *stage = context;
	const struct map *map = find_code_map(stage->sample->thread, address);
	enum unwind_code code;

	if (!map)
		return CODE_UNMAPPED;
	*mapping = (struct unwind_mapping){ map->start, map->end, map->offset, NULL };
	code = unwind_tables__find(stage->tables, stage->sample->thread, map, &mapping->table,
				   &stage->table_asked_at);
	if (code == CODE_PENDING)
		stage->base.fd = unwind_tables__fd(stage->tables);
	if (code == CODE_TABLE && mapping->table->header.runtimes) {
		map->dso->runtimes = mapping->table->header.runtimes & ALL_RUNTIMES;
		stage->sample->thread->process->runtimes.claims |= map->dso->runtimes;
	}
	return code;
}

static enum unwind_step step(void *context, const struct stack_copy *stack,
			     const struct unwind_frame *frames, size_t depth, uint64_t link,
			     struct unwind_frame *caller)
{
	const struct staged_sample *sample = ((struct unwind_stage *)context)->sample;

	return runtimes__step(sample->runtimes, stack, frames, depth, link, caller);
}

static bool goroutine(void *context, uint64_t sp, struct stack_copy *copy)
{
	const struct staged_sample *sample = ((struct unwind_stage *)context)->sample;

	return runtimes__goroutine(sample->runtimes, sp, copy);
}

/* Where there is no frame pointer, the kernel takes any word of the stack for an address. */
static void keep_kernel_chain(struct staged_sample *sample, enum stack_cut cut)
{
	const uint64_t *chain = sample->raw.saved.chain;
	size_t length = MIN(sample->raw.saved.chain_length, UNWIND_MAX_FRAMES), i;
	const struct map *map = NULL;

	for (i = 0; i < length; i++) {
		if (i && (!map || chain[i] <= map->start || chain[i] > map->end) &&
		    !(map = find_code_map(sample->thread, chain[i] - 1)))
			break;
		sample->stack->frames[i] = (struct unwind_frame){ .pc = chain[i], .exact = !i };
	}
	sample->stack->depth = i;
	sample->stack->cut = cut;
}

/* In an exec the registers are those of a program that has gone, and there is no user stack. */
static bool is_between_programs(const struct staged_sample *sample)
{
	return sample->stack->cut == CUT_NO_MAP && !sample->raw.saved.stack_size &&
	       (sample->raw.record->misc & PERF_RECORD_MISC_CPUMODE_MASK) ==
		       PERF_RECORD_MISC_KERNEL;
}

static int find_callers(struct stage *base, struct staged_sample *sample)
{
	struct unwind_process process = { find_code, sample->runtimes ? step : NULL, base,
					  sample->runtimes ? goroutine : NULL };
	struct unwind_stage *stage = (struct unwind_stage *)base;

	stage->sample = sample;
	sample->raw.saved.arch = unwind_arch__native();
	if (*sample->raw.registers != PERF_SAMPLE_REGS_ABI_64)
		keep_kernel_chain(sample, CUT_FOREIGN_ABI);
	else if (stack_sample__has_moved_on(&sample->raw, &sample->event->planned->attr))
		keep_kernel_chain(sample, CUT_PRECISE);
	else if (sample->behind)
		keep_kernel_chain(sample, CUT_BEHIND);
	else
		unwind(&sample->raw.saved, &process, sample->stack);
	if (sample->stack->cut == CUT_TABLE_LATE && sample->may_hold &&
	    base->context->now < stage->table_asked_at + TABLE_TIMEOUT)
		return STAGE_HOLD;
	if (sample->stack->cut == CUT_TABLE_LATE && sample->stack->depth == 1)
		keep_kernel_chain(sample, CUT_TABLE_LATE);
	if (sample->stack->cut == CUT_CGO && sample->raw.saved.arch == &unwind_x86_64)
		sample->thread->process->runtimes.claims |= 1U << go_row;
	if (is_between_programs(sample)) {
		sample->stack->depth = 0;
		sample->stack->cut = STACK_WHOLE;
	}
	return stage__sample(base->inner, sample);
}

static void begin_pass(struct stage *base)
{
	struct unwind_stage *stage = (struct unwind_stage *)base;

	unwind_tables__update(stage->tables, base->context->now);
	base->fd = unwind_tables__fd(stage->tables);
}

static void add_status(const struct stage *base, json_t *status)
{
	const struct unwind_stage *stage = (const struct unwind_stage *)base;
	const struct table_counts *tables = unwind_tables__counts(stage->tables);
	const uint64_t *stacks = base->context->stacks;
	uint64_t total = stacks[STACK_WHOLE];
	enum stack_cut chief = STACK_WHOLE;
	json_t *cuts = json_object(), *own;

	for (enum stack_cut cut = STACK_WHOLE + 1; cut < NR_STACK_CUTS; cut++) {
		if (!stacks[cut])
			continue;
		total += stacks[cut];
		json_object_set_new(cuts, stack_cut__text(cut)->key, json_integer(stacks[cut]));
		if (!chief || stacks[cut] > stacks[chief])
			chief = cut;
	}
	own = json_pack("{sI so* so ss* ss* ss* s{sI sI sI sI}}", "whole",
			(json_int_t)stacks[STACK_WHOLE], "whole_stack_share",
			total ? json_real((double)stacks[STACK_WHOLE] / (double)total) : NULL,
			"cut", cuts, "main_cause", chief ? stack_cut__text(chief)->key : NULL,
			"cause", chief ? stack_cut__text(chief)->cause : NULL, "cure",
			chief ? stack_cut__text(chief)->cure : NULL, "tables", "made",
			(json_int_t)tables->made, "cached", (json_int_t)tables->cached, "failed",
			(json_int_t)tables->failed, "bytes", (json_int_t)tables->bytes);
	json_object_set_new(status, "stacks", own);
}

static int open_stage(struct stage *base, struct error *err)
{
	if (!stream__needs_unwinding(base->context->stream))
		return STAGE_UNUSED;
	return unwind_tables__open(&((struct unwind_stage *)base)->tables, base->context, err);
}

static void close_stage(struct stage *base)
{
	unwind_tables__close(((struct unwind_stage *)base)->tables);
}

const struct stage_type unwind_stage = {
	.size = sizeof(struct unwind_stage),
	.open = open_stage,
	.close = close_stage,
	.begin_pass = begin_pass,
	.sample = find_callers,
	.add_status = add_status,
};
