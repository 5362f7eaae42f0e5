// SPDX-License-Identifier: GPL-2.0-only
#include "code/unwind/unwind.h"

#include "code/unwind/arch.h"
#include "code/unwind/table.h"
#include "perfdata/format.h"

/* In unknown code, a frame pointer that is further above the stack pointer is something else. */
#define MAX_FRAME_SIZE (UINT64_C(1) << 20)
/* Most stacks have most of their frames within this. To fetch more gains nothing. */
#define PREFETCHED_BYTES 4096
/* A record has at most 64 KiB, so a copy of this size cannot be made much larger. */
#define LARGEST_COPY (62 << 10)
#define RED_ZONE 128
#define MAX_SHA_FRAME 4096
#define BIT(number) (UINT32_C(1) << (number))

/* What a step returns if it has found the caller. Any other result is the stack's verdict. */
#define STEPPED NR_STACK_CUTS

/* Where C has called Go: the frame on the goroutine's stack that stands for the C frames. */
struct callback {
	uint64_t pc, sp; /* pc is 0 if there is none */
	size_t depth;
};

struct walk {
	const struct unwind_arch *arch;
	const struct unwind_sample *sample;
	const struct unwind_process *process;
	struct stack_copy copy, goroutine;
	unsigned int sp, fp; /* their numbers */
	/* A record that the kernel's chain may have passed, and the place of its address there. */
	uint64_t chain_record;
	size_t chain_place;
	bool seeks_chain_record;

	/* The frame that the walk has got to. */
	uint64_t pc;
	bool exact;
	uint32_t known; /* a bit for each register */
	uint64_t registers[UNWIND_REGISTERS];
	bool came_by_frame_pointer;
	size_t chain_next; /* past the copy, the place of its caller in the kernel's chain; or 0 */
	enum stack_cut if_elsewhere; /* the cause once it has left the stacks that were copied */
	struct callback callback;
	bool was_called_back;
	enum stack_cut if_astray; /* the cause if the last step has led to no code */

	/* The last mapping that was asked for, which mostly holds the next frame too. */
	struct unwind_mapping mapping;
	enum unwind_code code;
};

bool unwind__is_shared_memory(const char *path)
{
	static const char *const prefixes[] = { "/memfd:", "/dev/zero", "/anon_hugepage", "/SYSV" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (!strncmp(path, prefixes[i], strlen(prefixes[i])))
			return true;
	return false;
}

static uint64_t word_at(const void *words, size_t index)
{
	return load_u64((const char *)words + index * sizeof(uint64_t));
}

static inline bool read_stack(const struct walk *walk, uint64_t address, uint64_t *value)
{
	return stack_copy__read(&walk->copy, address, value) ||
	       stack_copy__read(&walk->goroutine, address, value);
}

static inline bool get(const struct walk *walk, unsigned int number, uint64_t *value)
{
	if (number >= UNWIND_REGISTERS || !(walk->known & BIT(number)))
		return false;
	*value = walk->registers[number];
	return true;
}

static inline uint64_t get_or_zero(const struct walk *walk, unsigned int number)
{
	uint64_t value = 0;

	get(walk, number, &value);
	return value;
}

static inline void set(struct walk *walk, unsigned int number, uint64_t value)
{
	walk->registers[number] = value;
	walk->known |= BIT(number);
}

bool unwind_sample__register(const struct unwind_sample *sample, unsigned int number,
			     uint64_t *value)
{
	uint64_t bit = UINT64_C(1) << number;

	if (!(sample->register_mask & bit))
		return false;
	*value =
		word_at(sample->registers, __builtin_popcountll(sample->register_mask & (bit - 1)));
	return true;
}

/* Why a word of the stack that a step needs is not in the copy. */
static enum stack_cut missing(const struct walk *walk, uint64_t address)
{
	uint64_t sp;

	if (walk->if_elsewhere)
		return walk->if_elsewhere;
	if (get(walk, walk->sp, &sp) && sp - walk->copy.start > walk->copy.size + MAX_FRAME_SIZE)
		return CUT_OTHER_STACK;
	if (!walk->chain_next && address < walk->copy.start)
		return CUT_BAD_RULES;
	if (!walk->sample->stack_is_full)
		return CUT_COPY_SHORT;
	return walk->copy.size < LARGEST_COPY ? CUT_COPY_FULL : CUT_TOO_DEEP;
}

/*
 * The kernel followed frame pointers from the sampled one. If the copy shows that it came by this
 * record, then its next address is the one in the record. Returns that address's place, or 0.
 */
static size_t place_in_chain(const struct walk *walk, uint64_t record)
{
	uint64_t fp = walk->chain_record, address;

	for (size_t i = walk->chain_place; i && i < walk->sample->chain_length; i++) {
		if (fp == record)
			return i;
		if (!read_stack(walk, fp + 8, &address) ||
		    (address ^ word_at(walk->sample->chain, i)) & walk->arch->address_mask ||
		    !read_stack(walk, fp, &fp))
			break;
	}
	return 0;
}

/* For a frame that keeps a record. Nothing but its address is known of the caller. */
static enum stack_cut step_by_chain(struct walk *walk)
{
	uint64_t record = get_or_zero(walk, walk->fp);
	size_t place = walk->chain_next ?: place_in_chain(walk, record);

	if (!place || place >= walk->sample->chain_length)
		return missing(walk, record);
	walk->pc = word_at(walk->sample->chain, place);
	walk->chain_next = place + 1;
	walk->known = 0;
	walk->exact = false;
	return STEPPED;
}

static enum stack_cut step_by_record(struct walk *walk, uint64_t record)
{
	uint64_t outer, pc;

	if (!read_stack(walk, record, &outer) || !read_stack(walk, record + 8, &pc))
		return step_by_chain(walk);
	walk->pc = pc;
	walk->known = 0;
	walk->exact = false;
	/* With no sp to compare it with, this is what keeps the next record above this one. */
	if (walk->arch->record_gives_sp || !outer || outer > record)
		set(walk, walk->fp, outer);
	if (walk->arch->record_gives_sp)
		set(walk, walk->sp, record + 16);
	return STEPPED;
}

/* Code with no rules is mostly generated, and mostly keeps a frame pointer. */
static enum stack_cut step_without_rules(struct walk *walk, bool came_by_frame_pointer)
{
	uint64_t record, sp;

	walk->if_astray = walk->code == CODE_GENERATED ? CUT_GENERATED : CUT_NO_RULES;
	if (walk->chain_next)
		return step_by_chain(walk);
	if (!get(walk, walk->fp, &record))
		return walk->if_astray;
	/* The ABI ends a chain of records with 0. Anywhere else, 0 is just a register's value. */
	if (!record && came_by_frame_pointer)
		return STACK_WHOLE;
	if (!get(walk, walk->sp, &sp))
		sp = walk->copy.start;
	if (record % 8 || record - sp > MAX_FRAME_SIZE)
		return walk->if_astray;
	walk->came_by_frame_pointer = true;
	return step_by_record(walk, record);
}

static enum stack_cut step_across_stacks(struct walk *walk, enum stack_cut cause)
{
	uint64_t record, word;

	if (!get(walk, walk->fp, &record))
		return walk->chain_next ? step_by_chain(walk) : cause;
	if (!record)
		return cause;
	if (!read_stack(walk, record, &word))
		walk->if_elsewhere = cause;
	return step_by_record(walk, record);
}

static enum stack_cut step_out_of_signal(struct walk *walk)
{
	const struct unwind_arch *arch = walk->arch;
	uint64_t saved, pc;

	if (!get(walk, walk->sp, &saved))
		return walk->chain_next ? missing(walk, 0) : CUT_NO_RULES;
	saved += arch->signal_offset;
	if (!read_stack(walk, saved + 8 * arch->signal_pc_word, &pc))
		return missing(walk, saved);
	walk->known = 0;
	for (unsigned int i = 0; i < arch->nr_registers; i++)
		if (read_stack(walk, saved + 8 * arch->signal_words[i], &walk->registers[i]))
			walk->known |= BIT(i);
	walk->pc = pc;
	walk->exact = true;
	return STEPPED;
}

/*
 * OpenSSL's AVX2 code for SHA-2 keeps its first stack pointer in the red zone, which is not copied.
 * It has it once more above its message schedule, the lowest row of which may be left over.
 */
static bool find_first_sp(const struct walk *walk, uint64_t *cfa)
{
	uint64_t start = walk->copy.start, sp, pc;
	struct unwind_mapping mapping;

	if (start - *cfa > RED_ZONE)
		return false;
	for (uint64_t at = start + RED_ZONE; at < start + MAX_SHA_FRAME; at += 8) {
		if (stack_copy__read(&walk->copy, at, &sp) && sp - at < MAX_SHA_FRAME &&
		    sp % 16 == 8 && stack_copy__read(&walk->copy, sp, &pc) &&
		    walk->process->find(walk->process->context, pc, &mapping) == CODE_TABLE) {
			*cfa = sp;
			return true;
		}
	}
	return false;
}

static enum stack_cut find_cfa(const struct walk *walk, const struct unwind_rule *rule,
			       uint64_t *cfa)
{
	uint64_t base, index = 0;

	if (!get(walk, rule->cfa_base, &base)) {
		/* A frame pointer led here without sp, but it tells the frame's place. */
		if (!rule->frame_record || rule->slots[SLOT_FP].base != BASE_CFA ||
		    !get(walk, walk->fp, &base))
			return CUT_BAD_RULES;
		*cfa = base - rule->slots[SLOT_FP].offset;
		return STEPPED;
	}
	if (rule->cfa_index != BASE_UNKNOWN && !get(walk, rule->cfa_index, &index))
		return CUT_BAD_RULES;
	*cfa = base + 8 * index + rule->cfa_offset;
	if (rule->cfa_load && !read_stack(walk, *cfa, cfa) && !find_first_sp(walk, cfa))
		return missing(walk, *cfa);
	*cfa += rule->cfa_addend;
	return STEPPED;
}

static inline bool place_of(const struct walk *walk, struct rule_value value, uint64_t cfa,
			    uint64_t *place)
{
	*place = cfa;
	if (value.base != BASE_CFA && !get(walk, value.base, place))
		return false;
	*place += value.offset;
	return true;
}

/* Gives the caller the registers that a call preserves, as far as they can be found. */
static void restore_registers(struct walk *walk, const struct unwind_rule *rule, uint64_t cfa)
{
	const uint8_t *numbers = walk->arch->slot_registers;
	uint64_t values[NR_RULE_SLOTS];
	uint32_t known = walk->known & walk->arch->scratch;
	unsigned int slot;

	for (slot = SLOT_SP; slot < NR_RULE_SLOTS && numbers[slot] != NO_REGISTER; slot++) {
		uint64_t *value = &values[slot];
		bool found = true;

		*value = slot == SLOT_SP ? cfa : walk->registers[numbers[slot]];
		if (!(rule->restored & BIT(slot))) {
			found = slot == SLOT_SP || walk->known & BIT(numbers[slot]);
		} else if (!place_of(walk, rule->slots[slot], cfa, value)) {
			found = false;
		} else if (rule->slots[slot].load && !read_stack(walk, *value, value)) {
			/* An epilogue has popped it, and compilers do not bother to say so. */
			found = walk->exact && *value < walk->copy.start &&
				get(walk, numbers[slot], value);
		}
		known |= found ? BIT(numbers[slot]) : 0;
	}
	while (--slot >= SLOT_SP)
		walk->registers[numbers[slot]] = values[slot];
	walk->known = known;
}

/* Whether the frame pointer is where the rule has the record. A prologue may not have set it. */
static bool points_at_record(const struct walk *walk, const struct unwind_rule *rule, uint64_t cfa)
{
	uint64_t fp, record;

	return rule->frame_record && get(walk, walk->fp, &fp) &&
	       place_of(walk, rule->slots[SLOT_FP], cfa, &record) && fp == record;
}

static enum stack_cut step_by_rule(struct walk *walk, const struct unwind_rule *rule)
{
	struct rule_value link = rule->slots[SLOT_RETURN_ADDRESS];
	uint64_t cfa, pc, fp, sp = get_or_zero(walk, walk->sp);
	enum stack_cut result;

	if (walk->chain_next)
		return rule->frame_record ? step_by_chain(walk) : missing(walk, 0);
	result = find_cfa(walk, rule, &cfa);
	if (result != STEPPED && !sp && rule->frame_record && get(walk, walk->fp, &fp))
		return step_by_record(walk, fp);
	if (result != STEPPED)
		return result;
	if (walk->seeks_chain_record && rule->frame_record)
		walk->seeks_chain_record =
			!place_of(walk, rule->slots[SLOT_FP], cfa, &walk->chain_record);
	if (!place_of(walk, link, cfa, &pc))
		return CUT_BAD_RULES;
	if (link.load && !read_stack(walk, pc, &pc))
		return points_at_record(walk, rule, cfa) ? step_by_chain(walk) : missing(walk, pc);

	restore_registers(walk, rule, cfa);
	/* Stacks grow down, and only a function that was interrupted can have no frame. */
	if (get_or_zero(walk, walk->sp) < sp + !walk->exact)
		return CUT_BAD_RULES;
	walk->pc = pc;
	walk->exact = false;
	/* This is how some coroutines and threads mark their first frame. */
	return !pc && get(walk, walk->fp, &fp) && !fp ? STACK_WHOLE : STEPPED;
}

/* The cures of some causes are flags for a C compiler, so Go has other causes. */
static enum stack_cut step_in_go(struct walk *walk, const struct unwind_rule *rule)
{
	bool was_interrupted = walk->exact && get_or_zero(walk, walk->sp) != walk->copy.start;
	enum stack_cut result;

	walk->chain_next += walk->chain_next && rule->go == GO_TWO_RECORDS;
	result = step_by_rule(walk, rule);
	if (result != STEPPED &&
	    (was_interrupted || (result == CUT_OTHER_STACK && !walk->if_elsewhere)))
		return CUT_SWITCHED;
	if (result == CUT_COPY_SHORT)
		return CUT_TOO_DEEP;
	return result == CUT_BAD_RULES ? CUT_STUB : result;
}

static enum stack_cut step_in_generated_code(struct walk *walk, const struct unwound_stack *stack,
					     bool came_by_frame_pointer)
{
	const struct unwind_process *process = walk->process;
	uint64_t link = walk->exact ? get_or_zero(walk, walk->arch->link) : 0;
	struct unwind_frame caller = { 0 };

	switch (process->step ? process->step(process->context, &walk->copy, stack->frames,
					      stack->depth - 1, link, &caller) :
				STEP_NOT_MINE) {
	case STEP_NOT_MINE:
		return step_without_rules(walk, came_by_frame_pointer);
	case STEP_PAST_COPY:
		return walk->sample->stack_is_full ? missing(walk, UINT64_MAX) : CUT_STUB;
	case STEP_PARKED:
		return CUT_PARKED;
	case STEP_TAKEN:
		break;
	default:
		return CUT_STUB;
	}
	walk->pc = caller.pc;
	walk->exact = caller.exact;
	walk->known = 0;
	if (caller.sp)
		set(walk, walk->sp, caller.sp);
	if (caller.fp)
		set(walk, walk->fp, caller.fp);
	return STEPPED;
}

static enum unwind_code find_code(struct walk *walk, uint64_t address)
{
	struct unwind_mapping *mapping = &walk->mapping;

	if (walk->code == CODE_UNMAPPED || address < mapping->start || address >= mapping->end)
		walk->code = walk->process->find(walk->process->context, address, mapping);
	return walk->code;
}

static const struct unwind_rule *rule_at(const struct walk *walk, uint64_t address)
{
	const struct unwind_mapping *mapping = &walk->mapping;

	return unwind_table__rule(mapping->table, address - mapping->start + mapping->offset);
}

static void return_to_goroutine(struct walk *walk, uint64_t sp)
{
	walk->known = 0;
	set(walk, walk->sp, sp);
	walk->if_elsewhere = walk->goroutine.size ? CUT_TOO_DEEP : STACK_WHOLE;
	walk->chain_place = TAKE(walk->chain_next, 0);
	walk->seeks_chain_record = true;
}

/*
 * A callback may move the goroutine's stack, after which the frame pointer that C has kept leads to
 * freed memory. So it is the last resort, and none while a callback runs.
 */
static enum stack_cut leave_c(struct walk *walk, const struct unwind_rule *rule)
{
	const struct unwind_process *process = walk->process;

	if (walk->exact)
		return step_across_stacks(walk, CUT_SWITCHED);
	if (TAKE(walk->callback.pc, 0))
		return_to_goroutine(walk, walk->callback.sp);
	else if (process->goroutine &&
		 process->goroutine(process->context, get_or_zero(walk, walk->sp),
				    &walk->goroutine))
		return_to_goroutine(walk, walk->goroutine.start);
	else
		return walk->was_called_back ? missing(walk, UINT64_MAX) :
					       step_across_stacks(walk, CUT_CGO);
	return step_in_go(walk, rule);
}

/*
 * On the goroutine's stack, Go makes it seem that systemstack_switch has called back. If the
 * thread is C's own, it is the entry point instead, which would hide that there are callers.
 */
static enum stack_cut enter_c(struct walk *walk, const struct unwind_rule *rule, size_t depth)
{
	struct walk past = *walk;

	walk->was_called_back = true;
	if (step_by_rule(&past, rule) == STEPPED && !past.chain_next &&
	    find_code(&past, past.pc) == CODE_TABLE &&
	    rule_at(&past, past.pc)->go == GO_SWITCHED_OUT)
		walk->callback = (struct callback){ past.pc, get_or_zero(&past, past.sp), depth };
	return step_across_stacks(walk, CUT_OTHER_STACK);
}

/* Moves from the last frame of the stack, whose code has been found, to its caller. */
static enum stack_cut step(struct walk *walk, struct unwound_stack *stack)
{
	struct unwind_frame *frame = &stack->frames[stack->depth - 1];
	bool came_by_frame_pointer = TAKE(walk->came_by_frame_pointer, false);
	const struct unwind_mapping *mapping = &walk->mapping;
	const struct unwind_rule *rule;

	walk->if_astray = CUT_STUB;
	frame->is_generated = walk->code == CODE_GENERATED;
	if (frame->is_generated)
		return step_in_generated_code(walk, stack, came_by_frame_pointer);
	if (walk->code == CODE_PENDING)
		return CUT_TABLE_LATE;
	if (walk->code != CODE_TABLE || mapping->table->header.machine != walk->arch->machine)
		return CUT_NO_TABLE;

	rule = rule_at(walk, unwind_frame__address(frame));
	frame->lacks_rules = rule->kind == RULE_NONE || rule->is_inferred;
	frame->has_rules = !frame->lacks_rules;
	/* A thread that is in sigreturn() has gone past the trampoline's last instruction. */
	if (rule->kind == RULE_NONE && frame->exact &&
	    rule_at(walk, frame->pc - 1)->kind == RULE_SIGNAL)
		return step_out_of_signal(walk);
	switch (rule->kind) {
	case RULE_CALL:
		if (!rule->go) {
			walk->if_astray = CUT_BAD_RULES;
			return step_by_rule(walk, rule);
		}
		if (rule->go == GO_CALLBACK)
			return enter_c(walk, rule, stack->depth);
		return rule->go == GO_CALL_OF_C ? leave_c(walk, rule) : step_in_go(walk, rule);
	case RULE_NONE:
		return step_without_rules(walk, came_by_frame_pointer);
	case RULE_ENTRY:
		return STACK_WHOLE;
	case RULE_SIGNAL:
		/* A handler returns to the very start of the trampoline, which called nothing. */
		frame->exact |= frame->pc < mapping->end;
		return step_out_of_signal(walk);
	case RULE_STACK_SWITCH:
		return step_across_stacks(walk, CUT_SWITCHED);
	default:
		return CUT_BAD_RULES;
	}
}

static bool begin(struct walk *walk)
{
	const struct unwind_sample *sample = walk->sample;
	uint64_t value;

	for (unsigned int i = 0; i < walk->arch->nr_registers; i++)
		if (unwind_sample__register(sample, walk->arch->perf_numbers[i], &value))
			set(walk, i, value);
	if (get(walk, walk->sp, &value))
		walk->copy = (struct stack_copy){ value, sample->stack, sample->stack_size };
	/* Each step waits for a word that the one before has located, and another CPU wrote it. */
	for (size_t at = 0; at < MIN(walk->copy.size, PREFETCHED_BYTES); at += 64)
		__builtin_prefetch(walk->copy.data + at);
	walk->chain_record = get_or_zero(walk, walk->fp);
	walk->chain_place = 1;
	return unwind_sample__register(sample, walk->arch->perf_pc, &walk->pc);
}

static void add_frame(const struct walk *walk, struct unwound_stack *stack)
{
	stack->frames[stack->depth++] =
		(struct unwind_frame){ walk->pc, get_or_zero(walk, walk->sp),
				       get_or_zero(walk, walk->fp), .exact = walk->exact };
}

static enum stack_cut walk_on(struct walk *walk, struct unwound_stack *stack)
{
	for (;;) {
		enum stack_cut result = step(walk, stack);

		if (result != STEPPED)
			return result;
		walk->pc &= walk->arch->address_mask;
		if (find_code(walk, walk->pc - !walk->exact) == CODE_UNMAPPED)
			return walk->if_elsewhere ?: walk->if_astray;
		if (stack->depth == UNWIND_MAX_FRAMES)
			return CUT_TOO_DEEP;
		add_frame(walk, stack);
	}
}

/* For C frames that could not be crossed. */
static bool skip_c_frames(struct walk *walk, struct unwound_stack *stack)
{
	walk->pc = TAKE(walk->callback.pc, 0);
	if (!walk->pc || stack->cut == CUT_TABLE_LATE || walk->callback.depth == UNWIND_MAX_FRAMES)
		return false;
	walk->chain_next = 0;
	return_to_goroutine(walk, walk->callback.sp);
	find_code(walk, walk->pc);
	walk->exact = true;
	stack->depth = walk->callback.depth;
	add_frame(walk, stack);
	return true;
}

void unwind(const struct unwind_sample *sample, const struct unwind_process *process,
	    struct unwound_stack *stack)
{
	struct walk walk = { .arch = sample->arch,
			     .sample = sample,
			     .process = process,
			     .sp = sample->arch->slot_registers[SLOT_SP],
			     .fp = sample->arch->slot_registers[SLOT_FP],
			     .exact = true };

	stack->depth = 0;
	stack->cut = CUT_NO_MAP;
	if (!begin(&walk))
		return;
	add_frame(&walk, stack);
	if (find_code(&walk, walk.pc) == CODE_UNMAPPED)
		return;
	do
		stack->cut = walk_on(&walk, stack);
	while (skip_c_frames(&walk, stack));
}
