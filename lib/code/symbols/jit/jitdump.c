// SPDX-License-Identifier: GPL-2.0-only
#include "code/symbols/jit/jitdump.h"

#include "base/numbers.h"
#include "perfdata/cursor.h"

#define MAGIC 0x4a695444
/* The times are the processor's own, and not those of samples. */
#define FLAG_ARCH_TIMESTAMP 1
/* A move costs the dump no name, so without this a small one could fill the memory. */
#define MOVED_NAME_MAX 1024
#define HEADER_SIZE 40
#define RECORD_HEAD_SIZE 16

enum {
	CODE_LOAD,
	CODE_MOVE
};

struct dump {
	bool timed;
	struct jit_table *table;
	struct numbers *names; /* from a function's index to the address of its name */
	uint64_t last_time;
};

static void add(struct dump *dump, uint64_t time, struct symbol symbol, const char *name,
		size_t length)
{
	if (!symbol.size || !length)
		return;
	time = MIN(time, JIT_NEVER);
	jit_table__begin_batch(dump->table, dump->timed ? time : 0, dump->timed ? time : JIT_NEVER,
			       UINT64_MAX);
	symtab__add(&dump->table->functions, symbol, name, length);
	if (dump->timed)
		dump->last_time = MAX(dump->last_time, time);
}

static void take_record(struct dump *dump, uint32_t kind, uint64_t time, struct cursor body)
{
	struct symbol symbol = { 0 };
	uint64_t index, *known;
	const char *name;

	/* The pid, the tid and the mapped address; in a move, then the former address. */
	cursor__take(&body, kind == CODE_MOVE ? 24 : 16);
	symbol.start = cursor__u64(&body);
	symbol.size = cursor__u64(&body);
	index = cursor__u64(&body);
	if (kind == CODE_LOAD && body.left) {
		name = cursor__text(&body, body.left);
		known = numbers__get(&dump->names, &index, sizeof(index));
		if (known)
			*known = (uintptr_t)name;
		dump->table->functions.failed |= !known;
		add(dump, time, symbol, name, strlen(name));
	} else if (kind == CODE_MOVE && !body.overrun) {
		known = numbers__find(dump->names, &index, sizeof(index));
		name = known ? (const char *)(uintptr_t)*known : "";
		add(dump, time, symbol, name, strnlen(name, MOVED_NAME_MAX));
	}
}

uint64_t jitdump__parse(const void *data, size_t size, struct jit_table *table)
{
	struct cursor rest = { data, size, .swap = size >= HEADER_SIZE && load_u32(data) != MAGIC };
	struct dump dump = { .table = table };
	uint32_t length;

	if (size < HEADER_SIZE || cursor__u32(&rest) != MAGIC)
		return 0;
	cursor__u32(&rest); /* the version */
	length = cursor__u32(&rest);
	cursor__take(&rest, 20); /* the machine, padding, the pid and a time */
	dump.timed = !(cursor__u64(&rest) & FLAG_ARCH_TIMESTAMP);
	cursor__take(&rest, MAX(length, HEADER_SIZE) - HEADER_SIZE);
	while (rest.left) {
		uint32_t kind = cursor__u32(&rest);
		uint64_t time;

		length = cursor__u32(&rest);
		time = cursor__u64(&rest);
		/* A length that is too short wraps, and so ends the dump as a torn record does. */
		take_record(&dump, kind, time,
			    cursor__part(&rest, (uint64_t)length - RECORD_HEAD_SIZE));
	}
	numbers__clear(&dump.names);
	return dump.last_time;
}
