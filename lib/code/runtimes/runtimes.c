// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/runtimes.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "code/runtimes/interleave.h"
#include "code/runtimes/processes.h"

#define PLACE_CACHE_BITS 14

/* What a sampled frame came to. */
struct cached_place {
	uint64_t key;
	int64_t position;
	uint64_t address;
};

/* What the inspector said of one native frame. */
struct stepped_frame {
	uint64_t pc; /* 0 if it said nothing */
	enum unwind_step result;
	struct unwind_frame caller;
	size_t first_address, nr_addresses;
};

struct runtimes {
	struct runtime_processes processes;
	struct functions functions;
	struct cached_place *places; /* in pairs, the later used first */
	uint64_t clock_offset;
	uint64_t samples, unnamed_frames;

	/* For the sample at hand. */
	struct runtime_sample sample;
	struct runtime_process *process;
	size_t nr_stepped, nr_addresses;
	struct stepped_frame stepped[UNWIND_MAX_FRAMES];
	uint64_t addresses[UNWIND_MAX_FRAMES];
	struct unwound_stack spare;
};

unsigned int runtimes__claims(const char *path)
{
	unsigned int claims = 0;

	for (size_t i = 0; i < NR_RUNTIMES; i++)
		claims |= (unsigned int)runtime_table[i]->claims(path) << i;
	return claims;
}

struct runtimes *runtimes__new(const struct runtimes_config *config)
{
	struct runtimes *runtimes = calloc(1, sizeof(*runtimes));

	if (!runtimes)
		return NULL;
	runtimes->clock_offset = clock__namespace_offset();
	runtimes->processes.config = *config;
	runtimes->processes.sampler.config = &runtimes->processes.config;
	runtimes->processes.now = clock__now(CLOCK_MONOTONIC);
	return runtimes;
}

void runtimes__free(struct runtimes *runtimes)
{
	runtime_processes__release(&runtimes->processes);
	functions__clear(&runtimes->functions);
	free(runtimes->places);
	free(runtimes);
}

int runtimes__program(const struct runtimes *runtimes)
{
	return sampler__program(&runtimes->processes.sampler);
}

void runtimes__begin_pass(struct runtimes *runtimes, uint64_t now)
{
	runtimes->processes.now = now;
	sampler__drain(&runtimes->processes.sampler, now - runtimes->clock_offset);
	runtime_processes__sweep(&runtimes->processes);
}

void runtimes__expect(struct runtimes *runtimes, pid_t pid, unsigned int claims)
{
	if (pid > 0 && !runtimes->processes.config.refusal.code)
		runtime_processes__get(&runtimes->processes, pid, pid, ANY_PROGRAM, claims);
}

void runtimes__begin(struct runtimes *runtimes, const struct runtime_sample *sample)
{
	runtimes->sample = *sample;
	runtimes->nr_stepped = runtimes->nr_addresses = 0;
	if (functions__is_full(&runtimes->functions)) {
		runtimes->processes.config.forget(runtimes->processes.config.context);
		functions__clear(&runtimes->functions);
		free(TAKE_PTR(runtimes->places));
	}
	runtimes->process = runtime_processes__get(&runtimes->processes, sample->pid, sample->tid,
						   sample->program, sample->claims);
}

/* With no room for the function, an address in no chunk stands for it. */
static uint64_t address_of(struct runtimes *runtimes, uint32_t runtime,
			   const struct frame_name *name)
{
	uint64_t function =
		functions__address(&runtimes->functions, runtime, name->function, name->file);

	runtimes->unnamed_frames += !function || !*name->function;
	return runtime_address__make(function ?: RUNTIME_ADDRESS_END - RUNTIME_FUNCTION_SIZE,
				     name->line, name->kind % NR_RUNTIME_CODES);
}

/* The answer goes on through the callers of the frame that was asked about. */
static void take_steps(struct runtimes *runtimes, uint32_t runtime, struct answer *answer,
		       uint64_t pc)
{
	struct step_answer step;
	struct frame_name name;

	while (runtimes->nr_stepped < UNWIND_MAX_FRAMES &&
	       answer__take(answer, &step, sizeof(step)) && step.result <= STEP_FAILED) {
		struct stepped_frame *frame = &runtimes->stepped[runtimes->nr_stepped];

		*frame = (struct stepped_frame){ pc, step.result, step.caller,
						 runtimes->nr_addresses, step.nr_names };
		memset(&frame->caller.exact, *(uint8_t *)&step.caller.exact != 0, sizeof(bool));
		for (uint32_t i = 0; i < step.nr_names; i++) {
			if (runtimes->nr_addresses == UNWIND_MAX_FRAMES ||
			    !answer__take_name(answer, &name))
				return;
			runtimes->addresses[runtimes->nr_addresses++] =
				address_of(runtimes, runtime, &name);
		}
		runtimes->nr_stepped++;
		pc = step.caller.pc;
	}
}

static void ask_steps(struct runtimes *runtimes, uint32_t runtime, const struct stack_copy *stack,
		      const struct unwind_frame *frames, size_t depth, uint64_t link)
{
	uint64_t from = depth ? frames[depth - 1].sp : 0;
	size_t skipped = from > stack->start ? MIN(from - stack->start, stack->size) : 0;
	struct inquiry inquiry = { .type = INQUIRE_STEP,
				   .runtime = runtime,
				   .slot = runtimes->process->runtimes[runtime].slot,
				   .stack_start = stack->start + skipped,
				   .step = { .frame = frames[depth],
					     .link = link,
					     .time = runtimes->sample.time,
					     .clock_offset = runtimes->clock_offset } };
	struct answer answer;

	if (depth)
		inquiry.step.callee = frames[depth - 1];
	else
		for (unsigned int i = 0; i < RUNTIME_REGISTERS; i++)
			unwind_sample__register(runtimes->sample.saved, i,
						&inquiry.step.registers[i]);
	runtimes->nr_stepped = MIN(runtimes->nr_stepped, depth);
	while (runtimes->nr_stepped < depth)
		runtimes->stepped[runtimes->nr_stepped++] = (struct stepped_frame){ 0 };
	if (inspector__ask(&inquiry, stack->data + skipped, stack->size - skipped, NULL, &answer))
		return;
	take_steps(runtimes, runtime, &answer, frames[depth].pc);
}

static const struct stepped_frame *stepped_at(const struct runtimes *runtimes,
					      const struct unwind_frame *frames, size_t depth)
{
	const struct stepped_frame *stepped = &runtimes->stepped[depth];

	return depth < runtimes->nr_stepped && stepped->pc == frames[depth].pc ? stepped : NULL;
}

enum unwind_step runtimes__step(struct runtimes *runtimes, const struct stack_copy *stack,
				const struct unwind_frame *frames, size_t depth, uint64_t link,
				struct unwind_frame *caller)
{
	const struct stepped_frame *stepped = stepped_at(runtimes, frames, depth);

	for (uint32_t i = 0; runtimes->process && !stepped && i < NR_RUNTIMES; i++) {
		const struct attached_runtime *attachment = &runtimes->process->runtimes[i];

		if (!attachment->attached ||
		    !code_range__has(&attachment->generated, unwind_frame__address(&frames[depth])))
			continue;
		ask_steps(runtimes, i, stack, frames, depth, link);
		stepped = stepped_at(runtimes, frames, depth);
	}
	if (!stepped)
		return STEP_NOT_MINE;
	*caller = stepped->caller;
	return stepped->result;
}

static void copy_stack(struct unwound_stack *to, const struct unwound_stack *from)
{
	memcpy(to, from,
	       offsetof(struct unwound_stack, frames) + from->depth * sizeof(*from->frames));
}

static void name_stepped_frames(struct runtimes *runtimes, struct unwound_stack *stack)
{
	struct unwound_stack *named = &runtimes->spare;

	named->depth = 0;
	named->cut = stack->cut;
	for (size_t depth = 0; depth < stack->depth; depth++) {
		const struct stepped_frame *stepped = stepped_at(runtimes, stack->frames, depth);
		struct unwind_frame frame = stack->frames[depth];

		if (!stepped || !stepped->nr_addresses)
			unwound_stack__add(named, frame);
		for (size_t i = 0; stepped && i < stepped->nr_addresses; i++) {
			frame.pc = runtimes->addresses[stepped->first_address + i];
			frame.exact = !named->depth;
			unwound_stack__add(named, frame);
		}
	}
	copy_stack(stack, named);
}

/* Brings the frame's entry to the front of its pair, or else the one that is to make way. */
static struct cached_place *find_place(struct runtimes *runtimes, const struct sampled_frame *frame)
{
	uint64_t hash = (frame->key + frame->position) * UINT64_C(0x9e3779b97f4a7c15);
	struct cached_place *pair = &runtimes->places[hash >> (64 - PLACE_CACHE_BITS) & ~1];

	if (pair->key != frame->key || pair->position != frame->position)
		pair[0] = TAKE(pair[1], pair[0]);
	return pair;
}

static bool name_sampled_frames(struct runtimes *runtimes, const struct sampled_stack *stack,
				uint64_t *addresses)
{
	struct inquiry inquiry = { .type = INQUIRE_NAMES, .runtime = stack->runtime };
	struct sampled_frame missing[SAMPLED_MAX_FRAMES];
	struct answer answer = { 0 };
	size_t nr_missing = 0;

	runtimes->places =
		runtimes->places ?: calloc(1 << PLACE_CACHE_BITS, sizeof(*runtimes->places));
	if (!runtimes->places)
		return false;
	for (size_t i = 0; i < stack->depth; i++) {
		const struct sampled_frame *frame = &stack->frames[i];
		const struct cached_place *place = find_place(runtimes, frame);

		addresses[i] = place->key == frame->key && place->position == frame->position ?
				       place->address :
				       0;
		if (!addresses[i])
			missing[nr_missing++] = *frame;
	}
	if (nr_missing &&
	    inspector__ask(&inquiry, missing, nr_missing * sizeof(*missing), NULL, &answer))
		answer.size = 0;

	for (size_t i = 0; nr_missing && i < stack->depth; i++) {
		const struct sampled_frame *frame = &stack->frames[i];
		struct frame_name name;

		if (addresses[i])
			continue;
		if (!answer__take_name(&answer, &name))
			name = (struct frame_name){ RUNTIME_INTERPRETED, 0, "", "" };
		addresses[i] = address_of(runtimes, stack->runtime, &name);
		if (*name.function)
			*find_place(runtimes, frame) =
				(struct cached_place){ frame->key, frame->position, addresses[i] };
		else if (name.kind == NAME_NO_NOTE && frame->key)
			sampler__resend_note(&runtimes->processes.sampler, frame->key);
	}
	return true;
}

static const struct sampled_stack *read_blocked(struct runtimes *runtimes, uint64_t sp,
						struct sampled_stack *stack)
{
	for (uint32_t i = 0; sp && runtimes->process && i < NR_RUNTIMES; i++) {
		const struct attached_runtime *attachment = &runtimes->process->runtimes[i];
		struct inquiry inquiry = { INQUIRE_BLOCKED, i, attachment->slot,
					   .stack_start = sp };
		struct answer answer;

		if (!attachment->attached || !runtime_table[i]->read_blocked)
			continue;
		inquiry.tid = runtime_process__inner_tid(runtimes->process, runtimes->sample.tid);
		if (inquiry.tid <= 0 || inspector__ask(&inquiry, NULL, 0, NULL, &answer) ||
		    !answer__take(&answer, stack, offsetof(struct sampled_stack, frames)))
			continue;
		stack->runtime = i;
		if (stack->depth && stack->depth <= SAMPLED_MAX_FRAMES &&
		    answer__take(&answer, stack->frames, stack->depth * sizeof(*stack->frames)))
			return stack;
	}
	return NULL;
}

static void explain_no_program(struct runtimes *runtimes)
{
	struct error err;

	for (uint32_t i = 0; runtimes->process && i < NR_RUNTIMES; i++) {
		if (!runtimes->process->runtimes[i].attached || !runtime_table[i]->learn)
			continue;
		error__set(&err, ENOTSUP,
			   "the kernel refuses our BPF hook, without which a tracepoint, a probe "
			   "or a clock with :k or :I has none");
		error__cure(&err, "Sample another clock, or a counter.");
		runtime_processes__fall_back(&runtimes->processes, i, runtimes->process->pid, &err);
	}
}

bool runtimes__finish(struct runtimes *runtimes, struct unwound_stack *stack)
{
	const struct runtime_sample *sample = &runtimes->sample;
	const struct sampled_stack *sampled = NULL;
	uint64_t addresses[SAMPLED_MAX_FRAMES];
	bool changed = runtimes->nr_addresses;
	struct sampled_stack blocked;

	if (changed)
		name_stepped_frames(runtimes, stack);
	if (sample->kind == SAMPLE_BLOCKED)
		sampled = read_blocked(runtimes, stack->depth ? stack->frames[0].sp : 0, &blocked);
	else if (sample->kind == SAMPLE_WITH_PROGRAM)
		sampled = sampler__take(&runtimes->processes.sampler, sample->tid, sample->ip,
					sample->time);
	else if (runtimes->processes.config.samples)
		explain_no_program(runtimes);
	if (sampled && sampled_stack__fits(sampled, stack, sample->saved) &&
	    name_sampled_frames(runtimes, sampled, addresses)) {
		interleave(stack, sampled, addresses, &runtimes->spare);
		copy_stack(stack, &runtimes->spare);
		changed = true;
	}
	runtimes->samples += changed;
	return changed;
}

const struct function_chunk *runtimes__chunk(const struct runtimes *runtimes, size_t index)
{
	return index < runtimes->functions.nr_chunks ? &runtimes->functions.chunks[index] : NULL;
}

json_t *runtimes__status(const struct runtimes *runtimes)
{
	if (!runtimes->processes.nr_attached && !runtimes->samples)
		return NULL;
	return json_pack("{sI sI sI sI}", "processes", (json_int_t)runtimes->processes.nr_attached,
			 "samples", (json_int_t)runtimes->samples, "unnamed_frames",
			 (json_int_t)runtimes->unnamed_frames, "lost_stacks",
			 (json_int_t)sampler__lost(&runtimes->processes.sampler));
}
