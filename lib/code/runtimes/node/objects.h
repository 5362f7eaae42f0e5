/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Tells V8's objects apart. A key is made of an object's address and of numbers that a heap never
 * gives twice. So the inspector, which reads the object later, knows whether it is still the same
 * one. A new worker counts afresh, and may get an old one's pages, so a key has the thread too.
 */
#pragma once

#include "code/runtimes/node/layout.h"

#define V8_NO_TYPE 0xffff
#define NODE_TID_SHIFT 2
#define NODE_MAX_TID (1 << 22)

struct node_heap {
	struct node_layout layout;
	__u64 salt, tid;
	__u64 shared_map, script_map, bytecode_map; /* once met, to save reads */
};

walk_inline void node_heap__begin(struct node_heap *heap, const struct sampled_image *image,
				  __u32 tid)
{
	__builtin_memcpy(&heap->layout, image->layout, sizeof(heap->layout));
	heap->salt = image->salt;
	heap->tid = tid;
	heap->shared_map = heap->script_map = heap->bytecode_map = ~0ULL;
}

walk_inline bool v8__is_object(__u64 word)
{
	return (word & 0xffff800000000007) == V8_TAG;
}

walk_inline __s32 v8__integer(__u64 word)
{
	return word >> 32;
}

walk_inline __u64 v8__field(__u64 object, __u64 offset)
{
	return walk__word(object - V8_TAG + offset);
}

walk_inline __u64 v8__element(__u64 array, __u64 index)
{
	return v8__field(array, V8_ARRAY_DATA + index * sizeof(__u64));
}

/* While the collector moves an object, the old copy has the new one's address for a map. */
walk_inline __u16 v8__map_type(__u64 map)
{
	if (!(map & V8_TAG))
		map = walk__word(map);
	return v8__is_object(map) ? v8__field(map, V8_MAP_TYPE) : V8_NO_TYPE;
}

walk_inline __u16 v8__type(__u64 object)
{
	return v8__is_object(object) ? v8__map_type(v8__field(object, 0)) : V8_NO_TYPE;
}

walk_inline bool v8__has_type(__u64 object, __u16 type, __u64 *known_map)
{
	__u64 map = v8__field(object, 0);

	if (map != *known_map && v8__map_type(map) != type)
		return false;
	*known_map = map;
	return true;
}

/* Of a SharedFunctionInfo. 0 for a function that is built in. */
walk_inline __u64 node_heap__script(struct node_heap *heap, __u64 shared)
{
	__u64 script = v8__field(shared, heap->layout.shared_script);

	if (v8__has_type(script, heap->layout.script_type, &heap->script_map))
		return script;
	/* In Node.js 20, a debugger or a count of coverage puts this between them. */
	script = v8__field(script, V8_DEBUG_INFO_SCRIPT);
	return v8__has_type(script, heap->layout.script_type, &heap->script_map) ? script : 0;
}

walk_inline __u64 node_heap__key(const struct node_heap *heap, __u64 identity, enum node_tier tier)
{
	return (walk__mix(identity, tier) | 2) ^ heap->tid << NODE_TID_SHIFT;
}

/* Another worker may have put its own function there by the time of the reading. */
walk_inline __u64 node_heap__mix_function(const struct node_heap *heap, __u64 hash, __u64 shared)
{
	if (heap->layout.shares_pages) {
		__u64 script = v8__field(shared, heap->layout.shared_script);
		__u64 source = v8__field(script, V8_SCRIPT_SOURCE);

		hash = walk__mix(hash, (__u32)v8__field(source, V8_STRING_LENGTH));
	}
	return walk__mix(hash, shared);
}

/* 0 unless it is the SharedFunctionInfo of a function in a script. */
walk_inline __u64 node_heap__function_identity(struct node_heap *heap, __u64 shared)
{
	__u64 script;

	if (!v8__has_type(shared, heap->layout.shared_type, &heap->shared_map) ||
	    !(script = node_heap__script(heap, shared)))
		return 0;
	return walk__mix(node_heap__mix_function(heap, heap->salt, shared),
			 v8__field(script, V8_SCRIPT_ID) |
				 (__u32)v8__field(shared, heap->layout.shared_literal_id));
}

walk_inline __u32 node_heap__code_kind(const struct node_heap *heap, __u64 code)
{
	return v8__field(code, heap->layout.code_flags) & V8_CODE_KIND_MASK;
}

/* Of an optimized Code, with its SharedFunctionInfo. 0 if it has no data. */
walk_inline __u64 node_heap__code_identity(const struct node_heap *heap, __u64 code, __u64 *shared)
{
	__u64 data = v8__field(code, heap->layout.code_data), first = heap->layout.deopt_literals;

	if (v8__integer(v8__field(data, V8_ARRAY_LENGTH)) <= (__s32)first + V8_DEOPT_INLININGS)
		return 0;
	*shared = v8__element(data, first + V8_DEOPT_SHARED);
	if (heap->layout.wraps_shared)
		*shared = v8__field(*shared, V8_WRAPPED);
	return walk__mix(node_heap__mix_function(heap, walk__mix(heap->salt, code), *shared),
			 v8__element(data, first + V8_DEOPT_ID));
}
