// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/memory.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/io.h"

/* It divides a page, so a block is readable if any byte of it is. */
#define BLOCK_SIZE 512
#define NR_BLOCKS 128
#define MAX_READ_AHEAD 4096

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

static struct block *block_at(uint64_t start)
{
	return &blocks[start / BLOCK_SIZE % NR_BLOCKS];
}

static bool holds(const struct block *block, const struct memory *memory, uint64_t start)
{
	return block->generation == generation && block->start == start && block->fd == memory->fd;
}

/* start and size are multiples of a block's size. */
static bool load(struct memory *memory, uint64_t start, size_t size)
{
	uint8_t data[MAX_READ_AHEAD];

	if (io__pread(memory->fd, data, size, (off_t)start))
		return false;
	for (size_t at = 0; at < size; at += BLOCK_SIZE) {
		struct block *block = block_at(start + at);

		block->generation = generation;
		block->start = start + at;
		block->fd = memory->fd;
		memcpy(block->data, data + at, BLOCK_SIZE);
	}
	return true;
}

void memory__read_ahead(struct memory *memory, uint64_t start, uint64_t end)
{
	start -= start % BLOCK_SIZE;
	if (end - start <= MAX_READ_AHEAD && start < INT64_MAX - MAX_READ_AHEAD)
		load(memory, start, roundup(end - start, BLOCK_SIZE));
}

bool memory__read(struct memory *memory, uint64_t address, void *data, size_t size)
{
	if (!address || size > INT32_MAX || address > INT64_MAX - size - BLOCK_SIZE)
		return false;
	if (size > 2 * BLOCK_SIZE)
		return !io__pread(memory->fd, data, size, (off_t)address);
	while (size) {
		size_t skip = address % BLOCK_SIZE, part = MIN(size, BLOCK_SIZE - skip);
		const struct block *block = block_at(address - skip);

		if (!holds(block, memory, address - skip) &&
		    !load(memory, address - skip, BLOCK_SIZE))
			return false;
		data = mempcpy(data, block->data + skip, part);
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
