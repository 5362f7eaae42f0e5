// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/runtimes.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/io.h"
#include "code/runtimes/interleave.h"
#include "code/runtimes/questions.h"
#include "code/runtimes/walk.h"

#define KEY_CACHE_BITS 14
#define SETTLE_PATIENCE (2 * SEC)
#define SETTLE_PAUSE (2 * MSEC)
/* New code can be read only while its process lives. So each ten new functions buy an early pass.
 */
#define EARLY_PASS (100 * MSEC)
#define HURRY_FOR_A_FUNCTION (EARLY_PASS / 10)
#define LONGEST_HURRY (5 * EARLY_PASS)

/* What the inspector said of a sampled frame's key. */
struct cached_key {
	uint64_t key;
	struct name_answer name;
};

/* What the inspector said of one native frame. */
struct stepped_frame {
	uint64_t pc; /* 0 if it said nothing */
	struct unwind_frame caller;
	uint16_t result;
	uint16_t first_address, nr_addresses;
};

_Static_assert(MAX_CHUNKS *CHUNK_FUNCTIONS < UINT16_MAX, "a function's number must fit");

struct runtimes {
	struct runtime_processes processes;
	struct questions questions;
	struct functions functions;
	/* By a text of the inspector's, the number of its function plus one; or 0. */
	uint16_t *numbers;
	struct cached_key *keys; /* in pairs, the later used first */
	uint32_t epoch;		 /* of those two */
	bool awaits;		 /* the last sample that was no preview is held for an answer */
	bool takes_previews;
	uint64_t hurries_until;
	uint64_t clock_offset;
	uint64_t samples, unnamed_frames;

	/* For the sample at hand. */
	struct runtime_sample sample;
	struct runtime_process *process;
	bool lacks_answer, lacks_steps;
	size_t nr_stepped, nr_addresses, nr_unnamed;
	struct stepped_frame stepped[UNWIND_MAX_FRAMES];
	uint64_t addresses[UNWIND_MAX_FRAMES];
	struct unwound_stack spare;
};

struct runtimes *runtimes__new(const struct runtimes_config *config)
{
	struct runtimes *runtimes = calloc(1, sizeof(*runtimes));

	if (!runtimes)
		return NULL;
	runtimes->clock_offset = clock__namespace_offset();
	runtime_processes__init(&runtimes->processes, config);
	runtimes->questions.processes = &runtimes->processes;
	runtimes->processes.now = clock__now(CLOCK_MONOTONIC);
	return runtimes;
}

void runtimes__free(struct runtimes *runtimes)
{
	if (!runtime_processes__release(&runtimes->processes))
		return;
	questions__release(&runtimes->questions);
	free(runtimes->numbers);
	functions__clear(&runtimes->functions);
	free(runtimes->keys);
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
	questions__collect(&runtimes->questions);
}

void runtimes__expect(struct runtimes *runtimes, pid_t pid, unsigned int claims)
{
	if (pid > 0 && !runtimes->processes.config.refusal.code)
		runtime_processes__expect(&runtimes->processes, pid, claims);
}

void runtimes__begin_batch(struct runtimes *runtimes, uint64_t oldest)
{
	bool awaits = TAKE(runtimes->awaits, false);

	runtimes->takes_previews = questions__begin(
		&runtimes->questions, awaits ? MIN(oldest, runtimes->sample.time) : oldest, awaits);
}

bool runtimes__batch_has_room(const struct runtimes *runtimes)
{
	return runtimes->takes_previews && !runtimes->questions.is_full;
}

void runtimes__send_batch(struct runtimes *runtimes)
{
	questions__send(&runtimes->questions);
}

uint32_t runtimes__epoch(const struct runtimes *runtimes)
{
	return runtimes->questions.epoch;
}

int runtimes__fd(const struct runtimes *runtimes)
{
	int fd = inspector__fd(&runtimes->processes.inspector);

	return fd >= 0 ? fd : chores__fd(&runtimes->processes.chores);
}

uint64_t runtimes__next_pass(const struct runtimes *runtimes)
{
	uint64_t due = runtimes->processes.now + EARLY_PASS;

	return due <= runtimes->hurries_until ? due : 0;
}

/* Not every chore makes the descriptor readable. */
void runtimes__settle(struct runtimes *runtimes)
{
	const struct runtime_processes *processes = &runtimes->processes;
	uint64_t now, headway_at = 0;
	size_t left = SIZE_MAX;

	do {
		now = clock__now(CLOCK_MONOTONIC);
		runtimes__begin_pass(runtimes, now);
		runtimes__begin_batch(runtimes, UINT64_MAX);
		runtimes__send_batch(runtimes);
		if (TAKE(left, processes->nr_waiting + processes->nr_begun) != left)
			headway_at = now;
		if (runtimes__fd(runtimes) >= 0)
			io__is_readable(runtimes__fd(runtimes), SETTLE_PAUSE);
	} while (runtimes__fd(runtimes) >= 0 && now < headway_at + SETTLE_PATIENCE);
}

/* A sampled runtime's frames are read without the inspector, unless the thread is blocked. */
static bool needs_attachment(const struct runtimes *runtimes, uint32_t runtime)
{
	return runtimes->process && runtimes->sample.claims & 1U << runtime &&
	       (runtime_table[runtime]->step || runtimes->sample.kind == SAMPLE_BLOCKED);
}

static const struct attached_runtime *attachment_of(const struct runtimes *runtimes,
						    uint32_t runtime)
{
	const struct attached_runtime *attachment =
		runtimes->process ? &runtimes->process->runtimes[runtime] : NULL;

	return attachment && attachment->attached && attachment->is_sure ? attachment : NULL;
}

/* Returns true if the sample is to wait for the answer. Else it goes without, which is told. */
static bool await_answer(struct runtimes *runtimes, uint32_t runtime)
{
	struct runtime_processes *processes = &runtimes->processes;
	struct error err;

	if (inspector__is_late(&processes->inspector, processes->now)) {
		error__set(&err, ETIMEDOUT, "for a while, their memory could not be read in time");
		error__cure(&err, "The helper that reads it is replaced if it hangs.");
		runtime_processes__fall_back(processes, runtime, runtimes->sample.pid, &err);
		return false;
	}
	runtimes->lacks_answer = runtimes->sample.may_wait;
	runtimes->awaits = runtimes->lacks_answer && !runtimes->sample.is_preview;
	return runtimes->lacks_answer;
}

bool runtimes__begin(struct runtimes *runtimes, const struct runtime_sample *sample)
{
	struct runtime_processes *processes = &runtimes->processes;
	bool needs_frames = !sample->is_preview;

	runtimes->sample = *sample;
	runtimes->nr_stepped = runtimes->nr_addresses = runtimes->nr_unnamed = 0;
	runtimes->awaits = runtimes->lacks_answer = runtimes->lacks_steps = false;
	if (!sample->is_preview && functions__is_full(&runtimes->functions)) {
		processes->config.forget(processes->config.context);
		functions__clear(&runtimes->functions);
		free(TAKE_PTR(runtimes->numbers));
	}
	if (TAKE(runtimes->epoch, runtimes__epoch(runtimes)) != runtimes__epoch(runtimes)) {
		free(TAKE_PTR(runtimes->numbers));
		free(TAKE_PTR(runtimes->keys));
	}
	runtimes->process = runtime_processes__get(processes, sample->pid, sample->tid,
						   sample->program, sample->claims);
	for (uint32_t i = 0; i < NR_RUNTIMES; i++) {
		uint64_t trying_at;

		if (!needs_attachment(runtimes, i))
			continue;
		needs_frames = true;
		trying_at = runtimes->process->runtimes[i].trying_at;
		if (trying_at && (processes->now < trying_at + 2 * INSPECTOR_PATIENCE ||
				  inspector__is_late(&processes->inspector, processes->now)))
			await_answer(runtimes, i);
	}
	return needs_frames && !runtimes->lacks_answer;
}

/* A preview may have taken the sample for one of the program that had its pid before. */
static struct sample_question question_of(const struct runtimes *runtimes, uint32_t type,
					  uint64_t about)
{
	return (struct sample_question){ runtimes->sample.time, runtimes->sample.tid, type,
					 walk__mix(about, runtimes->sample.program) };
}

/* False if the answer has not come. */
static bool consult(struct runtimes *runtimes, const struct inquiry *inquiry, const void *data,
		    uint64_t about, struct answer *answer)
{
	struct sample_question question = question_of(runtimes, inquiry->type, about);

	if (questions__find(&runtimes->questions, &question, answer))
		return true;
	if (await_answer(runtimes, inquiry->runtime))
		questions__ask(&runtimes->questions, &question, inquiry, data);
	return false;
}

/* 0 if there is no room for it. */
static uint64_t add_function(struct runtimes *runtimes, uint32_t runtime,
			     const struct name_answer *name)
{
	char function[RUNTIME_NAME_MAX], file[RUNTIME_NAME_MAX];
	uint64_t address, now = runtimes->processes.now;

	if (!name->text)
		return functions__address(&runtimes->functions, runtime, "", "");
	if (runtime_table[runtime]->step)
		runtimes->hurries_until =
			MIN(MAX(runtimes->hurries_until, now) + HURRY_FOR_A_FUNCTION,
			    now + LONGEST_HURRY);
	name_answer__read(name, runtimes->processes.inspector.memory->texts, function, file);
	address = functions__address(&runtimes->functions, runtime, function, file);
	runtimes->numbers =
		runtimes->numbers ?: calloc(TEXTS_SIZE / TEXT_ALIGNMENT, sizeof(uint16_t));
	if (address && runtimes->numbers)
		runtimes->numbers[name->text] =
			(address - RUNTIME_ADDRESS_START) / RUNTIME_FUNCTION_SIZE + 1;
	return address;
}

/* With no room for the function, an address in no chunk stands for it. */
static inline uint64_t address_of(struct runtimes *runtimes, uint32_t runtime,
				  const struct name_answer *name, uint32_t line)
{
	uint64_t number = runtimes->numbers ? runtimes->numbers[name->text] : 0, function = 0;

	if (number)
		function = RUNTIME_ADDRESS_START + (number - 1) * RUNTIME_FUNCTION_SIZE;
	else if (!runtimes->sample.is_preview)
		function = add_function(runtimes, runtime, name);
	runtimes->nr_unnamed += !function || !name->text;
	return runtime_address__make(function ?: RUNTIME_ADDRESS_END - RUNTIME_FUNCTION_SIZE, line,
				     name->kind % NR_RUNTIME_CODES);
}

/* The answer goes on through the callers of the frame that was asked about. */
static void take_steps(struct runtimes *runtimes, uint32_t runtime, struct answer *answer,
		       uint64_t pc)
{
	struct step_answer step;
	struct name_answer name;

	while (runtimes->nr_stepped < UNWIND_MAX_FRAMES &&
	       answer__take(answer, &step, sizeof(step)) && step.result <= STEP_FAILED) {
		struct stepped_frame *frame = &runtimes->stepped[runtimes->nr_stepped];

		*frame = (struct stepped_frame){ pc,
						 { step.pc, step.sp, step.fp, .exact = step.exact },
						 step.result,
						 runtimes->nr_addresses,
						 step.nr_names };
		for (uint32_t i = 0; i < step.nr_names; i++) {
			if (runtimes->nr_addresses == UNWIND_MAX_FRAMES ||
			    !answer__take_name(answer, &name))
				return;
			runtimes->addresses[runtimes->nr_addresses++] =
				address_of(runtimes, runtime, &name, name.line);
		}
		runtimes->nr_stepped++;
		pc = step.pc;
	}
}

static void ask_steps(struct runtimes *runtimes, uint32_t runtime, const struct stack_copy *stack,
		      const struct unwind_frame *frames, size_t depth, uint64_t link)
{
	static const struct {
		struct step_answer step;
		struct name_answer name;
	} unknown = { { .result = STEP_FAILED, .nr_names = 1 }, { .kind = RUNTIME_COMPILED } };
	uint64_t from = depth ? frames[depth - 1].sp : 0;
	size_t skipped = from > stack->start ? MIN(from - stack->start, stack->size) : 0;
	struct inquiry inquiry = { .type = INQUIRE_STEP,
				   .runtime = runtime,
				   .slot = runtimes->process->runtimes[runtime].slot,
				   .size = MIN(stack->size - skipped, MAX_INQUIRY_DATA),
				   .stack_start = stack->start + skipped,
				   .step = { .frame = frames[depth],
					     .link = link,
					     .time = runtimes->sample.time,
					     .clock_offset = runtimes->clock_offset } };
	const void *data = sampler__add_parked(&runtimes->processes.sampler, &runtimes->sample,
					       &inquiry, stack->data + skipped);
	struct answer answer;

	/* Large copies would fill the BPF program's ring before the usual pass. */
	if (inquiry.step.parked_size > sizeof(struct sampled_stack) / 2)
		runtimes->hurries_until = runtimes->processes.now + LONGEST_HURRY;
	if (depth)
		inquiry.step.callee = frames[depth - 1];
	for (unsigned int i = 0; !depth && i < RUNTIME_REGISTERS; i++)
		unwind_sample__register(runtimes->sample.saved, i, &inquiry.step.registers[i]);
	runtimes->nr_stepped = MIN(runtimes->nr_stepped, depth);
	while (runtimes->nr_stepped < depth)
		runtimes->stepped[runtimes->nr_stepped++] = (struct stepped_frame){ 0 };
	if (!consult(runtimes, &inquiry, data,
		     walk__mix(walk__mix(depth, frames[depth].pc), frames[depth].sp), &answer)) {
		answer = (struct answer){ (const uint8_t *)&unknown, sizeof(unknown) };
		runtimes->lacks_steps = true;
	}
	take_steps(runtimes, runtime, &answer, frames[depth].pc);
}

static const struct stepped_frame *stepped_at(const struct runtimes *runtimes,
					      const struct unwind_frame *frames, size_t depth)
{
	const struct stepped_frame *stepped = &runtimes->stepped[depth];

	return depth < runtimes->nr_stepped && stepped->pc == frames[depth].pc ? stepped : NULL;
}

/* A forked worker has the BPF program's frames before it is attached to. */
static const struct interpreter_code *interpreter_of(struct runtimes *runtimes)
{
	static const struct interpreter_code none;
	const struct runtime_sample *sample = &runtimes->sample;
	const struct sampled_stack *sampled;

	for (uint32_t i = 0; i < NR_RUNTIMES; i++)
		if (attachment_of(runtimes, i) && runtime_table[i]->learn)
			return &attachment_of(runtimes, i)->code;
	sampled =
		sampler__find(&runtimes->processes.sampler, sample->tid, sample->ip, sample->time);
	return sampled ? &sampled->code : &none;
}

enum unwind_step runtimes__step(struct runtimes *runtimes, const struct stack_copy *stack,
				const struct unwind_frame *frames, size_t depth, uint64_t link,
				struct unwind_frame *caller)
{
	const struct stepped_frame *stepped = stepped_at(runtimes, frames, depth);

	for (uint32_t i = 0; !stepped && i < NR_RUNTIMES; i++) {
		const struct attached_runtime *attachment = attachment_of(runtimes, i);

		if (!attachment && needs_attachment(runtimes, i) &&
		    runtime_processes__hurry(&runtimes->processes, runtimes->process, i,
					     runtimes->sample.tid, frames[depth].pc))
			await_answer(runtimes, i);
		if (!attachment ||
		    !code_range__has(&attachment->generated, unwind_frame__address(&frames[depth])))
			continue;
		ask_steps(runtimes, i, stack, frames, depth, link);
		stepped = stepped_at(runtimes, frames, depth);
	}
	if (!stepped)
		return interpreter_code__step(interpreter_of(runtimes), stack, &frames[depth],
					      caller);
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
	named->cut = runtimes->lacks_steps ? CUT_BEHIND : stack->cut;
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

/* Brings the key's entry to the front of its pair, or else the one that is to make way. */
static struct cached_key *find_key(struct runtimes *runtimes, uint64_t key)
{
	struct cached_key *pair = &runtimes->keys[key >> (64 - KEY_CACHE_BITS) & ~1];

	if (pair->key != key)
		pair[0] = TAKE(pair[1], pair[0]);
	return pair;
}

/* The question has all of the frames, as the cache may hold others by the time of the answer. */
static void ask_names(struct runtimes *runtimes, const struct sampled_stack *stack,
		      struct name_answer *names)
{
	struct inquiry inquiry = { INQUIRE_NAMES, stack->runtime,
				   .size = stack->depth * sizeof(*stack->frames) };
	struct name_answer name;
	struct answer answer;
	uint64_t about = 0;

	for (size_t i = 0; i < stack->depth; i++)
		about = walk__mix(about, stack->frames[i].key);
	if (!consult(runtimes, &inquiry, stack->frames, about, &answer) ||
	    runtimes->sample.is_preview)
		return;
	for (size_t i = 0; i < stack->depth && answer__take_name(&answer, &name); i++) {
		uint64_t key = stack->frames[i].key;

		if (names[i].text || !key)
			continue;
		if (name.text)
			*find_key(runtimes, key) = (struct cached_key){ key, names[i] = name };
		else if (name.kind == NAME_NO_NOTE)
			sampler__resend_note(&runtimes->processes.sampler, key);
	}
}

static bool name_sampled_frames(struct runtimes *runtimes, const struct sampled_stack *stack,
				uint64_t *addresses)
{
	struct name_answer names[SAMPLED_MAX_FRAMES];
	bool is_known = true;

	runtimes->keys = runtimes->keys ?: calloc(1 << KEY_CACHE_BITS, sizeof(*runtimes->keys));
	if (!runtimes->keys)
		return false;
	for (size_t i = 0; i < stack->depth; i++) {
		uint64_t key = stack->frames[i].key;
		const struct cached_key *cached = find_key(runtimes, key);

		names[i] = cached->key == key ? cached->name : (struct name_answer){ 0 };
		is_known &= cached->key == key || !key;
	}
	if (!is_known)
		ask_names(runtimes, stack, names);
	if (runtimes->lacks_answer || runtimes->sample.is_preview)
		return false;
	for (size_t i = 0; i < stack->depth; i++) {
		uint32_t line =
			names[i].text ?
				name_answer__line(&names[i],
						  runtimes->processes.inspector.memory->texts,
						  stack->frames[i].position) :
				0;

		addresses[i] = address_of(runtimes, stack->runtime, &names[i], line);
	}
	return true;
}

static const struct sampled_stack *read_blocked(struct runtimes *runtimes, uint64_t sp,
						struct sampled_stack *stack)
{
	for (uint32_t i = 0; sp && i < NR_RUNTIMES; i++) {
		const struct attached_runtime *attachment = attachment_of(runtimes, i);
		struct inquiry inquiry = { INQUIRE_BLOCKED, i, .tid = runtimes->sample.tid,
					   .stack_start = sp };
		struct answer answer;

		if (!attachment || !runtime_table[i]->read_blocked)
			continue;
		inquiry.slot = attachment->slot;
		if (runtimes->process->is_nested)
			inquiry.tid = questions__inner_tid(&runtimes->questions,
							   question_of(runtimes, 0, 0));
		if (!inquiry.tid)
			await_answer(runtimes, i);
		if (inquiry.tid <= 0 || !consult(runtimes, &inquiry, NULL, i, &answer) ||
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

enum runtime_frames runtimes__finish(struct runtimes *runtimes, struct unwound_stack *stack)
{
	const struct runtime_sample *sample = &runtimes->sample;
	struct sampler *sampler = &runtimes->processes.sampler;
	const struct sampled_stack *sampled = NULL;
	uint64_t addresses[SAMPLED_MAX_FRAMES];
	bool changed = runtimes->nr_addresses, is_named;
	struct sampled_stack blocked;

	if (runtimes->lacks_answer)
		return FRAMES_AWAITED;
	if (changed)
		name_stepped_frames(runtimes, stack);
	if (sample->kind == SAMPLE_BLOCKED)
		sampled = read_blocked(runtimes, stack->depth ? stack->frames[0].sp : 0, &blocked);
	else if (sample->kind == SAMPLE_WITH_PROGRAM)
		sampled = sampler__find(sampler, sample->tid, sample->ip, sample->time);
	else if (sample->kind == SAMPLE_WITHOUT_PROGRAM && runtimes->processes.config.samples)
		explain_no_program(runtimes);
	is_named = sampled && runtime_table[sampled->runtime]->name_frame &&
		   (sample->is_preview || sampled_stack__fits(sampled, stack, sample->saved)) &&
		   name_sampled_frames(runtimes, sampled, addresses);
	if (runtimes->lacks_answer || sample->is_preview)
		return runtimes->lacks_answer ? FRAMES_AWAITED : FRAMES_NONE;

	if (is_named) {
		interleave(stack, sampled, addresses, &runtimes->spare);
		copy_stack(stack, &runtimes->spare);
		changed = true;
	}
	if (sampled && sampled != &blocked)
		stack_queue__remove(&sampler->stacks, sampled);
	runtimes->samples += changed;
	runtimes->unnamed_frames += runtimes->nr_unnamed;
	return changed ? FRAMES_ADDED : FRAMES_NONE;
}

const struct function_chunk *runtimes__chunk(const struct runtimes *runtimes, size_t index)
{
	return index < runtimes->functions.nr_chunks ? &runtimes->functions.chunks[index] : NULL;
}

json_t *runtimes__status(const struct runtimes *runtimes)
{
	if (!runtimes->processes.nr_attached && !runtimes->samples)
		return NULL;
	return json_pack("{sI sI sI sI sI}", "processes",
			 (json_int_t)runtimes->processes.nr_attached, "samples",
			 (json_int_t)runtimes->samples, "unnamed_frames",
			 (json_int_t)runtimes->unnamed_frames, "lost_stacks",
			 (json_int_t)sampler__lost(&runtimes->processes.sampler), "round_trips",
			 (json_int_t)runtimes->processes.inspector.batches);
}
