// SPDX-License-Identifier: GPL-2.0-only
#include "profile/frames.h"

#include "query/machine.h"
#include "symbols/saved_stack.h"

#define KERNEL_LABEL "[kernel.kallsyms]"
#define CACHE_BITS 16

/* What an address came to in one version of a set of regions. */
struct cached_frame {
	uint64_t version;
	uint64_t address;
	uint32_t frame;
};

struct framer {
	struct profile *profile;
	struct interner texts;
	struct symbols *symbols;
	unsigned int flags;
	const struct replay_record *record;
	struct unwound_stack unwound;
	struct cached_frame cache[1 << CACHE_BITS];
};

struct framer *framer__new(struct profile *profile, struct symbols *symbols, unsigned int flags)
{
	struct framer *framer = calloc(1, sizeof(*framer));

	if (framer) {
		framer->profile = profile;
		framer->flags = flags;
		framer->symbols = symbols;
	}
	return framer;
}

void framer__free(struct framer *framer)
{
	if (framer)
		interner__release(&framer->texts);
	free(framer);
}

static int add_frame(struct framer *framer, const char *function, const char *binary, bool kernel)
{
	const struct location location = { .binary = binary,
					   .function = function,
					   .kind = kernel ? LOCATION_KERNEL : LOCATION_USER };

	return profile__frame(framer->profile, &location);
}

/* perf lists the kernel under the path of its vmlinux, if it found one. */
static bool is_listed_as(const struct image *image, const struct header_build_id *listed)
{
	if (image->kind != BINARY_KERNEL)
		return !strcmp(listed->path, image->path);
	return listed->cpumode == PERF_RECORD_MISC_KERNEL &&
	       (!strcmp(listed->path, KERNEL_LABEL) || strstr(listed->path, "vmlinux"));
}

static int load_image(struct framer *framer, struct image *image)
{
	const struct replay_file *file = framer->record->file;
	const struct header *header = file->header;
	struct binary_query query = { .kind = image->kind,
				      .path = image->path,
				      .build_id = image->build_id,
				      .pid = image->pid,
				      .host = header__text(header, FEATURE_HOSTNAME),
				      .release = header__text(header, FEATURE_OSRELEASE),
				      .reference = image->reference };
	const char *label = image->path;

	for (size_t i = 0; !query.build_id.size && i < header->nr_build_ids; i++)
		if (is_listed_as(image, &header->build_ids[i]))
			query.build_id = header->build_ids[i].id;
	if (image->kind == BINARY_KERNEL)
		label = KERNEL_LABEL;
	else if (image->kind == BINARY_JIT)
		label = "[jit]";
	image->label = interner__text(&framer->texts, label);
	image->binary = symbols__binary(framer->symbols, &query);
	return image->label && image->binary ? 0 : -ENOMEM;
}

static int look_up(struct framer *framer, const struct regions *regions, uint64_t address,
		   bool kernel)
{
	const struct region *region = regions__find(regions, address);
	struct image *image = region ? region->image : NULL;

	if (!image)
		return add_frame(framer, NULL, UNKNOWN_NAME, kernel);
	if (image->function)
		return add_frame(framer, image->function, "[bpf]", true);
	if (!image->binary && load_image(framer, image))
		return -ENOMEM;
	return add_frame(framer,
			 binary__function(image->binary, address, region->start, region->offset),
			 image->label, kernel);
}

static inline int find_frame(struct framer *framer, uint64_t context, uint64_t address)
{
	bool kernel = context == PERF_CONTEXT_KERNEL;
	const struct regions *regions = NULL;
	struct cached_frame *cached;
	uint64_t hash;
	int frame;

	if (kernel)
		regions = framer->record->file->machine->kernel;
	else if (context == PERF_CONTEXT_USER)
		regions = framer->record->thread->leader->regions;
	if (!regions)
		return look_up(framer, NULL, address, kernel);

	hash = (address ^ regions->version << 32) * UINT64_C(0x9e3779b97f4a7c15);
	cached = &framer->cache[hash >> (64 - CACHE_BITS)];
	if (cached->version == regions->version && cached->address == address)
		return cached->frame;
	frame = look_up(framer, regions, address, kernel);
	if (frame >= 0)
		*cached = (struct cached_frame){ regions->version, address, frame };
	return frame;
}

static enum unwind_code find_code(void *context, uint64_t address, struct unwind_mapping *map)
{
	struct framer *framer = context;
	const struct region *region =
		regions__find(framer->record->thread->leader->regions, address);

	if (!region || (!region->image->binary && load_image(framer, region->image)))
		return CODE_UNMAPPED;
	*map = (struct unwind_mapping){ region->start, region->end, region->offset, NULL };
	return binary__unwind_code(region->image->binary, &map->table);
}

/* Adds to depth frames, and gives the new depth. A chain begins by repeating the sample's ip. */
static int add_chain(struct framer *framer, uint64_t context, const unaligned_u64 *addresses,
		     size_t count, uint32_t *frames, int depth)
{
	bool may_repeat = depth == 1;

	for (size_t i = 0; i < count && depth < MAX_STACK_DEPTH; i++) {
		int frame;

		if (addresses[i] >= PERF_CONTEXT_MAX) {
			context = addresses[i];
			continue;
		}
		if (!addresses[i] ||
		    (context != PERF_CONTEXT_KERNEL && context != PERF_CONTEXT_USER))
			continue;
		frame = find_frame(framer, context, addresses[i]);
		if (frame < 0)
			return frame;
		if (!TAKE(may_repeat, false) || (uint32_t)frame != frames[0])
			frames[depth++] = frame;
	}
	return depth;
}

static bool has_user_frames(const struct sample *sample)
{
	for (size_t i = 0; i + 1 < sample->nr_frames; i++)
		if (sample->frames[i] == PERF_CONTEXT_USER)
			return true;
	return false;
}

static bool has_call_stack(const struct replay_record *record)
{
	const struct perf_event_attr *attr =
		&record->file->header->events[record->record->event].attr;

	return attr->sample_type & PERF_SAMPLE_BRANCH_STACK &&
	       attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK;
}

/*
 * With --call-graph lbr the branches are the user calls that have not returned, the last first. Of
 * the chain, only the kernel's part and the first user address are good without frame pointers.
 */
static int add_branch_calls(struct framer *framer, uint64_t context, uint32_t *frames)
{
	const struct sample *sample = framer->record->sample;
	size_t user = 0;
	int depth, frame;

	while (user < sample->nr_frames && sample->frames[user] != PERF_CONTEXT_USER)
		user++;
	depth = add_chain(framer, context, sample->frames, MIN(user + 2, sample->nr_frames), frames,
			  1);
	/* A kernel thread has no user calls, whatever the registers hold. */
	if (depth < 0 || !sample->nr_branches ||
	    (user == sample->nr_frames && context != PERF_CONTEXT_USER))
		return depth;

	/* The function that was called last may have jumped on to another. */
	frame = find_frame(framer, PERF_CONTEXT_USER, sample->branches[1]);
	if (frame >= 0 && (uint32_t)frame != frames[depth - 1] && depth < MAX_STACK_DEPTH)
		frames[depth++] = frame;
	for (size_t i = 0; frame >= 0 && i < sample->nr_branches && depth < MAX_STACK_DEPTH; i++)
		frames[depth++] = frame =
			find_frame(framer, PERF_CONTEXT_USER, sample->branches[3 * i]);
	return frame < 0 ? frame : depth;
}

static int add_saved_stack(struct framer *framer, uint32_t *frames, int depth)
{
	const struct replay_record *record = framer->record;
	const struct header *header = record->file->header;
	struct unwound_stack *stack = &framer->unwound;
	uint64_t addresses[UNWIND_MAX_FRAMES];

	saved_stack__unwind(header__text(header, FEATURE_ARCH),
			    &header->events[record->record->event].attr, record->sample,
			    &(struct unwind_process){ .find = find_code, .context = framer },
			    stack);
	for (size_t i = 0; i < stack->depth; i++)
		addresses[i] = unwind_frame__address(&stack->frames[i]);
	return add_chain(framer, PERF_CONTEXT_USER, addresses, stack->depth, frames, depth);
}

int framer__stack(struct framer *framer, const struct replay_record *record, bool leaf_only,
		  uint32_t frames[MAX_STACK_DEPTH])
{
	const struct sample *sample = record->sample;
	int mode = record->record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	uint64_t context = mode == PERF_RECORD_MISC_USER   ? PERF_CONTEXT_USER :
			   mode == PERF_RECORD_MISC_KERNEL ? PERF_CONTEXT_KERNEL :
							     PERF_CONTEXT_GUEST;
	int leaf, depth;

	framer->record = record;
	leaf = find_frame(framer, context, sample->ip);
	if (leaf < 0)
		return leaf;
	frames[0] = leaf;
	if (leaf_only)
		return 1;
	if (has_call_stack(record))
		return add_branch_calls(framer, context, frames);
	depth = add_chain(framer, context, sample->frames, sample->nr_frames, frames, 1);
	if (depth < 0 || !sample->stack.size || has_user_frames(sample))
		return depth;

	return add_saved_stack(framer, frames, depth);
}
