// SPDX-License-Identifier: GPL-2.0-only
#include "record/recorder/stages/stack_sample.h"

#include "code/unwind/arch.h"
#include "perfdata/cursor.h"

#define BEFORE_READ                                                                     \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | \
	 PERF_SAMPLE_ADDR | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD)

static const uint64_t *here(const struct cursor *cursor)
{
	return (const uint64_t *)cursor->at;
}

static void skip_to_chain(struct cursor *cursor, const struct perf_event_attr *attr,
			  const uint64_t *end)
{
	struct reading reading;

	cursor__array(cursor, 1 + __builtin_popcountll(attr->sample_type & BEFORE_READ), 8);
	if (attr->sample_type & PERF_SAMPLE_READ)
		cursor__take(cursor,
			     reading__parse(&reading, attr->read_format, here(cursor), end) ?
				     (reading.end - here(cursor)) * sizeof(*end) :
				     UINT64_MAX);
}

static void skip_to_registers(struct cursor *cursor, const struct perf_event_attr *attr)
{
	if (attr->sample_type & PERF_SAMPLE_RAW)
		cursor__take(cursor, cursor__u32(cursor));
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK) {
		uint64_t count = cursor__u64(cursor);

		cursor__take(cursor,
			     attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX ? 8 : 0);
		cursor__array(cursor, count, sizeof(struct perf_branch_entry));
	}
}

bool stack_sample__parse(struct stack_sample *sample, const struct perf_event_attr *attr,
			 const struct perf_event_header *record)
{
	struct cursor cursor = { .at = (const uint8_t *)record, .left = record->size };
	struct unwind_sample *saved = &sample->saved;
	const uint64_t *words = here(&cursor);
	const struct sample_head *head = (const void *)record;
	uint64_t room;

	*sample = (struct stack_sample){ record, .end = words + record->size / 8 };
	skip_to_chain(&cursor, attr, sample->end);
	sample->chain = here(&cursor);
	cursor__array(&cursor, cursor__u64(&cursor), 8);
	sample->after_chain = here(&cursor);
	skip_to_registers(&cursor, attr);

	sample->registers = here(&cursor);
	if (cursor__u64(&cursor) != PERF_SAMPLE_REGS_ABI_NONE) {
		saved->register_mask = attr->sample_regs_user;
		saved->registers =
			cursor__array(&cursor, __builtin_popcountll(saved->register_mask), 8);
	}
	sample->stack = here(&cursor);
	room = cursor__u64(&cursor);
	saved->stack = cursor__take(&cursor, room);
	saved->stack_size = room ? cursor__u64(&cursor) : 0;
	saved->stack_is_full = room && saved->stack_size == room;
	sample->after_stack = here(&cursor);
	if (cursor.overrun || cursor.left % 8 || record->size % 8 || room % 8 ||
	    saved->stack_size > room)
		return false;

	sample->ip = head->ip;
	sample->pid = head->pid;
	sample->tid = head->tid;
	for (sample->user_chain = sample->chain + 1;
	     sample->user_chain < sample->after_chain && *sample->user_chain != PERF_CONTEXT_USER;)
		sample->user_chain++;
	if (sample->user_chain < sample->after_chain) {
		saved->chain = sample->user_chain + 1;
		saved->chain_length = sample->after_chain - sample->user_chain - 1;
	}
	return true;
}

void stack_sample__end_copy(struct stack_sample *sample, uint64_t stack_end)
{
	const struct unwind_arch *arch = unwind_arch__native();
	uint64_t sp;

	if (arch &&
	    unwind_sample__register(&sample->saved,
				    arch->perf_numbers[arch->slot_registers[SLOT_SP]], &sp) &&
	    stack_end > sp)
		sample->saved.stack_size = MIN(sample->saved.stack_size, stack_end - sp);
}

/* A word to spare keeps the sign that the kernel did not fill it. */
static size_t trimmed_room(const struct stack_sample *sample)
{
	return MIN(ALIGN8(sample->saved.stack_size + 1), *sample->stack);
}

size_t stack_sample__trimmed_size(const struct stack_sample *sample)
{
	return sample->record->size - (*sample->stack - trimmed_room(sample));
}

static uint64_t *copy_words(uint64_t *out, const uint64_t *from, const uint64_t *end)
{
	return mempcpy(out, from, (end - from) * sizeof(*out));
}

void stack_sample__trim(const struct stack_sample *sample, struct perf_event_header *trimmed)
{
	const uint64_t *bytes = sample->stack + 1;
	uint64_t *out = (uint64_t *)trimmed;

	out = copy_words(out, (const uint64_t *)sample->record, sample->stack);
	*out++ = trimmed_room(sample);
	out = copy_words(out, bytes, bytes + trimmed_room(sample) / 8);
	copy_words(out, bytes + *sample->stack / 8, sample->end);
	if (*sample->stack)
		*out = sample->saved.stack_size;
	trimmed->size = stack_sample__trimmed_size(sample);
}

/* A context marker says that the next address is exact, as the first of each context is. */
uint64_t *unwound_stack__to_chain(const struct unwound_stack *stack, uint64_t *out,
				  const uint64_t *limit)
{
	enum stack_cut cut = stack->cut;

	for (size_t i = 0; i < stack->depth; i++) {
		if (out + 3 > limit) {
			cut = CUT_TOO_DEEP;
			break;
		}
		if (!i || stack->frames[i].exact)
			*out++ = PERF_CONTEXT_USER;
		*out++ = stack->frames[i].pc;
	}
	if (stack->depth && cut != STACK_WHOLE)
		*out++ = stack_cut__mark(cut);
	return out;
}

void stack_sample__rewrite(const struct stack_sample *sample, const struct unwound_stack *stack,
			   uint64_t ip, uint64_t words[RECORD_MAX_WORDS])
{
	const uint64_t *start = (const uint64_t *)sample->record;
	size_t later =
		(sample->registers - sample->after_chain) + (sample->end - sample->after_stack);
	uint64_t *length = words + (sample->chain - start);
	uint64_t *out = copy_words(
		words, start, sample->saved.registers ? sample->user_chain : sample->after_chain);

	((struct sample_head *)words)->ip = ip;
	out = unwound_stack__to_chain(stack, out, words + RECORD_MAX_WORDS - later);
	*length = out - length - 1;
	out = copy_words(out, sample->after_chain, sample->registers);
	out = copy_words(out, sample->after_stack, sample->end);
	((struct perf_event_header *)words)->size = (out - words) * sizeof(*out);
}
