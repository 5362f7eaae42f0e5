// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/hotspot/parked.h"

#include "base/cleanup.h"
#include "code/runtimes/hotspot/blobs.h"
#include "code/unwind/arch.h"

#define WORD sizeof(uint64_t)
#define MAX_STUBS_SIZE 4096
#define MAX_VM_CLASSES 256
#define MAX_FIELDS 64
#define MAX_THREADS 65536
/* No table has the size of a ContinuationEntry. The frame record of enterSpecial follows it. */
#define ENTRY_SIZE 64
/* A field's flags that each add a number to its description. */
#define FIELD_OPTIONS 0x15
#define FIELD_INJECTED 2

/* The barrier begins by loading sp from the thread's entry: mov OFFSET(%r15), %rsp. */
static void find_barrier(struct jvm *jvm)
{
	struct code_range stubs = code_blobs__find(jvm, "ontinuation");
	uint8_t code[MAX_STUBS_SIZE];
	size_t size = MIN(stubs.end - stubs.start, sizeof(code));
	const uint8_t *load = memory__read(jvm->memory, stubs.start, code, size) ?
				      memmem(code, size, "\x49\x8b\xa7", 3) :
				      NULL;

	if (!load)
		return;
	jvm->barrier = stubs.start + (load - code);
	jvm->parked.thread_entry = jvm__u32(jvm, jvm->barrier + 3);
}

static bool is_symbol(struct jvm *jvm, uint64_t symbol, const char *text)
{
	char found[RUNTIME_NAME_MAX];

	jvm__read_symbol(jvm, symbol, found);
	return !strcmp(found, text);
}

static uint64_t find_class(struct jvm *jvm, const char *name)
{
	for (size_t i = 0; i < MAX_VM_CLASSES; i++) {
		uint64_t class = jvm__word(jvm, jvm->layout.vm_classes + i * WORD);

		if (class && is_symbol(jvm, jvm__word(jvm, class + jvm->layout.class_name), name))
			return class;
	}
	return 0;
}

/* 0 if there is none. */
static uint32_t find_field(struct jvm *jvm, uint64_t class, const char *name)
{
	const struct hotspot_layout *layout = &jvm->layout;
	uint64_t pool = jvm__word(jvm, class + layout->class_pool) + layout->pool_header_size;
	uint64_t at = jvm__word(jvm, class + layout->class_fields) + layout->bytes_data;
	uint32_t count = jvm__packed(jvm, &at);

	jvm__packed(jvm, &at); /* those that the JVM has added */
	for (uint32_t i = 0; class && i < MIN(count, MAX_FIELDS); i++) {
		uint32_t name_index = jvm__packed(jvm, &at), offset, flags;

		jvm__packed(jvm, &at); /* its type */
		offset = jvm__packed(jvm, &at);
		jvm__packed(jvm, &at); /* its access */
		flags = jvm__packed(jvm, &at);
		if (!(flags & FIELD_INJECTED) &&
		    is_symbol(jvm, jvm__word(jvm, pool + name_index * WORD), name))
			return offset;
		for (int left = __builtin_popcount(flags & FIELD_OPTIONS); left; left--)
			jvm__packed(jvm, &at);
	}
	return 0;
}

static enum reference_form form_of_references(struct jvm *jvm, uint32_t size)
{
	const struct hotspot_layout *layout = &jvm->layout;
	uint64_t zgc = jvm__word(jvm, layout->zgc);

	if (size < WORD)
		return REFERENCE_NARROW;
	return jvm__word(jvm, jvm__word(jvm, zgc + layout->zgc_load_shift)) ? REFERENCE_COLORED :
									      REFERENCE_WIDE;
}

bool parked__learn(struct jvm *jvm)
{
	const struct hotspot_layout *layout = &jvm->layout;
	struct parked_layout *parked = &jvm->parked;
	uint64_t continuation, chunk;

	if (!hotspot_layout__has_virtual_threads(layout))
		return false;
	find_barrier(jvm);
	if (!jvm->barrier)
		return false;
	continuation = find_class(jvm, "jdk/internal/vm/Continuation");
	chunk = find_class(jvm, "jdk/internal/vm/StackChunk");
	*parked = (struct parked_layout){
		layout->thread_stack_base,
		layout->thread_stack_size,
		layout->thread_anchor + layout->anchor_sp,
		parked->thread_entry,
		find_field(jvm, continuation, "tail"),
		find_field(jvm, chunk, "parent"),
		find_field(jvm, chunk, "size"),
		find_field(jvm, chunk, "sp"),
		find_field(jvm, chunk, "bottom"),
		jvm__u32(jvm, chunk + layout->class_instance_size) & -WORD,
		.narrow_shift = jvm__u32(jvm, layout->narrow_shift),
		.narrow_base = jvm__word(jvm, layout->narrow_base),
	};
	/* These two references are neighbours. */
	parked->reference_form = form_of_references(
		jvm, parked->continuation_tail - find_field(jvm, continuation, "child"));
	jvm->copies_parked = parked->continuation_tail && parked->chunk_parent &&
			     parked->chunk_size && parked->chunk_sp && parked->chunk_bottom;
	return jvm->copies_parked;
}

static uint64_t find_thread(struct jvm *jvm, uint64_t sp)
{
	uint64_t list = jvm__word(jvm, jvm->layout.thread_list);
	uint64_t threads = jvm__word(jvm, list + jvm->layout.list_threads);
	uint32_t count = jvm__u32(jvm, list + jvm->layout.list_length);

	/* Carriers are made late. */
	for (uint32_t i = MIN(count, MAX_THREADS); i--;)
		if (parked__is_thread(&jvm->parked, jvm__word(jvm, threads + i * WORD), sp))
			return jvm__word(jvm, threads + i * WORD);
	return 0;
}

struct stack_copy parked__copy(struct jvm *jvm, const struct runtime_step *step, bool anew)
{
	static struct parked_walk walk;

	if (!step->is_blocked || !jvm->copies_parked)
		return (struct stack_copy){ PARKED_START, step->parked, step->parked_size };
	if (anew) {
		walk.layout = jvm->parked;
		parked__begin(&walk, find_thread(jvm, step->frame.sp));
		for (size_t i = 0; i < PARKED_MAX_STEPS && parked__copy_on(&walk); i++)
			;
	}
	return (struct stack_copy){ PARKED_START, (const uint8_t *)walk.words,
				    MIN(walk.nr_words, PARKED_MAX_WORDS) * WORD };
}

bool parked__find_chunk(const struct stack_copy *parked, uint64_t sp, struct parked_chunk *chunk)
{
	uint64_t count;

	for (uint64_t at = PARKED_START + WORD;
	     stack_copy__read(parked, at, &count) && count && count <= UINT32_MAX;
	     at = chunk->end) {
		size_t skipped = at + WORD - PARKED_START;

		*chunk = (struct parked_chunk){ { at + WORD, parked->data + skipped,
						  MIN(count * WORD, parked->size - skipped) },
						at + WORD + count * WORD };
		if (sp < chunk->end)
			return sp >= chunk->copy.start;
	}
	return false;
}

static bool take_record(const struct stack_copy *copy, uint64_t record, struct unwind_frame *caller)
{
	*caller = (struct unwind_frame){ .sp = record + CHUNK_RECORD_WORDS * WORD };
	return stack_copy__read(copy, record, &caller->fp) &&
	       stack_copy__read(copy, record + WORD, &caller->pc);
}

enum parked_next parked__next(const struct stack_copy *parked, const struct runtime_step *step,
			      uint64_t end, struct unwind_frame *caller)
{
	uint64_t entry, count, at = end ?: PARKED_START + WORD;

	/* A barrier above the entry is that of an outer continuation. */
	if (!stack_copy__read(parked, PARKED_START, &entry) || step->frame.sp > entry ||
	    !stack_copy__read(parked, at, &count))
		return NEXT_UNKNOWN;
	if (count)
		return take_record(parked, at + WORD, caller) ? NEXT_PARKED : NEXT_UNKNOWN;
	return take_record(step->stack, entry + ENTRY_SIZE, caller) ? NEXT_CARRIER : NEXT_UNKNOWN;
}
