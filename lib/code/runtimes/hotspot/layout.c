// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/hotspot/layout.h"

#include <string.h>

#include "base/cleanup.h"

/* No table gives the interpreter's frames or the packing of numbers, so the range is closed. */
#define FIRST_VERSION 17
#define LAST_VERSION 25
#define MAX_ENTRIES 8192
#define MAX_NAME 96
/* Above every offset and size in the table below. */
#define MAX_OFFSET 2048
/* The second thread starts once the interpreter and its stubs have been generated. */
#define THREADS_WHEN_READY 2
#define FIRST_VM_CLASS "_klasses[static_cast<int>(vmClassID::Object_klass_knum)]"

enum need {
	ALWAYS,
	IF_WHOLE,
	IF_SPLIT,
	NEVER,
};

/* Two rows for one member are two versions' names for it. With no field, it is the type's size. */
static const struct wanted {
	const char *type, *field;
	size_t member;
	bool is_static;
	enum need need;
} wanted[] = {
#define ROW(type, field, member, ...)                                             \
	{                                                                         \
		type, field, offsetof(struct hotspot_layout, member), __VA_ARGS__ \
	}
#define STATIC(type, field, member) ROW(type, field, member, true, ALWAYS)
#define FIELD(type, field, member) ROW(type, field, member, false, ALWAYS)
#define WHOLE(type, field, member) ROW(type, field, member, false, IF_WHOLE)
#define SPLIT(type, field, member) ROW(type, field, member, false, IF_SPLIT)
#define SPARE(type, field, member) ROW(type, field, member, false, NEVER)
#define SPARE_STATIC(type, field, member) ROW(type, field, member, true, NEVER)
#define SIZE(type, member) FIELD(type, "", member)
	STATIC("Abstract_VM_Version", "_vm_major_version", version_address),
	STATIC("Threads", "_number_of_threads", nr_threads),
	STATIC("StubRoutines", "_call_stub_return_address", call_stub_return),
	STATIC("CodeCache", "_low_bound", code_start),
	STATIC("CodeCache", "_high_bound", code_end),
	STATIC("CodeCache", "_heaps", code_heaps),
	STATIC("PerfMemory", "_prologue", perf_data),
	STATIC("Universe", "_collectedHeap", java_heap),
	FIELD("CollectedHeap", "_total_collections", java_heap_collections),
	STATIC("CompressedKlassPointers", "_narrow_klass._base", narrow_class_base),
	STATIC("CompressedKlassPointers", "_base", narrow_class_base),
	STATIC("CompressedKlassPointers", "_narrow_klass._shift", narrow_class_shift),
	STATIC("CompressedKlassPointers", "_shift", narrow_class_shift),
	FIELD("GrowableArrayBase", "_len", array_length),
	FIELD("GrowableArray<int>", "_data", array_data),
	FIELD("CodeHeap", "_memory", heap_memory),
	FIELD("CodeHeap", "_segmap", heap_segment_map),
	FIELD("CodeHeap", "_log2_segment_size", heap_segment_shift),
	SIZE("CodeHeap", heap_size),
	FIELD("VirtualSpace", "_low_boundary", space_start),
	FIELD("VirtualSpace", "_high_boundary", space_end),
	SIZE("HeapBlock", block_size),
	FIELD("HeapBlock::Header", "_used", block_used),
	FIELD("CodeBlob", "_name", blob_name),
	FIELD("CodeBlob", "_size", blob_size),
	FIELD("CodeBlob", "_frame_size", blob_frame_size),
	FIELD("CodeBlob", "_oop_maps", blob_oop_maps),
	FIELD("ImmutableOopMapSet", "_count", oop_map_count),
	FIELD("CompiledMethod", "_method", nmethod_method),
	FIELD("nmethod", "_method", nmethod_method),
	FIELD("nmethod", "_compile_id", nmethod_id),
	FIELD("nmethod", "_state", nmethod_state),
	FIELD("nmethod", "_osr_entry_point", nmethod_osr_entry),
	FIELD("nmethod", "_orig_pc_offset", nmethod_original_pc),
	FIELD("nmethod", "_scopes_pcs_offset", nmethod_pcs),
	WHOLE("CodeBlob", "_code_begin", blob_code),
	WHOLE("nmethod", "_verified_entry_point", nmethod_entry),
	WHOLE("CompiledMethod", "_deopt_handler_begin", nmethod_deopt),
	WHOLE("CompiledMethod", "_deopt_mh_handler_begin", nmethod_deopt_mh),
	WHOLE("CompiledMethod", "_scopes_data_begin", nmethod_scopes),
	WHOLE("nmethod", "_metadata_offset", nmethod_metadata),
	WHOLE("nmethod", "_dependencies_offset", nmethod_pcs_end),
	SPLIT("CodeBlob", "_code_offset", blob_code_offset),
	SPLIT("CodeBlob", "_mutable_data", blob_mutable_data),
	SPLIT("CodeBlob", "_relocation_size", blob_relocation_size),
	SPLIT("nmethod", "_verified_entry_offset", nmethod_entry_offset),
	SPLIT("nmethod", "_deopt_handler_offset", nmethod_deopt_offset),
	SPLIT("nmethod", "_deopt_mh_handler_offset", nmethod_deopt_mh_offset),
	SPLIT("nmethod", "_immutable_data", nmethod_immutable_data),
	SPLIT("nmethod", "_scopes_data_offset", nmethod_scopes_offset),
	FIELD("Method", "_constMethod", method_const),
	SIZE("ConstMethod", const_header_size),
	FIELD("ConstMethod", "_constants", const_pool),
	FIELD("ConstMethod", "_flags", const_flags),
	FIELD("ConstMethod", "_flags._flags", const_flags),
	FIELD("ConstMethod", "_code_size", const_code_size),
	FIELD("ConstMethod", "_name_index", const_name),
	SIZE("ConstantPool", pool_header_size),
	FIELD("ConstantPool", "_pool_holder", pool_class),
	FIELD("ConstantPool", "_cache", pool_cache),
	FIELD("ConstantPool", "_length", pool_length),
	FIELD("ConstantPool", "_source_file_name_index", pool_source_file),
	SIZE("Klass", class_size),
	FIELD("Klass", "_name", class_name),
	FIELD("Klass", "_class_loader_data", class_loader_data),
	FIELD("ClassLoaderData", "_class_loader", loader_data_loader),
	FIELD("ClassLoaderData", "_has_class_mirror_holder", loader_data_is_hidden),
	FIELD("oopDesc", "_metadata._compressed_klass", object_class),
	FIELD("Symbol", "_length", symbol_length),
	FIELD("Symbol", "_body", symbol_text),
	SPARE("JavaThread", "_vthread", thread_virtual),
	SPARE("JavaThread", "_stack_base", thread_stack_base),
	SPARE("JavaThread", "_stack_size", thread_stack_size),
	SPARE("JavaThread", "_anchor", thread_anchor),
	SPARE("JavaFrameAnchor", "_last_Java_sp", anchor_sp),
	SPARE_STATIC("ThreadsSMRSupport", "_java_thread_list", thread_list),
	SPARE("ThreadsList", "_length", list_length),
	SPARE("ThreadsList", "_threads", list_threads),
	SPARE_STATIC("vmClasses", FIRST_VM_CLASS, vm_classes),
	SPARE("InstanceKlass", "_constants", class_pool),
	SPARE("InstanceKlass", "_fieldinfo_stream", class_fields),
	SPARE("Klass", "_layout_helper", class_instance_size),
	SPARE("Array<u1>", "_data", bytes_data),
	SPARE_STATIC("CompressedOops", "_narrow_oop._base", narrow_base),
	SPARE_STATIC("CompressedOops", "_base", narrow_base),
	SPARE_STATIC("CompressedOops", "_narrow_oop._shift", narrow_shift),
	SPARE_STATIC("CompressedOops", "_shift", narrow_shift),
	SPARE_STATIC("ZGlobalsForVMStructs", "_instance_p", zgc),
	SPARE("ZGlobalsForVMStructs", "_ZPointerLoadShift", zgc_load_shift),
};

struct search {
	const struct loaded_elf *libjvm;
	struct hotspot_layout *layout;
	bool found[sizeof(struct hotspot_layout) / sizeof(uint64_t)];
};

/* The value of gHotSpotVM<kind><name>, or 0. */
static uint64_t exported(const struct loaded_elf *libjvm, const char *kind, const char *name)
{
	char symbol[MAX_NAME];

	snprintf(symbol, sizeof(symbol), "gHotSpotVM%s%s", kind, name);
	return memory__word(libjvm->memory, loaded_elf__symbol(libjvm, symbol, NULL));
}

static bool read_name(struct memory *memory, uint64_t pointer, char name[MAX_NAME])
{
	return memory__string(memory, memory__word(memory, pointer), name, MAX_NAME);
}

static void note(struct search *search, const char *type, const char *field, uint64_t offset,
		 uint64_t address)
{
	for (const struct wanted *row = wanted; row < wanted + ARRAY_SIZE(wanted); row++) {
		if (strcmp(row->type, type) != 0 || strcmp(row->field, field) != 0 ||
		    (row->is_static ? !address : offset > MAX_OFFSET))
			continue;
		memcpy((char *)search->layout + row->member, row->is_static ? &address : &offset,
		       sizeof(offset));
		search->found[row->member / sizeof(uint64_t)] = true;
	}
}

/* The table of fields gives offsets and addresses, and the table of types sizes. */
static void search_table(struct search *search, bool of_fields)
{
	const struct loaded_elf *libjvm = search->libjvm;
	const char *kind = of_fields ? "Struct" : "Type";
	uint64_t entry = exported(libjvm, kind, "s");
	uint64_t stride = exported(libjvm, kind, "EntryArrayStride");
	uint64_t type_at = exported(libjvm, kind, "EntryTypeNameOffset");
	uint64_t field_at = exported(libjvm, kind, "EntryFieldNameOffset");
	uint64_t value_at =
		exported(libjvm, kind, of_fields ? "EntryOffsetOffset" : "EntrySizeOffset");
	uint64_t address_at = exported(libjvm, kind, "EntryAddressOffset");
	struct memory *memory = libjvm->memory;
	char type[MAX_NAME], field[MAX_NAME] = "";

	for (size_t i = 0; i < MAX_ENTRIES && memory__word(memory, entry + type_at);
	     i++, entry += stride)
		if (read_name(memory, entry + type_at, type) &&
		    (!of_fields || read_name(memory, entry + field_at, field)))
			note(search, type, field, memory__word(memory, entry + value_at),
			     of_fields ? memory__word(memory, entry + address_at) : 0);
}

static const struct wanted *first_missing(const struct search *search)
{
	enum need needless =
		hotspot_layout__has_split_nmethods(search->layout) ? IF_WHOLE : IF_SPLIT;

	for (const struct wanted *row = wanted; row < wanted + ARRAY_SIZE(wanted); row++)
		if (row->need != needless && row->need != NEVER &&
		    !search->found[row->member / sizeof(uint64_t)])
			return row;
	return NULL;
}

int hotspot_layout__read(struct hotspot_layout *layout, const struct loaded_elf *libjvm,
			 struct error *err)
{
	struct search search = { .libjvm = libjvm, .layout = layout };
	const struct wanted *missing;
	uint32_t version, nr_threads;

	*layout = (struct hotspot_layout){ 0 };
	search_table(&search, true);
	search_table(&search, false);
	/* Read last, so that a table that an exit cut short is not taken for a strange one. */
	memory__refresh();
	if (!memory__read(libjvm->memory, layout->nr_threads, &nr_threads, sizeof(nr_threads)) ||
	    !memory__read(libjvm->memory, layout->version_address, &version, sizeof(version)) ||
	    nr_threads < THREADS_WHEN_READY)
		return -EAGAIN;
	/* Java 8 has one code heap, and calls itself HotSpot 25. */
	layout->version = version = layout->code_heaps ? version : 8;
	missing = first_missing(&search);
	if (version < FIRST_VERSION || version > LAST_VERSION)
		error__set(err, ENOTSUP, "Java %u is not a known version", version);
	else if (missing)
		error__set(err, ENOTSUP, "this JVM of Java %u does not describe %s%s%s", version,
			   missing->type, *missing->field ? "::" : "", missing->field);
	else
		return 0;
	return error__cure(err, HOTSPOT_CURE);
}
