/* SPDX-License-Identifier: GPL-2.0-only */
/* Where a JVM keeps things, as it says itself in the tables that libjvm exports for debuggers. */
#pragma once

#include "base/error.h"
#include "code/runtimes/loaded.h"

#define HOTSPOT_STRUCTS "gHotSpotVMStructs"
#define HOTSPOT_CURE "Run it on the HotSpot JVM of Java 17, 21 or 25."

/* A static field is an address, any other an offset. What a version lacks is 0. */
struct hotspot_layout {
	uint64_t version;

	uint64_t version_address, nr_threads, call_stub_return;
	uint64_t code_start, code_end, code_heaps;
	uint64_t perf_data, java_heap, java_heap_collections;
	uint64_t narrow_class_base, narrow_class_shift;

	uint64_t array_length, array_data;
	uint64_t heap_memory, heap_segment_map, heap_segment_shift, heap_size;
	uint64_t space_start, space_end;
	uint64_t block_size, block_used;

	uint64_t blob_name, blob_size, blob_frame_size, blob_oop_maps, oop_map_count;
	uint64_t nmethod_method, nmethod_id, nmethod_state, nmethod_osr_entry;
	uint64_t nmethod_original_pc, nmethod_pcs;
	/* Until 22, an nmethod is one piece. */
	uint64_t blob_code, nmethod_entry, nmethod_deopt, nmethod_deopt_mh;
	uint64_t nmethod_scopes, nmethod_metadata, nmethod_pcs_end;
	/* In 25, what describes the code lies outside the code cache. */
	uint64_t blob_code_offset, blob_mutable_data, blob_relocation_size;
	uint64_t nmethod_entry_offset, nmethod_deopt_offset, nmethod_deopt_mh_offset;
	uint64_t nmethod_immutable_data, nmethod_scopes_offset;

	uint64_t method_const;
	uint64_t const_header_size, const_pool, const_flags, const_code_size, const_name;
	uint64_t pool_header_size, pool_class, pool_cache, pool_length, pool_source_file;
	uint64_t class_size, class_name, class_loader_data;
	uint64_t loader_data_loader, loader_data_is_hidden, object_class;
	uint64_t symbol_length, symbol_text;

	/* For virtual threads. */
	uint64_t thread_virtual, thread_stack_base, thread_stack_size, thread_anchor, anchor_sp;
	uint64_t thread_list, list_length, list_threads;
	uint64_t vm_classes, class_pool, class_fields, class_instance_size, bytes_data;
	uint64_t narrow_base, narrow_shift, zgc, zgc_load_shift;
};

static inline bool hotspot_layout__has_split_nmethods(const struct hotspot_layout *layout)
{
	return layout->nmethod_immutable_data;
}

static inline bool hotspot_layout__has_virtual_threads(const struct hotspot_layout *layout)
{
	return layout->thread_virtual;
}

/* Returns 0, -EAGAIN while the JVM is starting, or -ENOTSUP with err set. */
int hotspot_layout__read(struct hotspot_layout *layout, const struct loaded_elf *libjvm,
			 struct error *err);
