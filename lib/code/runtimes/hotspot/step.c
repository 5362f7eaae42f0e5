// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/hotspot/step.h"

#include "code/runtimes/hotspot/parked.h"
#include "code/runtimes/hotspot/reuse.h"
#include "code/unwind/arch.h"

#define WORD sizeof(uint64_t)
#define MAX_FRAME_SIZE (1 << 20)
#define MAX_LOCALS 256
#define STACK_ALIGNMENT 16
#define RECENT_SITE_BITS 14
#define MAX_PREFETCHED 256

/* By perf's numbers: where the interpreter is given its caller's sp, and x86's return address. */
#define X86_RAX 0
#define X86_R13 21
#define ARM64_CALLER_SP(version) ((version) < 20 ? 13 : 19)

/* An interpreted frame, in words below its fp. */
enum interpreter_slot {
	SLOT_CALLER_SP = 1, /* as it was before the frame's locals were added to the caller's */
	SLOT_LAST_SP = 2,   /* 0 unless the method is in a call of another */
	SLOT_METHOD = 3,
	SLOT_X86_POOL_CACHE = 6,
	SLOT_X86_LOCALS = 7,
	SLOT_X86_BYTECODE = 8,
	/* arm64 has one more slot above these two. */
	SLOT_ARM64_POOL_CACHE = 7,
	SLOT_ARM64_BYTECODE = 9,
};

struct walk {
	struct jvm *jvm;
	const struct runtime_step *step;
	struct code_blob *blob;
	struct unwind_frame *caller;
	struct frame_names *names;
	/* If the frame is parked: its chunk, which step has for a stack, and the step as given. */
	const struct parked_chunk *chunk;
	const struct runtime_step *given;
};

/* Of all JVMs. It spares most frames the searches for their blob and their site. */
static const struct code_site *recent_sites[1 << RECENT_SITE_BITS];

static const struct code_site **recent_place(uint64_t key)
{
	return &recent_sites[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - RECENT_SITE_BITS)];
}

static const struct code_site *find_recent(const struct jvm *jvm, uint64_t key)
{
	const struct code_site *site = *recent_place(key);

	return site && site->key == key && site->jvm == jvm ? site : NULL;
}

/*
 * A batch begins with cold caches, and each step needs the one before it. So the sites of all words
 * that could be return addresses are fetched first, side by side.
 */
static void prefetch_sites(const struct jvm *jvm, const struct stack_copy *stack)
{
	const struct code_site *const *places[MAX_PREFETCHED];
	size_t nr = 0;
	uint64_t word;

	/* GCC drops a call of a function that only prefetches. */
	__asm__ volatile("");
	for (uint64_t at = stack->start; nr < MAX_PREFETCHED && stack_copy__read(stack, at, &word);
	     at += WORD) {
		/* Native frames follow, and perhaps memory that is no stack. */
		if (word == jvm->call_stub_return)
			break;
		if (!code_range__has(&jvm->code, word) ||
		    (nr && places[nr - 1] == recent_place(word << 1)))
			continue;
		places[nr] = recent_place(word << 1);
		__builtin_prefetch(places[nr++]);
	}
	for (size_t i = 0; i < nr; i++) {
		if (*places[i]) {
			__builtin_prefetch(&(*places[i])->key);
			__builtin_prefetch((*places[i])->places);
		}
	}
	for (size_t i = 0; i < nr; i++) {
		const struct code_site *site = *places[i];

		for (size_t j = 0; site && j < site->nr_places; j++)
			__builtin_prefetch(&site->places[j].method->function.epoch);
		if (site) {
			__builtin_prefetch(site->blob);
			__builtin_prefetch(&site->blob->kind);
		}
	}
}

void jvm__forget_sites(struct jvm *jvm)
{
	if (jvm->sites)
		memset(recent_sites, 0, sizeof(recent_sites));
	HASH_CLEAR(hh, jvm->sites);
}

static struct code_blob *blob_at(struct jvm *jvm, uint64_t pc, bool exact, uint64_t time)
{
	const struct code_site *site = find_recent(jvm, pc << 1 | exact);

	return site && code_blob__has_stayed(jvm, site->blob, time) ?
		       site->blob :
		       code_blob__at(jvm, pc - !exact, time);
}

/* NULL if it cannot be read; or if pc is meant as a return address, and follows no call. */
static const struct code_site *read_site(struct jvm *jvm, struct code_blob *blob, uint64_t pc,
					 bool exact)
{
	struct java_place places[MAX_INLINED];
	uint64_t key = pc << 1 | exact;
	struct code_site *site, *old;
	struct frame_extent extent;
	size_t nr_places;

	HASH_FIND(hh, jvm->sites, &key, sizeof(key), old);
	if (old && old->blob == blob)
		return old;
	if (jvm->reuse.gone)
		return NULL;
	memory__read_ahead(jvm->memory, blob->range.start, blob->range.end);
	if (!exact && !jvm__is_after_call(jvm, pc))
		return NULL;
	extent = frame_extent__find(jvm, blob, pc, exact);
	nr_places = blob->method ? scopes__find(jvm, blob, pc, exact, places) : 0;
	if (!code_blob__is_intact(jvm, blob))
		return NULL;
	site = jvm__allocate(jvm, sizeof(*site) + nr_places * sizeof(*places));
	if (!site)
		return NULL;
	*site = (struct code_site){
		.key = key, .jvm = jvm, .blob = blob, .extent = extent, .nr_places = nr_places
	};
	memcpy(site->places, places, nr_places * sizeof(*places));
	if (old)
		HASH_DEL(jvm->sites, old);
	HASH_ADD(hh, jvm->sites, key, sizeof(site->key), site);
	return site;
}

static const struct code_site *code_site__get(struct jvm *jvm, struct code_blob *blob, uint64_t pc,
					      bool exact)
{
	const struct code_site *site = find_recent(jvm, pc << 1 | exact);

	if (site && site->blob == blob)
		return site;
	site = read_site(jvm, blob, pc, exact);
	/* A frame's saved pc may be any number. */
	if (site && code_range__has(&blob->range, pc - !exact))
		*recent_place(site->key) = site;
	return site;
}

static void add_stub(const struct walk *walk)
{
	frame_names__add(walk->names, RUNTIME_COMPILED, walk->blob->stub, 0);
}

static struct code_blob *blob_of_return(const struct walk *walk, uint64_t pc)
{
	return blob_at(walk->jvm, pc, false, walk->step->time);
}

static bool returns_to_interpreter(const struct walk *walk, uint64_t pc)
{
	const struct code_blob *blob = blob_of_return(walk, pc);

	return blob && blob->kind == BLOB_INTERPRETER;
}

static bool is_parked(const struct unwind_frame *frame)
{
	return frame->sp - PARKED_START <= PARKED_MAX_WORDS * WORD;
}

static bool is_deoptimised(const struct code_blob *blob, uint64_t pc)
{
	return pc == blob->deopt_handlers[0] || pc == blob->deopt_handlers[1];
}

/* A frame of another extent than was thought gives a word that passes this only by rare chance. */
static bool is_caller(const struct walk *walk, const struct frame_extent *extent)
{
	const struct unwind_frame *caller = walk->caller;
	struct code_blob *blob;

	if (caller->sp - walk->step->frame.sp > MAX_FRAME_SIZE && walk->step->frame.sp)
		return false;
	if (caller->pc == walk->jvm->call_stub_return)
		return true;
	if (!code_range__has(&walk->jvm->code, caller->pc))
		return walk->blob->kind == BLOB_STUB;
	blob = blob_of_return(walk, caller->pc);
	if (!blob || blob->kind == BLOB_INTERPRETER)
		return blob;
	return !extent->sp_moved && (is_deoptimised(blob, caller->pc) ||
				     code_site__get(walk->jvm, blob, caller->pc, caller->exact));
}

/* Why a word could not be had from the copy. */
static enum unwind_step missing(const struct walk *walk, bool by_fp)
{
	const struct unwind_frame *frame = &walk->step->frame;

	return !by_fp || frame->fp - MAX(frame->sp, walk->step->stack->start) < MAX_FRAME_SIZE ?
		       STEP_PAST_COPY :
		       STEP_FAILED;
}

static bool read_slot(const struct walk *walk, enum interpreter_slot slot, uint64_t *value)
{
	const struct unwind_frame *frame = &walk->step->frame;
	uint64_t address = frame->fp - slot * WORD;

	return address >= frame->sp && stack_copy__read(walk->step->stack, address, value);
}

/* On the heap, an interpreted frame's fp is saved as its distance in words. */
static enum unwind_step take_parked(const struct walk *walk, uint64_t record)
{
	struct unwind_frame *caller = walk->caller;
	struct code_blob *blob = blob_of_return(walk, caller->pc);

	if (!blob)
		return STEP_FAILED;
	if (blob->kind == BLOB_INTERPRETER)
		caller->fp = record + caller->fp * WORD;
	else if (!is_deoptimised(blob, caller->pc) &&
		 !code_site__get(walk->jvm, blob, caller->pc, false))
		return STEP_FAILED;
	return STEP_TAKEN;
}

/* From the barrier, or from the last frame of a chunk. */
static enum unwind_step take_next_chunk(const struct walk *walk)
{
	static struct function_name enter = { "jdk.internal.vm.Continuation.enterSpecial",
					      .file = "jdk/internal/vm/Continuation.java" };
	struct stack_copy parked = parked__copy(walk->jvm, walk->given, !walk->chunk);

	switch (parked__next(&parked, walk->given, walk->chunk ? walk->chunk->end : 0,
			     walk->caller)) {
	case NEXT_PARKED:
		return take_parked(walk, walk->caller->sp - FRAME_RECORD_SIZE);
	case NEXT_CARRIER:
		frame_names__add(walk->names, RUNTIME_COMPILED, &enter, 0);
		return blob_of_return(walk, walk->caller->pc) ? STEP_TAKEN : STEP_FAILED;
	default:
		return STEP_PARKED;
	}
}

/* Only an interpreted frame has a record here. Its slots are distances in words from fp. */
static enum unwind_step leave_parked_frame(const struct walk *walk,
					   const struct frame_extent *extent)
{
	const struct unwind_frame *frame = &walk->step->frame;
	uint64_t end = frame->sp + extent->size + FRAME_RECORD_SIZE, locals, sp = 0, record;

	if (extent->by_record) {
		if (!read_slot(walk, SLOT_X86_LOCALS, &locals) ||
		    !read_slot(walk, SLOT_CALLER_SP, &sp))
			return STEP_PARKED;
		end = frame->fp + (locals + 1) * WORD;
	}
	if (end >= walk->chunk->end)
		return take_next_chunk(walk);
	if (!frame_extent__step(extent, walk->jvm, walk->step, walk->caller))
		return STEP_PARKED;
	record = walk->caller->sp - FRAME_RECORD_SIZE;
	if (extent->by_record)
		walk->caller->sp = frame->fp + sp * WORD;
	return walk->caller->sp - frame->sp - 1 < walk->chunk->end - frame->sp ?
		       take_parked(walk, record) :
		       STEP_FAILED;
}

static enum unwind_step take(const struct walk *walk, const struct frame_extent *extent)
{
	if (walk->chunk)
		return leave_parked_frame(walk, extent);
	if (!walk->step->frame.sp && (extent->loads_fp || !extent->by_record))
		return STEP_FAILED;
	if (!frame_extent__step(extent, walk->jvm, walk->step, walk->caller))
		return missing(walk, extent->by_record);
	if (walk->jvm->barrier && walk->caller->pc == walk->jvm->barrier)
		return take_next_chunk(walk);
	walk->caller->exact = walk->blob->kind == BLOB_SAFEPOINT;
	return is_caller(walk, extent) ? STEP_TAKEN : STEP_FAILED;
}

static bool returns_to_compiled(const struct walk *walk, uint64_t pc)
{
	struct code_blob *blob =
		code_range__has(&walk->jvm->code, pc) ? blob_of_return(walk, pc) : NULL;

	return blob && blob->method && code_site__get(walk->jvm, blob, pc, false);
}

/* From an adapter until the interpreted frame is built, only registers tell a compiled caller. */
static bool take_from_registers(const struct walk *walk)
{
	const struct runtime_step *step = walk->step;
	bool arm64 = walk->jvm->arch == &unwind_arm64;
	uint64_t sp = step->registers[arm64 ? ARM64_CALLER_SP(walk->jvm->layout.version) : X86_R13];
	uint64_t pc = arm64 ? step->link & walk->jvm->arch->address_mask : step->registers[X86_RAX];

	if (!sp || sp % STACK_ALIGNMENT || sp - step->frame.sp > MAX_LOCALS * WORD)
		return false;
	if (!returns_to_compiled(walk, pc) &&
	    (arm64 || !stack_copy__read(step->stack, step->frame.sp, &pc) ||
	     !returns_to_compiled(walk, pc)))
		return false;
	*walk->caller = (struct unwind_frame){ .pc = pc, .sp = sp };
	return true;
}

/*
 * While the interpreter enters or leaves a method, fp is the caller's. If that is compiled, fp is
 * whatever it was there, such as that of an interpreted frame further out, which is in a call too.
 */
static bool is_between_interpreted_frames(const struct walk *walk, uint64_t last_sp)
{
	const struct runtime_step *step = walk->step;
	uint64_t at = step->frame.sp, word = 0;

	if (walk->jvm->arch == &unwind_arm64)
		return returns_to_interpreter(walk, step->link & walk->jvm->arch->address_mask);
	/* Later versions keep it in words from fp. */
	if ((int64_t)last_sp < 0)
		last_sp = step->frame.fp + last_sp * WORD;
	/* Only the callee's locals, the return address and fp can have been pushed. */
	for (size_t i = 0; i < MAX_LOCALS && at < last_sp; i++, at += WORD) {
		if (!stack_copy__read(step->stack, at, &word))
			return false;
		if (word && word != step->frame.fp)
			return i < 2 && returns_to_interpreter(walk, word);
	}
	return at >= last_sp;
}

static enum unwind_step leave_interpreted_frame(const struct walk *walk)
{
	enum unwind_step result = take(walk, &EXTENT_BY_RECORD);

	if (result != STEP_TAKEN || walk->chunk || is_parked(walk->caller) ||
	    read_slot(walk, SLOT_CALLER_SP, &walk->caller->sp))
		return result;
	/* The slot has not been filled yet. Only a compiled caller needs it. */
	return returns_to_interpreter(walk, walk->caller->pc) ? STEP_TAKEN : STEP_FAILED;
}

static enum unwind_step step_interpreted(const struct walk *walk)
{
	const struct unwind_frame *frame = &walk->step->frame;
	bool arm64 = walk->jvm->arch == &unwind_arm64;
	uint64_t address, pool_cache, bytecode, last_sp;
	struct java_method *method;

	if (!read_slot(walk, arm64 ? SLOT_ARM64_BYTECODE : SLOT_X86_BYTECODE, &bytecode) ||
	    !read_slot(walk, arm64 ? SLOT_ARM64_POOL_CACHE : SLOT_X86_POOL_CACHE, &pool_cache) ||
	    !read_slot(walk, SLOT_METHOD, &address) || !read_slot(walk, SLOT_LAST_SP, &last_sp)) {
		add_stub(walk);
		if (walk->chunk)
			return STEP_PARKED;
		return take_from_registers(walk) ? STEP_TAKEN : leave_interpreted_frame(walk);
	}
	if (frame->exact && last_sp && !is_between_interpreted_frames(walk, last_sp)) {
		add_stub(walk);
		return take_from_registers(walk) ? STEP_TAKEN : STEP_FAILED;
	}
	method = java_method__at(walk->jvm, address, pool_cache, walk->step->time);
	/* A native method has no bytecodes. */
	if (method && method->code_size && bytecode - method->code >= method->code_size)
		method = NULL;
	if (!method && take_from_registers(walk)) {
		add_stub(walk);
		return STEP_TAKEN;
	}
	if (!method) {
		frame_names__add(walk->names, RUNTIME_INTERPRETED, NULL, 0);
		return leave_interpreted_frame(walk);
	}
	/* The slot is brought up to date only for a call. */
	frame_names__add(walk->names, RUNTIME_INTERPRETED, &method->function,
			 frame->exact ? 0 : java_method__line(method, bytecode - method->code));
	return leave_interpreted_frame(walk);
}

static void add_places(const struct walk *walk, const struct code_site *site)
{
	for (size_t i = 0; i < site->nr_places; i++)
		frame_names__add(walk->names,
				 i + 1 < site->nr_places ? RUNTIME_INLINED : RUNTIME_COMPILED,
				 &site->places[i].method->function, site->places[i].line);
}

/* Code that could not be looked at again is gone if any class that is inlined in it is. */
static bool is_certain(const struct walk *walk, const struct code_site *site)
{
	const struct known_span *known = &walk->blob->known;

	for (size_t i = 0; site && walk->step->time > known->until && i < site->nr_places; i++)
		if (!site->places[i].method->permanent)
			return false;
	return walk->step->time >= known->since;
}

static enum unwind_step step_compiled(const struct walk *walk)
{
	const struct unwind_frame *frame = &walk->step->frame;
	struct code_blob *blob = walk->blob;
	const struct code_site *site = NULL;
	bool deoptimised = is_deoptimised(blob, frame->pc);
	uint64_t pc = frame->pc;

	if (!deoptimised ||
	    stack_copy__read(walk->step->stack, frame->sp + blob->original_pc_offset, &pc))
		site = code_site__get(walk->jvm, blob, pc & walk->jvm->arch->address_mask,
				      frame->exact && !deoptimised);
	if (!site && deoptimised && code_range__has(&blob->range, pc))
		site = code_site__get(walk->jvm, blob, pc, true); /* it was stopped at a poll */

	if (!is_certain(walk, site) || (!site && !frame->exact))
		frame_names__add(walk->names, RUNTIME_COMPILED, NULL, 0);
	else if (!blob->method)
		add_stub(walk);
	else if (site)
		add_places(walk, site);
	else
		frame_names__add(walk->names, RUNTIME_COMPILED, &blob->method->function, 0);
	if (site && site->extent.sp_moved && take_from_registers(walk))
		return STEP_TAKEN;
	return site ? take(walk, &site->extent) : STEP_FAILED;
}

enum unwind_step jvm__step(struct jvm *jvm, const struct runtime_step *step,
			   struct unwind_frame *caller, struct frame_names *names)
{
	static struct function_name call_stub = { STUB_PREFIX "call_stub", .file = "" };
	struct walk walk = { jvm, step, NULL, caller, names, .given = step };
	struct runtime_step in_chunk;
	struct parked_chunk chunk;

	jvm->clock_offset = step->clock_offset;
	if (step->time > jvm->reuse.code.until)
		reuse__refresh(jvm);
	if (!code_range__has(&jvm->code, step->callee.pc))
		prefetch_sites(jvm, step->stack);
	if (is_parked(&step->frame)) {
		struct stack_copy parked = parked__copy(jvm, step, false);

		if (!parked__find_chunk(&parked, step->frame.sp, &chunk)) {
			frame_names__add(names, RUNTIME_COMPILED, NULL, 0);
			return STEP_PARKED;
		}
		in_chunk = *step;
		in_chunk.stack = &chunk.copy;
		walk.step = &in_chunk;
		walk.chunk = &chunk;
	}
	walk.blob = blob_at(jvm, step->frame.pc, step->frame.exact, step->time);
	if (!walk.blob) {
		frame_names__add(names, RUNTIME_COMPILED, NULL, 0);
		return STEP_FAILED;
	}
	/* It is how the JVM's own code calls a method. */
	if (step->frame.pc == jvm->call_stub_return) {
		frame_names__add(names, RUNTIME_COMPILED, &call_stub, 0);
		return take(&walk, &EXTENT_BY_RECORD);
	}
	return walk.blob->kind == BLOB_INTERPRETER ? step_interpreted(&walk) : step_compiled(&walk);
}
