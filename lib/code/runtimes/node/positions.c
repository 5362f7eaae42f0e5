// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/node/positions.h"

#include "base/cleanup.h"
#include "code/runtimes/node/versions.h"
#include "code/unwind/instruction.h"

/* These are of V8 13.6's Maglev. Code ends with an exit for each place where it may deoptimize. */
#define DEOPT_EXITS 6 /* from the literals: the offset of the first */
#define EXIT_SIZE 4
#define MAX_EXITS 2048
#define RELOCATIONS_BEHIND 16
#define RELOCATION_SCRIPT_OFFSET 0x47
#define RELOCATION_INLINING 0x4b
#define RELOCATION_ID 0x53

/* Relocations are written backwards, and the exits' come last. */
struct exit_relocations {
	uint32_t id;
	uint8_t id_step, id_mode, reason[3];
	uint32_t inlining;
	uint8_t inlining_step, inlining_mode;
	uint32_t offset;
	uint8_t offset_step, offset_mode;
} __attribute__((packed));

/* After the instructions. Each entry has a return address, and then its exit's number plus one. */
struct safepoints {
	uint32_t nr_slots, nr_entries;
	uint32_t has_exits : 1, registers_size : 3, pc_size : 3, exit_size : 3;
	uint32_t nr_tagged_slots;
};

struct exits {
	uint32_t start, nr;
	uint32_t places[MAX_EXITS];
	struct safepoints safepoints;
};

bool bytes__load(struct bytes *bytes, uint64_t array, size_t data)
{
	uint32_t length = v8__integer(v8__field(array, V8_ARRAY_LENGTH));

	bytes->at = 0;
	bytes->size = v8__is_object(array) ? MIN(length, MAX_ARRAY) : 0;
	if (!walk__read(array - V8_TAG + data, bytes->data, bytes->size))
		bytes->size = 0;
	return bytes->size == length;
}

/* Seven bits to a byte, the lowest first. */
static bool take_number(struct bytes *bytes, uint64_t *value)
{
	*value = 0;
	for (int shift = 0; bytes->at < bytes->size && shift < 64; shift += 7) {
		*value |= (uint64_t)(bytes->data[bytes->at] & 127) << shift;
		if (bytes->data[bytes->at++] < 128)
			return true;
	}
	return false;
}

static void add_range(struct node_reading *reading, int32_t end, uint32_t line)
{
	struct line_range *next = &reading->ranges[reading->nr_ranges];

	if (reading->nr_ranges == MAX_RANGES || (reading->nr_ranges && end <= next[-1].end))
		return;
	if (reading->nr_ranges && line == next[-1].line)
		next[-1].end = end;
	else
		reading->ranges[reading->nr_ranges++] = (struct line_range){ end, line };
}

static uint32_t line_at(const struct line_range *lines, size_t nr, int64_t position)
{
	size_t at = line_ranges__find(lines, nr, position);

	return at < nr ? lines[at].line : 0;
}

static uint32_t line_in(const struct function_name *script, int64_t offset)
{
	return script && offset >= 0 ? line_at(script->lines, script->nr_lines, offset) : 0;
}

/*
 * A source position has a bit for being outside JavaScript, 30 of an offset in a script, and 16 of
 * an inlined call. Both are one too high, so that 0 is none.
 */
uint32_t node_reading__place(struct node_reading *reading, uint64_t position)
{
	uint32_t call = position >> 31 & 0xffff;
	int64_t offset = position & 1 ? -1 : (int64_t)(position >> 1 & 0x3fffffff) - 1;

	if (call > reading->nr_calls)
		return 0;
	return inlined_line(
		call, line_in(node_script__of(&reading->heap, reading->functions[call]), offset));
}

/*
 * Each entry is a step in the code, and a step in the source with its sign in the lowest bit.
 * Returns the line from the last entry on.
 */
static uint32_t read_positions(struct node_reading *reading, uint64_t table)
{
	bool is_whole = bytes__load(&reading->table, table, V8_ARRAY_DATA);
	uint64_t offset = -1, position = 0, step, move;
	uint32_t place = line_in(reading->function.script, reading->function.start);

	reading->nr_ranges = 0;
	while (take_number(&reading->table, &step) && take_number(&reading->table, &move)) {
		offset += step >> reading->heap.layout.position_flags;
		add_range(reading, (int32_t)offset, place);
		position += move >> 1 ^ -(move & 1);
		place = node_reading__place(reading, position);
	}
	return is_whole && reading->table.size ? place : 0;
}

/* Its table has the size of the prologue, and then of the code for each instruction. */
static void map_baseline(struct node_reading *reading, uint64_t code, uint64_t bytecode)
{
	const struct node_layout *layout = &reading->heap.layout;
	size_t nr = TAKE(reading->nr_ranges, 0), size = 1;
	struct bytes *instructions = &reading->bytecode;
	int64_t offset = -1;
	uint64_t end = 0, step;
	bool is_whole = bytes__load(instructions, bytecode, layout->bytecode_start);

	memcpy(reading->by_bytecode, reading->ranges, nr * sizeof(*reading->ranges));
	is_whole &= bytes__load(&reading->table, v8__field(code, layout->code_positions),
				V8_ARRAY_DATA);
	while (size && take_number(&reading->table, &step)) {
		end += step;
		add_range(reading, (int32_t)end, line_at(reading->by_bytecode, nr, offset));
		offset += size;
		size = (size_t)offset < instructions->size ?
			       node_layout__instruction_size(layout, instructions->data + offset,
							     instructions->size - offset) :
			       0;
	}
	/* Unless the two end together, a patch has changed the sizes of instructions. */
	if (!is_whole || (size_t)offset != instructions->size ||
	    reading->table.at != reading->table.size)
		reading->nr_ranges = 0;
}

/*
 * Past the last position lie the slow paths of the whole function, such as its allocations. Each
 * belongs where it jumps back to. The rest there is nowhere but in the outermost function.
 */
static void map_slow_paths(struct node_reading *reading, uint64_t code, uint32_t place)
{
	int32_t size = (int32_t)v8__field(code, reading->heap.layout.code_size);
	int64_t start = reading->nr_ranges ? reading->ranges[reading->nr_ranges - 1].end : size;
	struct bytes *tail = &reading->bytecode;
	struct instruction instruction;
	bool is_first = true;

	tail->size = start >= 0 && start < size ? MIN(size - start, MAX_ARRAY) : 0;
	if (!walk__read(v8__field(code, V8_CODE_START) + start, tail->data, tail->size))
		return;
	for (size_t at = 0;
	     at < tail->size && x86_64__decode(tail->data + at, tail->size - at, &instruction);
	     at += instruction.size) {
		if (instruction.flow < FLOW_JUMP)
			continue;
		if (!TAKE(is_first, false))
			place = instruction.flow == FLOW_JUMP && instruction.has_target ?
					line_at(reading->ranges, reading->nr_ranges,
						start + (int64_t)at + instruction.target - 1) :
					0;
		add_range(reading, start + at + instruction.size, place);
	}
}

static size_t safepoint_size(const struct safepoints *head)
{
	return head->pc_size + head->has_exits * (head->exit_size + head->pc_size) + 1 +
	       head->registers_size;
}

/* Leaves the safepoints' entries in the table. */
static bool read_exits(struct node_reading *reading, uint64_t code, struct exits *exits)
{
	const struct node_layout *layout = &reading->heap.layout;
	uint64_t start = v8__field(code, V8_CODE_START);
	uint64_t metadata = start + (uint32_t)v8__field(code, layout->code_size);
	struct bytes *table = &reading->table;
	struct exit_relocations each;

	exits->start = v8__integer(v8__element(v8__field(code, layout->code_data),
					       layout->deopt_literals + DEOPT_EXITS));
	exits->nr = 0;
	memset(exits->places, 0, sizeof(exits->places));
	bytes__load(table, walk__word(start - RELOCATIONS_BEHIND), V8_ARRAY_DATA);
	for (size_t at = 0; at + sizeof(each) <= table->size; at += sizeof(each)) {
		memcpy(&each, table->data + at, sizeof(each));
		if (each.offset_mode != RELOCATION_SCRIPT_OFFSET ||
		    each.inlining_mode != RELOCATION_INLINING || each.id_mode != RELOCATION_ID)
			break;
		if (be32toh(each.id) >= MAX_EXITS)
			continue;
		exits->nr = MAX(exits->nr, be32toh(each.id) + 1);
		exits->places[be32toh(each.id)] =
			node_reading__place(reading, (uint64_t)(be32toh(each.inlining) + 1) << 31 |
							     (be32toh(each.offset) + 1) << 1);
	}
	if (!exits->nr || !walk__read(metadata, &exits->safepoints, sizeof(exits->safepoints)))
		return false;
	table->size = MIN((size_t)exits->safepoints.nr_entries * safepoint_size(&exits->safepoints),
			  MAX_ARRAY);
	return walk__read(metadata + sizeof(exits->safepoints), table->data, table->size);
}

/* That of a branch or a call, whose returns must be asked for in their order. Else UINT64_MAX. */
static uint64_t find_exit(struct bytes *table, const struct exits *exits, size_t at,
			  const struct instruction *instruction)
{
	const struct safepoints *head = &exits->safepoints;
	size_t end = at + instruction->size, size = safepoint_size(head);

	if (instruction->flow != FLOW_CALL)
		return instruction->flow >= FLOW_BRANCH && instruction->has_target ?
			       (at + instruction->target - exits->start) / EXIT_SIZE :
			       UINT64_MAX;
	for (; head->has_exits && table->at + size <= table->size; table->at += size) {
		uint64_t pc = 0, number = 0;

		memcpy(&pc, table->data + table->at, head->pc_size);
		memcpy(&number, table->data + table->at + head->pc_size, head->exit_size);
		if (pc >= end)
			return pc == end ? number - 1 : UINT64_MAX;
	}
	return UINT64_MAX;
}

/* Goes outwards from a place, to the call that has another in it too. Callers come first. */
static uint32_t shared_place(const struct node_reading *reading, uint32_t place, uint32_t other)
{
	while (place >> 16 != other >> 16) {
		uint32_t *deeper = place > other ? &place : &other;
		uint32_t caller = reading->calls[(*deeper >> 16) - 1].line;

		*deeper = caller >> 16 < *deeper >> 16 ? caller : 0;
	}
	return place;
}

/*
 * Maglev had no table of positions before V8 14, but each check and each call has an exit, which
 * has one. What lies between two of them is sure to be only in the call that has them both.
 */
static void map_by_exits(struct node_reading *reading, uint64_t code)
{
	struct bytes *text = &reading->bytecode;
	struct instruction instruction;
	uint32_t last = 0;
	struct exits exits;

	reading->nr_ranges = 0;
	if (!read_exits(reading, code, &exits))
		return;
	text->size = MIN(exits.start, MAX_ARRAY);
	if (!walk__read(v8__field(code, V8_CODE_START), text->data, text->size))
		return;
	for (size_t at = 0;
	     at < text->size && x86_64__decode(text->data + at, text->size - at, &instruction);
	     at += instruction.size) {
		uint64_t exit = find_exit(&reading->table, &exits, at, &instruction);
		bool goes_back = instruction.has_target && instruction.target < 0;
		size_t end = at + instruction.size;

		if (exit < exits.nr) {
			add_range(reading, at, shared_place(reading, exits.places[exit], last));
			add_range(reading, end, last = exits.places[exit]);
		} else if (instruction.flow == FLOW_JUMP && goes_back) {
			uint32_t there = line_at(reading->ranges, reading->nr_ranges,
						 (int64_t)at + instruction.target - 1);

			add_range(reading, end, last ? shared_place(reading, last, there) : there);
			last = 0;
		} else if (instruction.flow > FLOW_JUMP) {
			add_range(reading, end, shared_place(reading, TAKE(last, 0), 0));
		}
	}
	/* A call returns to its exit once the code is out of date. */
	add_range(reading, exits.start - 1, 0);
	for (size_t i = 0; i < exits.nr; i++)
		add_range(reading, exits.start - 1 + (i + 1) * EXIT_SIZE, exits.places[i]);
}

void node_reading__map_bytecode(struct node_reading *reading, uint64_t bytecode,
				uint64_t baseline_code)
{
	uint64_t table = v8__field(bytecode, reading->heap.layout.bytecode_positions);

	add_range(reading, INT32_MAX, read_positions(reading, table));
	if (baseline_code)
		map_baseline(reading, baseline_code, bytecode);
}

void node_reading__map_optimized(struct node_reading *reading, uint64_t code)
{
	const struct node_layout *layout = &reading->heap.layout;
	uint32_t last = read_positions(reading, v8__field(code, layout->code_positions));

	if (reading->table.size)
		map_slow_paths(reading, code, last);
	else if (layout->maps_by_exits &&
		 node_heap__code_kind(&reading->heap, code) == layout->baseline_kind + 1U)
		map_by_exits(reading, code);
}
