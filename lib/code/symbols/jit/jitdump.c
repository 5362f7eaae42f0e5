// SPDX-License-Identifier: GPL-2.0-only
#include "code/symbols/jit/jitdump.h"

#include <byteswap.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/numbers.h"

#define MAGIC 0x4a695444
/* The times are the processor's own, and not those of samples. */
#define FLAG_ARCH_TIMESTAMP 1
/* A move costs the dump no name, so without this a small one could fill the memory. */
#define MOVED_NAME_MAX 1024

/* Offsets in the header. */
enum {
	HEADER_LENGTH = 8,
	HEADER_FLAGS = 32,
	HEADER_SIZE = 40
};

/* Offsets in a record. */
enum {
	RECORD_LENGTH = 4,
	RECORD_TIME = 8,
	RECORD_SIZE = 16,
	LOAD_ADDRESS = 32,
	LOAD_CODE_SIZE = 40,
	LOAD_INDEX = 48,
	LOAD_NAME = 56,
	MOVE_ADDRESS = 40,
	MOVE_CODE_SIZE = 48,
	MOVE_INDEX = 56,
	MOVE_SIZE = 64
};

enum {
	CODE_LOAD,
	CODE_MOVE
};

struct dump {
	const uint8_t *data;
	size_t size;
	bool swapped, timed;
	struct jit_table *table;
	struct numbers *loads; /* from a function's index to its record's offset */
	uint64_t last_time;
};

static uint32_t u32_at(const struct dump *dump, size_t at)
{
	uint32_t value;

	memcpy(&value, dump->data + at, sizeof(value));
	return dump->swapped ? bswap_32(value) : value;
}

static uint64_t u64_at(const struct dump *dump, size_t at)
{
	uint64_t value;

	memcpy(&value, dump->data + at, sizeof(value));
	return dump->swapped ? bswap_64(value) : value;
}

/* The record at `at` places the function that the one at `load` names. */
static void add(struct dump *dump, size_t at, size_t load, struct symbol symbol)
{
	const char *name = (const char *)dump->data + load + LOAD_NAME;
	size_t room = u32_at(dump, load + RECORD_LENGTH) - LOAD_NAME;
	size_t length = strnlen(name, at == load ? room : MIN(room, MOVED_NAME_MAX));
	uint64_t time = MIN(u64_at(dump, at + RECORD_TIME), JIT_NEVER);

	if (!symbol.size || !length || length == room)
		return;
	jit_table__begin_batch(dump->table, dump->timed ? time : 0, dump->timed ? time : JIT_NEVER,
			       UINT64_MAX);
	symtab__add(&dump->table->functions, symbol, name, length);
	if (dump->timed)
		dump->last_time = MAX(dump->last_time, time);
}

static void take_load(struct dump *dump, size_t at)
{
	uint64_t index = u64_at(dump, at + LOAD_INDEX);
	uint64_t *load = numbers__get(&dump->loads, &index, sizeof(index));

	if (load)
		*load = at;
	dump->table->functions.failed |= !load;
	add(dump, at, at,
	    (struct symbol){ .start = u64_at(dump, at + LOAD_ADDRESS),
			     .size = u64_at(dump, at + LOAD_CODE_SIZE) });
}

static void take_move(struct dump *dump, size_t at)
{
	uint64_t index = u64_at(dump, at + MOVE_INDEX);
	const uint64_t *load = numbers__find(dump->loads, &index, sizeof(index));

	if (load)
		add(dump, at, *load,
		    (struct symbol){ .start = u64_at(dump, at + MOVE_ADDRESS),
				     .size = u64_at(dump, at + MOVE_CODE_SIZE) });
}

uint64_t jitdump__parse(const void *data, size_t size, struct jit_table *table)
{
	struct dump dump = { data, size, .table = table };
	size_t length;

	if (size < HEADER_SIZE)
		return 0;
	dump.swapped = u32_at(&dump, 0) != MAGIC;
	if (u32_at(&dump, 0) != MAGIC)
		return 0;
	dump.timed = !(u64_at(&dump, HEADER_FLAGS) & FLAG_ARCH_TIMESTAMP);
	for (size_t at = MAX(u32_at(&dump, HEADER_LENGTH), HEADER_SIZE); at <= size - RECORD_SIZE;
	     at += length) {
		length = u32_at(&dump, at + RECORD_LENGTH);
		if (length < RECORD_SIZE || length > size - at)
			break;
		if (u32_at(&dump, at) == CODE_LOAD && length > LOAD_NAME)
			take_load(&dump, at);
		else if (u32_at(&dump, at) == CODE_MOVE && length >= MOVE_SIZE)
			take_move(&dump, at);
	}
	numbers__clear(&dump.loads);
	return dump.last_time;
}
