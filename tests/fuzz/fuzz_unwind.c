// SPDX-License-Identifier: GPL-2.0-only
/*
 * The input is registers, the kernel's chain, a stack copy and a table. Addresses below 4 KiB are
 * the table's code, and the next 4 KiB are generated, so that small numbers lead somewhere.
 */
#include <elf.h>

#include "code/unwind/table.h"
#include "code/unwind/unwind.h"

#define PAGE 4096

struct fuzz_input {
	uint64_t registers[33], chain[8], stack[96];
	uint8_t chain_length, stack_words;
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static enum unwind_code find_code(void *table, uint64_t address, struct unwind_mapping *mapping)
{
	*mapping = (struct unwind_mapping){ address & -PAGE, (address & -PAGE) + PAGE, 0, table };
	return address < PAGE ? CODE_TABLE : address < 2 * PAGE ? CODE_GENERATED : CODE_UNMAPPED;
}

/* On the heap, where the sanitizer sees a read past either end. */
static void *copy_of(const void *data, size_t size)
{
	return memcpy(malloc(size + !size), data, size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(unwind_table__free) struct unwind_table *table = NULL;
	autofree void *words = NULL, *chain = NULL;
	static struct unwound_stack stack;
	struct unwind_sample sample;
	struct fuzz_input input;

	if (size < sizeof(input))
		return 0;
	memcpy(&input, data, sizeof(input));
	size -= sizeof(input);
	if (unwind_table__adopt(copy_of(data + sizeof(input), size), size, &table))
		return 0;
	sample = (struct unwind_sample){
		.arch = unwind_arch__named(table->header.machine == EM_AARCH64 ? "arm64" : "amd64"),
		.registers = input.registers,
		.stack_size = 8 * MIN(input.stack_words, ARRAY_SIZE(input.stack)),
		.chain_length = MIN(input.chain_length, ARRAY_SIZE(input.chain)),
	};
	sample.register_mask = unwind_arch__perf_registers(sample.arch);
	sample.stack = words = copy_of(input.stack, sample.stack_size);
	sample.chain = chain = copy_of(input.chain, 8 * sample.chain_length);
	unwind(&sample, &(struct unwind_process){ .find = find_code, .context = table }, &stack);

	if (!stack.depth || stack.depth > UNWIND_MAX_FRAMES || stack.cut >= NR_STACK_CUTS)
		abort();
	for (size_t i = 1; i < stack.depth; i++)
		if (stack.frames[i].pc > 2 * PAGE)
			abort();
	return 0;
}
