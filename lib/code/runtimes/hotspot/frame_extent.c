// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/hotspot/frame_extent.h"

#include "base/cleanup.h"
#include "code/runtimes/hotspot/flow.h"
#include "code/unwind/arch.h"
#include "perfdata/format.h"

#define WORD 8
#define MAX_PROLOGUE_SIZE 256
#define MAX_EPILOGUE_INSTRUCTIONS 12
#define MAX_DETOUR_INSTRUCTIONS 64
#define MAX_STUB_INSTRUCTIONS 2048

#define X86_POP_RAX 0x58
#define X86_POP_RDX 0x5a
#define X86_POP_RBP 0x5d
#define X86_RDX 3 /* by perf's numbers */
#define X86_CALL_SIZE 5
/* ldp x29, x30, [sp, ...], in any of its three forms */
#define ARM64_LOAD_RECORD 0xa8407bfd
#define ARM64_LOAD_RECORD_MASK 0xfe407fff
#define ARM64_OFFSET_FIRST (1 << 24)

static bool is_arm64(const struct jvm *jvm)
{
	return jvm->arch == &unwind_arm64;
}

/* What a call puts on the stack. */
static int32_t call_size(const struct jvm *jvm)
{
	return is_arm64(jvm) ? 0 : WORD;
}

/* Every frame that HotSpot builds has the caller's fp and pc at its top. */
static struct frame_extent whole_frame(int32_t size)
{
	return (struct frame_extent){ .size = size,
				      .fp_slot = size - FRAME_RECORD_SIZE,
				      .loads_fp = true };
}

static bool loads_fp(const struct flow *flow, int64_t *offset)
{
	uint32_t word;

	*offset = 0;
	if (!is_arm64(flow->jvm))
		return flow->bytes[0] == X86_POP_RBP;
	memcpy(&word, flow->bytes, sizeof(word));
	if (word & ARM64_OFFSET_FIRST)
		*offset = (int64_t)(word >> 15 & 0x3f) * WORD;
	return (word & ARM64_LOAD_RECORD_MASK) == ARM64_LOAD_RECORD;
}

/* A stub that aligns its frame, and needs fp for data, ends with mov OFFSET(%rsp), %rsp. */
static bool loads_sp(const struct flow *flow, int64_t *offset)
{
	const uint8_t *bytes = flow->bytes;

	*offset = bytes[2] == 0xa4 ? (int32_t)load_u32(bytes + 4) : bytes[2] == 0x64 ? bytes[4] : 0;
	return !is_arm64(flow->jvm) && !memcmp(bytes, "\x48\x8b", 2) && (bytes[2] & 0x3f) == 0x24 &&
	       flow->instruction.size >= 4 && bytes[3] == 0x24;
}

/* From where sp is set from fp. The barrier at a method's entry has a word above its record. */
static int32_t size_above_fp(struct flow *flow)
{
	const struct instruction *instruction = &flow->instruction;
	int64_t size = instruction->amount + call_size(flow->jvm);

	while (flow__next(flow) && instruction->change == SP_GROWS) {
		if (instruction->flow == FLOW_RETURN && !is_arm64(flow->jvm))
			return (int32_t)size;
		if (instruction->flow != FLOW_NEXT)
			break;
		size -= instruction->amount;
	}
	return FRAME_RECORD_SIZE;
}

/* An exception leaves a frame by a jump. */
static bool is_return(const struct flow *flow, const struct code_blob *blob)
{
	const struct instruction *instruction = &flow->instruction;

	if (blob->kind == BLOB_EXCEPTION && !is_arm64(flow->jvm))
		return flow->bytes[0] == X86_POP_RDX;
	return instruction->flow == FLOW_RETURN ||
	       (blob->kind == BLOB_NMETHOD && instruction->flow == FLOW_JUMP &&
		flow->path.loads_fp &&
		!code_range__has(&blob->range, flow->path.pc + instruction->target));
}

/* Whether the instruction at hand shows where the frame ends. */
static bool shows_extent(struct flow *flow, const struct code_blob *blob,
			 struct frame_extent *extent)
{
	const struct instruction *instruction = &flow->instruction;
	const struct flow_path *path = &flow->path;

	*extent = (struct frame_extent){ .fp_slot = (int32_t)path->fp_slot,
					 .sp_slot = (int32_t)path->sp_slot,
					 .loads_sp = path->loads_sp,
					 .loads_fp = path->loads_fp };
	/* Having loaded sp, a stub pops all but its record, so fp need not be known. */
	if (instruction->change == SP_FROM_FP && path->loads_sp) {
		extent->size = (int32_t)path->released + FRAME_RECORD_SIZE;
		extent->fp_slot = (int32_t)path->released;
		extent->loads_fp = true;
		return !path->sp_lost;
	}
	if (instruction->change == SP_FROM_FP) {
		extent->by_record = true;
		extent->size = size_above_fp(flow);
		return true;
	}
	if (instruction->change == FP_FROM_SP)
		extent->size = (int32_t)(path->released + instruction->amount + FRAME_RECORD_SIZE);
	else if (is_return(flow, blob))
		extent->size = (int32_t)(path->released + call_size(flow->jvm));
	else
		return false;
	return !path->sp_lost && extent->size >= call_size(flow->jvm);
}

/* Finds the extent from what the code will do to leave the frame, or to finish building it. */
static bool look_ahead(struct jvm *jvm, const struct code_blob *blob, uint64_t pc,
		       struct frame_extent *extent)
{
	bool compiled = blob->kind == BLOB_NMETHOD;
	struct flow flow;
	struct flow_path *path = &flow.path;
	const struct instruction *instruction = &flow.instruction;
	int64_t offset;

	flow__begin(&flow, jvm, blob, pc,
		    compiled ? MAX_EPILOGUE_INSTRUCTIONS : MAX_STUB_INSTRUCTIONS);
	while (flow__next(&flow)) {
		/* Compiled code has calls that never return, and uses fp like any register. */
		if (compiled &&
		    (instruction->flow == FLOW_CALL || instruction->change == FP_FROM_SP))
			flow__end_path(&flow);
		else if (shows_extent(&flow, blob, extent))
			return true;
		if (loads_sp(&flow, &offset) && !path->sp_lost && !path->loads_sp) {
			*path = (struct flow_path){ path->pc, .sp_slot = path->released + offset,
						    .loads_sp = true };
			continue;
		}
		if (loads_fp(&flow, &offset) && !TAKE(path->saves_fp, false) && !path->sp_lost) {
			path->loads_fp = true;
			path->fp_slot = path->released + offset;
		}
		/* Compiled code spills fp with a move, and only a push is undone by a pop. */
		path->saves_fp |= instruction->saves_fp && instruction->amount;
		/* The exception blob aligns a stack that is aligned. */
		path->sp_lost |= instruction->change == SP_UNKNOWN && blob->kind != BLOB_EXCEPTION;
		if (instruction->change == SP_GROWS)
			path->released -= instruction->amount;
	}
	return false;
}

/* False if the frame is complete by the time that pc is reached from an entry. */
static bool is_in_prologue(struct jvm *jvm, const struct code_blob *blob, uint64_t entry,
			   uint64_t pc, struct frame_extent *extent)
{
	int64_t size = call_size(jvm);
	bool saved = false;
	struct flow flow;

	if (pc - entry > MAX_PROLOGUE_SIZE)
		return false;
	flow__begin(&flow, jvm, blob, entry, MAX_PROLOGUE_SIZE);
	while (flow__next(&flow) && flow.path.pc < pc) {
		if (flow.instruction.change == SP_GROWS)
			size += flow.instruction.amount;
		saved |= flow.instruction.saves_fp;
		if (size < 0 || size > blob->frame_size || (saved && size == blob->frame_size))
			return false;
	}
	*extent =
		saved ? whole_frame((int32_t)size) : (struct frame_extent){ .size = (int32_t)size };
	return flow.path.pc == pc;
}

/* Around a call of a helper, compiled code pushes what it pops again before its next branch. */
static int32_t pushed_on_frame(struct jvm *jvm, const struct code_blob *blob, uint64_t pc)
{
	int64_t released = 0, offset;
	struct flow flow;

	flow__begin(&flow, jvm, blob, pc, MAX_DETOUR_INSTRUCTIONS);
	while (flow__next(&flow) && flow.instruction.flow != FLOW_BRANCH &&
	       flow.instruction.flow != FLOW_JUMP) {
		if (flow.instruction.change != SP_GROWS || loads_fp(&flow, &offset))
			return 0;
		released -= flow.instruction.amount;
	}
	return released > 0 && released < INT16_MAX ? (int32_t)released : 0;
}

/* An adapter makes room for interpreted arguments. On x86 it first pops its return address. */
static bool adapter_has_moved_sp(struct jvm *jvm, const struct code_blob *blob, uint64_t pc)
{
	struct flow flow;

	flow__begin(&flow, jvm, blob, pc, MAX_DETOUR_INSTRUCTIONS);
	while (flow__next(&flow)) {
		if (flow.instruction.change == SP_GROWS && !flow.instruction.amount)
			continue;
		if (is_arm64(jvm) ? flow.instruction.amount > 0 : flow.bytes[0] == X86_POP_RAX)
			return false;
		flow__end_path(&flow);
	}
	return true;
}

struct frame_extent frame_extent__find(struct jvm *jvm, const struct code_blob *blob, uint64_t pc,
				       bool exact)
{
	struct frame_extent extent, none = { .size = call_size(jvm) };

	if (!exact && blob->frame_size && blob->kind != BLOB_NMETHOD)
		return whole_frame((int32_t)blob->frame_size);
	none.sp_moved =
		blob->kind == BLOB_ADAPTERS && (!exact || adapter_has_moved_sp(jvm, blob, pc));
	if (blob->kind == BLOB_DISPATCH || blob->kind == BLOB_ADAPTERS)
		return none;
	if (blob->kind == BLOB_EXCEPTION && !is_arm64(jvm))
		return look_ahead(jvm, blob, pc, &extent) ?
			       extent :
			       (struct frame_extent){ .pc_in_rdx = true };
	if (blob->kind != BLOB_NMETHOD)
		return look_ahead(jvm, blob, pc, &extent) ? extent : EXTENT_BY_RECORD;
	/* Before the entry is the check of the receiver. Method handles' linkers have no frame. */
	if (pc <= blob->entry || blob->frame_size < FRAME_RECORD_SIZE)
		return none;
	if (exact && (is_in_prologue(jvm, blob, blob->entry, pc, &extent) ||
		      is_in_prologue(jvm, blob, blob->osr_entry, pc, &extent) ||
		      look_ahead(jvm, blob, pc, &extent)))
		return extent;
	return whole_frame((int32_t)blob->frame_size + pushed_on_frame(jvm, blob, pc));
}

bool frame_extent__step(const struct frame_extent *extent, const struct jvm *jvm,
			const struct runtime_step *step, struct unwind_frame *caller)
{
	const struct stack_copy *stack = step->stack;
	uint64_t sp = step->frame.sp;

	if (extent->loads_sp && !stack_copy__read(stack, sp + extent->sp_slot, &sp))
		return false;
	*caller = (struct unwind_frame){ step->link, sp + extent->size, step->frame.fp,
					 .exact = false };
	if (extent->pc_in_rdx) {
		caller->pc = step->registers[X86_RDX];
		return true;
	}
	if (extent->loads_fp && !stack_copy__read(stack, sp + extent->fp_slot, &caller->fp))
		return false;
	if (extent->by_record) {
		caller->sp = caller->fp + extent->size;
		if (!stack_copy__read(stack, caller->fp, &caller->fp))
			return false;
	}
	if ((!is_arm64(jvm) || extent->loads_fp || extent->by_record) &&
	    !stack_copy__read(stack, caller->sp - WORD, &caller->pc))
		return false;
	caller->pc &= jvm->arch->address_mask;
	return true;
}

bool jvm__is_after_call(struct jvm *jvm, uint64_t pc)
{
	static const uint8_t x86_sizes[] = { X86_CALL_SIZE, 2, 3 }, arm64_size = sizeof(uint32_t);
	struct instruction instruction;
	uint8_t bytes[X86_CALL_SIZE];

	for (size_t i = 0; i < (is_arm64(jvm) ? 1 : ARRAY_SIZE(x86_sizes)); i++) {
		size_t size = is_arm64(jvm) ? arm64_size : x86_sizes[i];

		if (memory__read(jvm->memory, pc - size, bytes, size) &&
		    jvm->arch->decode(bytes, size, &instruction) && instruction.size == size &&
		    instruction.flow == FLOW_CALL)
			return true;
	}
	return false;
}
