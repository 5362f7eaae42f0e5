// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/hotspot/blobs.h"

#include "base/buf.h"
#include "base/cleanup.h"
#include "code/runtimes/hotspot/reuse.h"

#define FREE_SEGMENT 0xff
#define MAX_SEGMENT_SHIFT 16
/* A hop goes back up to 254 segments, but blocks that were merged leave shorter ones. */
#define MAX_HOPS 16384
#define MAX_BLOB_SIZE (64 << 20)
#define MAX_FRAME_WORDS (1 << 17)
#define NR_SENTINEL_PCS 2
#define MAX_NAME 64
#define MAX_FIRST_BLOBS 256
/* Later states, such as unloaded and zombie, may point at classes that have gone. */
#define LAST_LIVE_STATE 2

static const struct {
	const char *name;
	enum blob_kind kind;
} kinds[] = {
	{ "nmethod", BLOB_NMETHOD },
	{ "native nmethod", BLOB_NMETHOD },
	{ "Interpreter", BLOB_INTERPRETER },
	{ "vtable chunks", BLOB_DISPATCH },
	{ "InlineCacheBuffer", BLOB_DISPATCH },
	{ "MethodHandles adapters", BLOB_DISPATCH },
	{ "I2C/C2I adapters", BLOB_ADAPTERS },
	{ "ExceptionBlob", BLOB_EXCEPTION },
	{ "_rethrow_Java", BLOB_EXCEPTION },
	{ "C2 Runtime rethrow", BLOB_EXCEPTION },
	{ "SafepointBlob", BLOB_SAFEPOINT },
};

void code_blobs__begin(struct jvm *jvm)
{
	const struct hotspot_layout *layout = &jvm->layout;
	uint64_t array = jvm__word(jvm, layout->code_heaps);
	uint64_t heaps = jvm__word(jvm, array + layout->array_data);
	uint32_t nr = jvm__u32(jvm, array + layout->array_length);

	for (size_t i = 0; i < MIN(nr, MAX_CODE_HEAPS); i++) {
		uint64_t heap = jvm__word(jvm, heaps + i * sizeof(heap));

		jvm->heaps[i] = (struct code_heap){
			jvm__word(jvm, heap + layout->heap_memory + layout->space_start),
			jvm__word(jvm, heap + layout->heap_memory + layout->space_end),
			jvm__word(jvm, heap + layout->heap_segment_map + layout->space_start),
			jvm__u32(jvm, heap + layout->heap_segment_shift) % MAX_SEGMENT_SHIFT,
			heap,
		};
	}
}

/* The map has a byte for each segment, which says how far to go back towards its block's first. */
static uint64_t find_start(struct jvm *jvm, uint64_t address)
{
	const struct code_heap *heap = jvm->heaps;
	uint64_t segment;

	while (address < heap->start || address >= heap->end)
		if (++heap == jvm->heaps + MAX_CODE_HEAPS)
			return 0;
	segment = (address - heap->start) >> heap->segment_shift;
	for (size_t i = 0; i < MAX_HOPS; i++) {
		uint8_t hop = jvm__byte(jvm, heap->segment_map + segment);

		if (jvm->failed || hop == FREE_SEGMENT || hop > segment)
			break;
		if (!hop)
			return heap->start + (segment << heap->segment_shift) +
			       jvm->layout.block_size;
		segment -= hop;
	}
	return 0;
}

struct code_range code_blobs__find(struct jvm *jvm, const char *part)
{
	const struct hotspot_layout *layout = &jvm->layout;
	char name[MAX_NAME];

	for (size_t i = 0; i < MAX_CODE_HEAPS && jvm->heaps[i].address; i++) {
		uint64_t segment = UINT64_C(1) << jvm->heaps[i].segment_shift;

		/* A block's header begins with its length in segments. */
		for (uint64_t block = jvm->heaps[i].start, length = 1, nr = 0;
		     length && nr < MAX_FIRST_BLOBS; block += length * segment, nr++) {
			uint64_t start = block + layout->block_size;

			length = jvm__u32(jvm, block);
			if (!jvm__byte(jvm, block + layout->block_used) ||
			    !memory__string(jvm->memory, jvm__word(jvm, start + layout->blob_name),
					    name, MAX_NAME))
				continue;
			if (strstr(name, part))
				return (struct code_range){ start, block + length * segment };
			if (strstr(name, "nmethod"))
				break;
		}
	}
	return (struct code_range){ 0 };
}

static bool is_same(struct jvm *jvm, const struct code_blob *blob)
{
	const struct hotspot_layout *layout = &jvm->layout;
	uint64_t start = blob->range.start;

	return jvm__byte(jvm, start - layout->block_size + layout->block_used) &&
	       jvm__word(jvm, start + layout->blob_name) == blob->name_address &&
	       jvm__u32(jvm, start + layout->blob_size) == blob->range.end - start &&
	       (blob->kind != BLOB_NMETHOD ||
		jvm__u32(jvm, start + layout->nmethod_id) == blob->compile_id);
}

bool code_blob__is_intact(struct jvm *jvm, const struct code_blob *blob)
{
	memory__refresh();
	return is_same(jvm, blob) &&
	       (blob->kind != BLOB_NMETHOD ||
		jvm__byte(jvm, blob->range.start + jvm->layout.nmethod_state) <= LAST_LIVE_STATE);
}

/* These two return where the table of pcs ends. */
static uint64_t read_whole_nmethod(struct jvm *jvm, struct code_blob *blob)
{
	const struct hotspot_layout *layout = &jvm->layout;
	uint64_t start = blob->range.start;

	blob->code = jvm__word(jvm, start + layout->blob_code);
	blob->entry = jvm__word(jvm, start + layout->nmethod_entry);
	blob->deopt_handlers[0] = jvm__word(jvm, start + layout->nmethod_deopt);
	blob->deopt_handlers[1] = jvm__word(jvm, start + layout->nmethod_deopt_mh);
	blob->scopes = jvm__word(jvm, start + layout->nmethod_scopes);
	blob->metadata = start + jvm__u32(jvm, start + layout->nmethod_metadata);
	blob->pcs = start + jvm__u32(jvm, start + layout->nmethod_pcs);
	return start + jvm__u32(jvm, start + layout->nmethod_pcs_end);
}

static uint64_t read_split_nmethod(struct jvm *jvm, struct code_blob *blob)
{
	const struct hotspot_layout *layout = &jvm->layout;
	uint64_t start = blob->range.start;
	uint64_t data = jvm__word(jvm, start + layout->nmethod_immutable_data);

	blob->code = start + jvm__u32(jvm, start + layout->blob_code_offset);
	blob->entry = blob->code + jvm__u16(jvm, start + layout->nmethod_entry_offset);
	blob->deopt_handlers[0] = start + jvm__u32(jvm, start + layout->nmethod_deopt_offset);
	blob->deopt_handlers[1] = start + jvm__u32(jvm, start + layout->nmethod_deopt_mh_offset);
	blob->scopes = data + jvm__u32(jvm, start + layout->nmethod_scopes_offset);
	blob->metadata = jvm__word(jvm, start + layout->blob_mutable_data) +
			 jvm__u32(jvm, start + layout->blob_relocation_size);
	blob->pcs = data + jvm__u32(jvm, start + layout->nmethod_pcs);
	return blob->scopes;
}

static bool read_nmethod(struct jvm *jvm, struct code_blob *blob)
{
	const struct hotspot_layout *layout = &jvm->layout;
	uint64_t start = blob->range.start, pcs_end, oop_maps;

	blob->compile_id = jvm__u32(jvm, start + layout->nmethod_id);
	blob->osr_entry = jvm__word(jvm, start + layout->nmethod_osr_entry);
	blob->original_pc_offset = jvm__u32(jvm, start + layout->nmethod_original_pc);
	pcs_end = hotspot_layout__has_split_nmethods(layout) ? read_split_nmethod(jvm, blob) :
							       read_whole_nmethod(jvm, blob);
	if (pcs_end - blob->pcs > MAX_BLOB_SIZE)
		return false;
	blob->nr_pcs = (pcs_end - blob->pcs) / PC_DESC_SIZE;
	/* Every safepoint has a map of its objects, and no other pc has. */
	oop_maps = jvm__word(jvm, start + layout->blob_oop_maps);
	blob->describes_every_pc =
		blob->nr_pcs > (oop_maps ? jvm__u32(jvm, oop_maps + layout->oop_map_count) : 0) +
				       (uint64_t)NR_SENTINEL_PCS;
	if (!jvm->failed)
		blob->method =
			java_method__read(jvm, jvm__word(jvm, start + layout->nmethod_method));
	return blob->method;
}

static bool read_blob(struct jvm *jvm, uint64_t address, struct code_blob *blob,
		      char name[MAX_NAME])
{
	const struct hotspot_layout *layout = &jvm->layout;
	uint64_t start = find_start(jvm, address);
	uint32_t size = jvm__u32(jvm, start + layout->blob_size);
	uint32_t frame_words = jvm__u32(jvm, start + layout->blob_frame_size);

	*blob = (struct code_blob){
		.range = { start, start + size },
		.name_address = jvm__word(jvm, start + layout->blob_name),
		.frame_size = frame_words < MAX_FRAME_WORDS ? frame_words * sizeof(uint64_t) : 0,
	};
	if (!start || jvm->failed || size > MAX_BLOB_SIZE ||
	    !code_range__has(&blob->range, address) ||
	    !memory__string(jvm->memory, blob->name_address, name, MAX_NAME))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (!strcmp(kinds[i].name, name))
			blob->kind = kinds[i].kind;
	return (blob->kind != BLOB_NMETHOD || read_nmethod(jvm, blob)) &&
	       code_blob__is_intact(jvm, blob);
}

/* The place of the first known blob that ends after an address. */
static size_t place_of(const struct jvm *jvm, uint64_t address)
{
	size_t low = 0, high = jvm->nr_blobs;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (jvm->blobs[middle]->range.end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct function_name *name_stub(struct jvm *jvm, const char *name)
{
	struct function_name *stub =
		jvm__allocate(jvm, sizeof(*stub) + sizeof(STUB_PREFIX) + strlen(name));

	if (stub) {
		*stub = (struct function_name){ (char *)(stub + 1), .file = "" };
		stpcpy(stpcpy((char *)(stub + 1), STUB_PREFIX), name);
	}
	return stub;
}

/* It takes the place of those that it overlaps. */
static struct code_blob *add(struct jvm *jvm, const struct code_blob *read, uint64_t time)
{
	struct code_blob *blob = jvm__allocate(jvm, sizeof(*blob));
	size_t first = place_of(jvm, read->range.start), end = first, nr = jvm->nr_blobs;

	if (!blob || !ARRAY_APPEND(jvm->blobs, jvm->nr_blobs))
		return NULL;
	for (; end < nr && jvm->blobs[end]->range.start < read->range.end; end++) {
		reuse__note_replaced_code(jvm, jvm->blobs[end]->known.until, time);
		jvm->blobs[end]->generation = 0;
	}
	memmove(jvm->blobs + first + 1, jvm->blobs + end, (nr - end) * sizeof(void *));
	jvm->nr_blobs -= end - first;
	*blob = *read;
	return jvm->blobs[first] = blob;
}

struct code_blob *code_blob__at(struct jvm *jvm, uint64_t address, uint64_t time)
{
	size_t place = place_of(jvm, address);
	struct code_blob *blob = place < jvm->nr_blobs ? jvm->blobs[place] : NULL, read;
	uint64_t before = jvm->reuse.code.until, generation = jvm->reuse.generation;
	char name[MAX_NAME];

	if (blob && address < blob->range.start)
		blob = NULL;
	if (blob && (time <= blob->known.until || code_blob__has_stayed(jvm, blob, time)))
		return blob;
	jvm->failed = false;
	if (blob && is_same(jvm, blob)) {
		blob->generation = generation;
		blob->known.until = before;
		return blob;
	}
	/*
	 * Nothing can be checked any more. Code that no unloading could take away counts as still
	 * there, for the few samples since the last look.
	 */
	if (jvm->failed && !reuse__refresh(jvm))
		return blob && (!blob->method || blob->method->permanent) &&
				       reuse__stable_at_exit(jvm, time) ?
			       blob :
			       NULL;
	if (!read_blob(jvm, address, &read, name))
		return NULL;
	read.stub = read.method ? NULL : name_stub(jvm, name);
	read.generation = generation;
	read.known = (struct known_span){ UINT64_MAX, before };
	blob = add(jvm, &read, time);
	if (blob && reuse__refresh(jvm))
		blob->known.since = jvm->reuse.code.since;
	return blob;
}
