// SPDX-License-Identifier: GPL-2.0-only
/* Reads a frame's function, and the line and the inlined calls at each position in its code. */
#include "code/runtimes/node/code.h"

#include "base/cleanup.h"
#include "code/runtimes/node/positions.h"
#include "code/runtimes/notes.h"

/* An entry of an optimized Code's table of inlined calls. */
struct inlining {
	uint64_t position; /* of the call */
	int32_t literal;   /* the function called, or -1 for the Code's own */
	int32_t padding;
};

static void read_bytecode(struct node_reading *reading, enum node_tier tier)
{
	const struct node_layout *layout = &reading->heap.layout;
	uint64_t data = v8__field(reading->functions[0], V8_SHARED_DATA), code = 0;

	if (v8__type(data) == layout->code_type) {
		code = data;
		data = v8__field(code, layout->code_data);
	}
	if (v8__type(data) == layout->interpreter_data_type)
		data = v8__field(data, V8_WRAPPED);
	if (v8__type(data) == layout->bytecode_type && (tier != NODE_BASELINE || code))
		node_reading__map_bytecode(reading, data, tier == NODE_BASELINE ? code : 0);
}

static void add_note(struct node_reading *reading, uint64_t key, enum node_tier tier,
		     size_t nr_calls)
{
	const struct function_name *script;

	/* With no range at all, a position would be taken for a line. */
	if (!reading->nr_ranges)
		reading->ranges[reading->nr_ranges++] = (struct line_range){ 0 };
	script = node_script__of(&reading->heap, reading->functions[0]);
	if (script)
		notes__add(key, &(struct function_name){
					reading->function.name, script->file,
					.lines = reading->ranges, .nr_lines = reading->nr_ranges,
					.kind = tier == NODE_INTERPRETED ? RUNTIME_INTERPRETED :
									   RUNTIME_COMPILED,
					.calls = reading->calls, .nr_calls = nr_calls });
}

/* Returns its key, or 0 if it cannot be read. */
static uint64_t read_function(struct node_reading *reading, uint64_t shared, enum node_tier tier)
{
	uint64_t identity = node_heap__function_identity(&reading->heap, shared);
	uint64_t key = node_heap__key(&reading->heap, identity, tier);

	if (!identity || notes__has(key))
		return identity ? key : 0;
	if (!node_function__read(&reading->function, &reading->heap, shared))
		return 0;
	reading->functions[0] = shared;
	reading->nr_ranges = 0;
	if (tier != NODE_ANYWHERE)
		read_bytecode(reading, tier);
	memory__refresh();
	if (node_heap__function_identity(&reading->heap, shared) != identity)
		return 0;
	add_note(reading, key, tier, 0);
	return key;
}

static bool read_calls(struct node_reading *reading, uint64_t data, uint64_t shared)
{
	size_t first = reading->heap.layout.deopt_literals, nr;
	uint64_t literals = v8__element(data, first);
	struct inlining inlinings[MAX_CALLS];

	if (!bytes__load(&reading->table, v8__element(data, first + V8_DEOPT_INLININGS),
			 V8_ARRAY_DATA))
		return false;
	nr = MIN(reading->table.size / sizeof(*inlinings), MAX_CALLS);
	memcpy(inlinings, reading->table.data, nr * sizeof(*inlinings));
	for (size_t i = 0; i < nr; i++) {
		reading->functions[i + 1] =
			inlinings[i].literal < 0 ?
				shared :
				v8__element(literals, inlinings[i].literal) & ~(uint64_t)V8_WEAK;
		reading->calls[i].key =
			read_function(reading, reading->functions[i + 1], NODE_ANYWHERE);
	}
	reading->functions[0] = shared;
	reading->nr_calls = nr;
	for (size_t i = 0; i < nr; i++)
		reading->calls[i].line = node_reading__place(reading, inlinings[i].position);
	return true;
}

/* Finds the thread that has made a key. False if that is not the object's key in any thread. */
static bool take_thread(struct node_heap *heap, uint64_t key, uint64_t identity,
			enum node_tier tier)
{
	heap->tid = 0;
	heap->tid = (key ^ node_heap__key(heap, identity, tier)) >> NODE_TID_SHIFT;
	return heap->tid < NODE_MAX_TID;
}

static void read_optimized(struct node_reading *reading, const struct sampled_frame *frame)
{
	struct node_heap *heap = &reading->heap;
	uint64_t code = frame->object;
	__u64 shared = 0, identity = node_heap__code_identity(heap, code, &shared);

	if (!take_thread(heap, frame->key, identity, NODE_OPTIMIZED) ||
	    v8__type(code) != heap->layout.code_type ||
	    !node_heap__function_identity(heap, shared) ||
	    !read_calls(reading, v8__field(code, heap->layout.code_data), shared) ||
	    !node_function__read(&reading->function, heap, shared))
		return;
	node_reading__map_optimized(reading, code);
	memory__refresh();
	if (node_heap__code_identity(heap, code, &shared) == identity)
		add_note(reading, frame->key, NODE_OPTIMIZED, reading->nr_calls);
}

void node_code__read_frame(void *image, const struct sampled_frame *frame)
{
	static struct node_reading reading;
	uint64_t identity;

	node_heap__begin(&reading.heap, image, 0);
	reading.nr_calls = 0;
	identity = node_heap__function_identity(&reading.heap, frame->object);
	if (frame->key == NODE_REGEXP_KEY)
		notes__add(frame->key, &(struct function_name){ "<regexp>", "", .nr_lines = 1,
								.lines = &(struct line_range){ 0 },
								.kind = RUNTIME_COMPILED });
	else if (!identity)
		read_optimized(&reading, frame);
	for (enum node_tier tier = 0; identity && tier < NODE_OPTIMIZED; tier++)
		if (take_thread(&reading.heap, frame->key, identity, tier))
			read_function(&reading, frame->object, tier);
}
