// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/runtimes.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "code/runtimes/interleave.h"
#include "code/runtimes/state.h"
#include "code/runtimes/walk.h"

#define KEY_CACHE_BITS 14
/* New code can be read only while its process lives. So each ten new functions buy an early pass.
 */
#define HURRY_FOR_A_FUNCTION (EARLY_PASS / 10)
#define LONGEST_HURRY (5 * EARLY_PASS)

/* Notes name a sample's frames without the process, unless the thread is blocked. */
static bool needs_attachment(const struct runtimes *runtimes, uint32_t runtime)
{
	return runtimes->process && runtimes->sample.claims & 1U << runtime &&
	       (!runtime_table[runtime]->learn || runtimes->sample.kind == SAMPLE_BLOCKED);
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
		needs_frames |= runtime_table[i]->step || sample->kind == SAMPLE_BLOCKED;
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

/* Large copies would fill the BPF program's ring before the usual pass. */
static void make_room_for(struct runtimes *runtimes, size_t size)
{
	if (size > sizeof(struct sampled_stack) / 2)
		runtimes->hurries_until = runtimes->processes.now + LONGEST_HURRY;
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

	make_room_for(runtimes, inquiry.step.parked_size);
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

/* What the BPF program has sent with the sample at hand, or NULL. */
static const struct sampled_stack *find_sampled(struct runtimes *runtimes)
{
	const struct runtime_sample *sample = &runtimes->sample;

	return sampler__find(&runtimes->processes.sampler, sample->tid, sample->ip, sample->time);
}

/* A forked worker has the BPF program's frames before it is attached to. */
static const struct interpreter_code *interpreter_of(struct runtimes *runtimes)
{
	static const struct interpreter_code none;
	const struct sampled_stack *sampled;

	for (uint32_t i = 0; i < NR_RUNTIMES; i++)
		if (attachment_of(runtimes, i) && runtime_table[i]->learn)
			return &attachment_of(runtimes, i)->code;
	sampled = find_sampled(runtimes);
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

bool runtimes__goroutine(struct runtimes *runtimes, uint64_t sp, struct stack_copy *copy)
{
	const struct sampled_stack *sampled = find_sampled(runtimes);

	if (!sampled || sampled->runtime != go_row || sampled->witness != sp)
		return false;
	*copy = (struct stack_copy){ sampled->frames[0].key,
				     (const uint8_t *)sampled->frames + sizeof(uint64_t),
				     (sampled->depth - 1) * sizeof(uint64_t) };
	make_room_for(runtimes, copy->size);
	return true;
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
	const struct attached_runtime *attachment = attachment_of(runtimes, stack->runtime);
	struct inquiry inquiry = { INQUIRE_NAMES, stack->runtime, attachment ? attachment->slot : 0,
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

/* False if the sample is to wait for them, or is only previewed. */
static bool find_names(struct runtimes *runtimes, const struct sampled_stack *stack,
		       struct name_answer *names)
{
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
	return !runtimes->lacks_answer && !runtimes->sample.is_preview;
}

static void make_addresses(struct runtimes *runtimes, const struct sampled_stack *stack,
			   const struct name_answer *names, struct placed_frames *placed)
{
	for (size_t i = 0, at = 0; i < placed->nr; placed->frames[i++].end = at) {
		size_t index = placed->frames[i].sampled, nr = 1;
		struct name_answer each[MAX_INLINED];

		each[0] = names[index];
		if (names[index].text)
			nr = name_answer__expand(&names[index],
						 runtimes->processes.inspector.memory->texts,
						 stack->frames[index].position, each);
		for (size_t k = 0; k < nr && at < UNWIND_MAX_FRAMES; k++)
			placed->addresses[at++] =
				address_of(runtimes, stack->runtime, &each[k], each[k].line);
	}
}

/* Native frames of a runtime's are sought past those of C, whose buffers hold old ones. */
static uint64_t first_sp(const struct runtime *runtime, const struct unwound_stack *native)
{
	size_t at = 0;

	while (runtime->read_frame && at < native->depth && native->frames[at].has_rules)
		at++;
	return at < native->depth ? native->frames[at].sp : 0;
}

static const struct sampled_stack *read_blocked(struct runtimes *runtimes,
						const struct unwound_stack *native,
						struct sampled_stack *stack)
{
	for (uint32_t i = 0; i < NR_RUNTIMES; i++) {
		const struct attached_runtime *attachment = attachment_of(runtimes, i);
		struct inquiry inquiry = { INQUIRE_BLOCKED, i, .tid = runtimes->sample.tid,
					   .stack_start = first_sp(runtime_table[i], native) };
		struct answer answer;

		if (!attachment || !runtime_table[i]->read_blocked || !inquiry.stack_start)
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

static void explain_no_program(struct runtimes *runtimes, enum stack_cut cut)
{
	struct runtime_processes *processes = &runtimes->processes;
	bool is_refused = runtimes->sample.kind == SAMPLE_WITHOUT_PROGRAM;
	uint32_t parked = cut == CUT_CGO ? go_row : cut == CUT_PARKED ? hotspot_row : NR_RUNTIMES;
	struct error err;

	if (!runtimes->process || !processes->config.samples ||
	    (!is_refused && (parked == NR_RUNTIMES || !processes->sampler.failure.code)))
		return;
	err = processes->sampler.failure;
	if (is_refused) {
		error__set(&err, ENOTSUP,
			   "the kernel refuses our BPF hook, without which a tracepoint, a probe "
			   "or a clock with :k or :I has none");
		error__cure(&err, "Sample another clock, or a counter.");
	}
	for (uint32_t i = 0; i < NR_RUNTIMES; i++) {
		if (i == parked)
			runtime_processes__tell(processes, i, runtimes->process->pid,
						runtime_table[i]->parked, &err);
		else if (is_refused && runtimes->process->runtimes[i].attached &&
			 runtime_table[i]->name_frame)
			runtime_processes__fall_back(processes, i, runtimes->process->pid, &err);
	}
}

/* V8 takes frames apart to deoptimize them. No flag for a compiler would help there. */
static void explain_stub(const struct runtimes *runtimes, struct unwound_stack *stack)
{
	if ((stack->cut != CUT_NO_RULES && stack->cut != CUT_BAD_RULES) || !stack->depth ||
	    !stack->frames[stack->depth - 1].lacks_rules)
		return;
	for (uint32_t i = 0; i < NR_RUNTIMES; i++)
		if (runtime_table[i]->read_frame && attachment_of(runtimes, i) &&
		    code_range__has(&attachment_of(runtimes, i)->code.own,
				    stack->frames[stack->depth - 1].pc))
			stack->cut = CUT_STUB;
}

static bool add_sampled_frames(struct runtimes *runtimes, const struct sampled_stack *sampled,
			       struct unwound_stack *stack)
{
	bool are_native = runtime_table[sampled->runtime]->read_frame;
	const struct runtime_sample *sample = &runtimes->sample;
	struct name_answer names[SAMPLED_MAX_FRAMES];
	struct placed_frames placed;

	if ((!are_native && !sample->is_preview &&
	     !sampled_stack__fits(sampled, stack, sample->saved)) ||
	    !find_names(runtimes, sampled, names))
		return false;
	if (are_native)
		overlay__match(sampled, stack, &placed);
	else
		for (placed.nr = 0; placed.nr < sampled->depth; placed.nr++)
			placed.frames[placed.nr].sampled = placed.nr;
	if (!placed.nr)
		return false;
	make_addresses(runtimes, sampled, names, &placed);
	if (are_native)
		overlay(stack, &placed, &runtimes->spare);
	else
		interleave(stack, sampled, placed.addresses, &runtimes->spare);
	copy_stack(stack, &runtimes->spare);
	return true;
}

enum runtime_frames runtimes__finish(struct runtimes *runtimes, struct unwound_stack *stack)
{
	const struct runtime_sample *sample = &runtimes->sample;
	struct sampler *sampler = &runtimes->processes.sampler;
	const struct sampled_stack *sampled = NULL;
	bool changed = runtimes->nr_addresses;
	struct sampled_stack blocked;

	if (runtimes->lacks_answer)
		return FRAMES_AWAITED;
	explain_stub(runtimes, stack);
	if (changed)
		name_stepped_frames(runtimes, stack);
	if (sample->kind == SAMPLE_BLOCKED)
		sampled = read_blocked(runtimes, stack, &blocked);
	else if (sample->kind == SAMPLE_WITH_PROGRAM)
		sampled = find_sampled(runtimes);
	else if (sample->kind == SAMPLE_WOKEN &&
		 interpreter_code__runs_in(interpreter_of(runtimes), stack))
		stack->cut = CUT_SHORT_WAIT;
	explain_no_program(runtimes, stack->cut);
	changed |= sampled && runtime_table[sampled->runtime]->name_frame &&
		   add_sampled_frames(runtimes, sampled, stack);
	if (runtimes->lacks_answer || sample->is_preview)
		return runtimes->lacks_answer ? FRAMES_AWAITED : FRAMES_NONE;

	if (sampled && sampled != &blocked)
		stack_queue__remove(&sampler->stacks, sampled);
	runtimes->samples += changed;
	runtimes->unnamed_frames += runtimes->nr_unnamed;
	return changed ? FRAMES_ADDED : FRAMES_NONE;
}
