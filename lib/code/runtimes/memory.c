// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/memory.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/io.h"

/* It divides a page, so a block is readable if any byte of it is. */
#define BLOCK_SIZE 512
#define NR_BLOCKS 128

static struct block {
	uint64_t generation;
	uint64_t start;
	int fd;
	uint8_t data[BLOCK_SIZE];
} blocks[NR_BLOCKS];
static uint64_t generation = 1;

void memory__refresh(void)
{
	generation++;
}

static const uint8_t *load(struct memory *memory, uint64_t start)
{
	struct block *block = &blocks[start / BLOCK_SIZE % NR_BLOCKS];

	if (block->generation == generation && block->start == start && block->fd == memory->fd)
		return block->data;
	block->generation = 0;
	if (io__pread(memory->fd, block->data, BLOCK_SIZE, (off_t)start))
		return NULL;
	block->generation = generation;
	block->start = start;
	block->fd = memory->fd;
	return block->data;
}

bool memory__read(struct memory *memory, uint64_t address, void *data, size_t size)
{
	if (!address || size > INT32_MAX || address > INT64_MAX - size - BLOCK_SIZE)
		return false;
	if (size > 2 * BLOCK_SIZE)
		return !io__pread(memory->fd, data, size, (off_t)address);
	while (size) {
		size_t skip = address % BLOCK_SIZE, part = MIN(size, BLOCK_SIZE - skip);
		const uint8_t *block = load(memory, address - skip);

		if (!block)
			return false;
		data = mempcpy(data, block + skip, part);
		address += part;
		size -= part;
	}
	return true;
}

uint64_t memory__word(struct memory *memory, uint64_t address)
{
	uint64_t word;

	return memory__read(memory, address, &word, sizeof(word)) ? word : 0;
}

bool memory__string(struct memory *memory, uint64_t address, char *text, size_t size)
{
	for (size_t done = 0, part; done < size; done += part) {
		part = MIN(size - done, BLOCK_SIZE - (address + done) % BLOCK_SIZE);
		if (!memory__read(memory, address + done, text + done, part))
			return false;
		if (memchr(text + done, 0, part))
			return true;
	}
	return false;
}
