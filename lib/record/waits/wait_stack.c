// SPDX-License-Identifier: GPL-2.0-only
#include "record/waits/wait_stack.h"

#include "base/cleanup.h"

int kept_place__set(struct kept_place *kept, const struct wait_place *place)
{
	size_t count = place->nr_registers + place->nr_kernel;

	if (count > kept->room) {
		uint64_t *words = reallocarray(kept->words, count, sizeof(*words));

		if (!words)
			return -ENOMEM;
		kept->words = words;
		kept->room = count;
	}
	kept->place = *place;
	if (place->nr_registers)
		kept->place.registers = memcpy(kept->words, place->registers,
					       place->nr_registers * sizeof(uint64_t));
	if (place->nr_kernel)
		kept->place.kernel = memcpy(kept->words + place->nr_registers, place->kernel,
					    place->nr_kernel * sizeof(uint64_t));
	return 0;
}

struct wait_stack *wait_stack__new(pid_t tid, bool runnable, const struct wait_place *place,
				   enum stack_cut cut)
{
	autofree struct wait_stack *stack = malloc(sizeof(*stack));

	if (!stack)
		return NULL;
	*stack = (struct wait_stack){ .tid = tid,
				      .state = runnable ? OFF_CPU_RUNNABLE : OFF_CPU_BLOCKED,
				      .cut = cut };
	return kept_place__set(&stack->at, place) ? NULL : TAKE_PTR(stack);
}

static void drop_copy(struct wait_stack *stack)
{
	if (!stack->copy)
		return;
	HASH_DEL(*stack->table, stack);
	/* It is another process's memory, and must not turn up in a core file of ours. */
	explicit_bzero(stack->copy, stack->copy_size);
	free(TAKE_PTR(stack->copy));
	stack->copy_size = 0;
}

void wait_stack__free(struct wait_stack *stack)
{
	if (!stack)
		return;
	drop_copy(stack);
	free(stack->at.words);
	free(stack->chain);
	free(stack);
}

void wait_stack__set_copy(struct wait_stack *stack, uint8_t *copy, size_t size,
			  struct wait_stack **table, uint64_t id)
{
	stack->copy = copy;
	stack->copy_size = size;
	stack->table = table;
	stack->id = id;
	HASH_ADD(hh, *table, id, sizeof(id), stack);
}

int wait_stack__set_chain(struct wait_stack *stack, const uint64_t *chain, size_t length)
{
	stack->chain = calloc(length + 1, sizeof(*chain));
	if (!stack->chain)
		return -ENOMEM;
	memcpy(stack->chain, chain, length * sizeof(*chain));
	stack->chain_length = length;
	drop_copy(stack);
	return 0;
}
