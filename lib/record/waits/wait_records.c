// SPDX-License-Identifier: GPL-2.0-only
#include "record/waits/wait_records.h"

#include "code/unwind/arch.h"
#include "code/unwind/unwind.h"
#include "perfdata/cursor.h"
#include "record/stream/stream.h"

/* By perf's numbers. The frame pointer has the lowest on each architecture, and pc the highest. */
struct register_numbers {
	unsigned int fp, sp, pc;
};

static struct register_numbers register_numbers(void)
{
	const struct unwind_arch *arch = unwind_arch__native();

	return (struct register_numbers){ arch->perf_numbers[arch->slot_registers[SLOT_FP]],
					  arch->perf_numbers[arch->slot_registers[SLOT_SP]],
					  arch->perf_pc };
}

static uint64_t register_value(const struct wait_place *place, uint64_t mask, unsigned int number)
{
	return place->registers[__builtin_popcountll(mask & ((UINT64_C(1) << number) - 1))];
}

bool switch_sample__parse(struct wait_place *place, const struct perf_event_attr *attr,
			  const struct perf_event_header *record)
{
	struct cursor cursor = { .at = (const uint8_t *)record, .left = record->size };
	struct register_numbers numbers = register_numbers();
	uint64_t mask = attr->sample_regs_user;

	*place = (struct wait_place){ 0 };
	cursor__take(&cursor, sizeof(struct sample_head));
	if (attr->sample_type & PERF_SAMPLE_CPU)
		place->cpu = (uint32_t)cursor__u64(&cursor);
	place->nr_kernel = cursor__u64(&cursor);
	place->kernel = cursor__array(&cursor, place->nr_kernel, 8);
	place->abi = cursor__u64(&cursor);
	if (place->abi != PERF_SAMPLE_REGS_ABI_NONE) {
		place->nr_registers = __builtin_popcountll(mask);
		place->registers = cursor__array(&cursor, place->nr_registers, 8);
	}
	if (attr->sample_type & PERF_SAMPLE_CGROUP)
		place->cgroup = cursor__u64(&cursor);
	if (cursor.overrun)
		return false;

	if (place->nr_kernel && *place->kernel == PERF_CONTEXT_KERNEL) {
		place->kernel++;
		place->nr_kernel--;
	}
	place->nr_kernel = MIN(place->nr_kernel, WAIT_MAX_KERNEL_FRAMES);
	if (place->registers) {
		place->fp = register_value(place, mask, numbers.fp);
		place->sp = register_value(place, mask, numbers.sp);
		place->pc = register_value(place, mask, numbers.pc);
	}
	return true;
}

uint64_t wait_place__few_registers(const struct wait_place *place, uint64_t values[3])
{
	struct register_numbers numbers = register_numbers();

	if (place->fp)
		*values++ = place->fp;
	*values++ = place->sp;
	*values = place->pc;
	return (uint64_t) !!place->fp << numbers.fp | UINT64_C(1) << numbers.sp |
	       UINT64_C(1) << numbers.pc;
}

static void add_chain(struct buf *out, const struct wait_stack *stack)
{
	const struct wait_place *place = &stack->at.place;
	uint64_t leaf[] = { PERF_CONTEXT_USER, place->pc, stack_cut__mark(stack->cut) };
	size_t nr_user = stack->chain ? stack->chain_length :
			 !place->pc   ? 0 :
					ARRAY_SIZE(leaf) - !!stack->copy;

	buf__add_u64(out, !!place->nr_kernel + place->nr_kernel + nr_user);
	if (place->nr_kernel) {
		buf__add_u64(out, PERF_CONTEXT_KERNEL);
		buf__add(out, place->kernel, place->nr_kernel * sizeof(uint64_t));
	}
	buf__add(out, stack->chain ?: leaf, nr_user * sizeof(uint64_t));
}

static void add_registers(struct buf *out, uint64_t mask, const struct wait_place *place)
{
	struct register_numbers numbers = register_numbers();

	buf__add_u64(out, place->abi);
	if (place->nr_registers) {
		buf__add(out, place->registers, place->nr_registers * sizeof(uint64_t));
		return;
	}
	for (unsigned int i = 0; i < 64; i++)
		if (mask >> i & 1)
			buf__add_u64(out, i == numbers.pc ? place->pc :
					  i == numbers.sp ? place->sp :
					  i == numbers.fp ? place->fp :
							    0);
}

/* Room to spare says that the copy ends where the stack does. */
static void add_copy(struct buf *out, const struct wait_stack *stack, size_t largest)
{
	size_t room = MIN(ALIGN8(stack->copy_size + 1), largest);

	buf__add_u64(out, room);
	buf__add(out, stack->copy, stack->copy_size);
	buf__add_zeros(out, room - stack->copy_size);
	buf__add_u64(out, stack->copy_size);
}

void wait_sample__add(struct buf *out, const struct perf_event_attr *attr, pid_t pid,
		      const struct wait_stack *stack, uint64_t time, uint64_t period)
{
	const struct wait_place *place = &stack->at.place;
	uint16_t mode = place->nr_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
	struct sample_head head = { .header = { PERF_RECORD_SAMPLE, mode, 0 },
				    .id = stack->id,
				    .ip = place->nr_kernel ? place->kernel[0] : place->pc,
				    .pid = pid,
				    .tid = stack->tid,
				    .time = time };
	size_t start = out->size;

	buf__add(out, &head, sizeof(head));
	if (attr->sample_type & PERF_SAMPLE_CPU)
		buf__add_u64(out, place->cpu);
	buf__add_u64(out, period);
	add_chain(out, stack);
	buf__add_u32(out, sizeof(uint32_t));
	buf__add_u32(out, stack->state);
	if (stack->copy) {
		add_registers(out, attr->sample_regs_user, place);
		add_copy(out, stack, attr->sample_stack_user);
	} else {
		buf__add_u64(out, PERF_SAMPLE_REGS_ABI_NONE);
		buf__add_u64(out, 0);
	}
	if (attr->sample_type & PERF_SAMPLE_CGROUP)
		buf__add_u64(out, place->cgroup);
	if (!out->failed)
		((struct perf_event_header *)(out->data + start))->size = out->size - start;
}

uint64_t wait_sample__period(const struct perf_event_attr *attr,
			     const struct perf_event_header *record)
{
	const uint64_t *after_head = (const uint64_t *)((const struct sample_head *)record + 1);

	return after_head[!!(attr->sample_type & PERF_SAMPLE_CPU)];
}
