// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/profile/sites.h"

#include "analyze/query/machine.h"
#include "code/runtimes/address.h"
#include "code/symbols/entry_points.h"
#include "code/symbols/locate.h"
#include "code/symbols/saved_stack.h"

#define KERNEL_NAME "[kernel.kallsyms]"
#define FIRST_KNOWN_ROOM (1 << 12)
#define MOST_KNOWN_ROOM (1 << 19)

void sites__release(struct sites *sites)
{
	interner__release(&sites->kept);
	free(sites->known);
	strings__release(&sites->without_lines);
}

static const char *shown_name(struct sites *sites, const struct region *region)
{
	const struct image *image = region->image;
	char runtime[32];

	if (image->kind == BINARY_KERNEL)
		return KERNEL_NAME;
	if (image->kind == BINARY_JIT && (binary_path__is_memfd(image->path) ||
					  binary_kind__of(image->path, false) == BINARY_JIT))
		return "[jit]";
	if (!runtime_address__is(region->start))
		return interner__text(&sites->kept, image->path);
	/* All of a runtime's maps, such as [python-1a2b3c4d], are one binary. */
	snprintf(runtime, sizeof(runtime), "%.*s]", (int)strcspn(image->path, "-]"), image->path);
	return interner__text(&sites->kept, runtime);
}

/* perf lists the kernel under the path of its vmlinux, if it found one. */
static bool is_listed_as(const struct image *image, const struct header_build_id *listed)
{
	if (image->kind != BINARY_KERNEL)
		return !strcmp(listed->path, image->path);
	return listed->cpumode == PERF_RECORD_MISC_KERNEL &&
	       (!strcmp(listed->path, KERNEL_NAME) || strstr(listed->path, "vmlinux"));
}

static int load_image(struct sites *sites, const struct region *region)
{
	struct image *image = region->image;
	const struct replay_file *file = sites->record->file;
	const struct header *header = file->header;
	struct binary_query query = { .kind = image->kind,
				      .path = image->path,
				      .build_id = image->build_id,
				      .pid = image->pid,
				      .host = header__text(header, FEATURE_HOSTNAME),
				      .release = header__text(header, FEATURE_OSRELEASE),
				      .reference = image->reference,
				      .inode = image->inode,
				      .ran_at = file->chosen->has_clock ? sites->record->wall : 0 };

	for (size_t i = 0; !query.build_id.size && i < header->nr_build_ids; i++)
		if (is_listed_as(image, &header->build_ids[i]))
			query.build_id = header->build_ids[i].id;
	image->shown = shown_name(sites, region);
	pthread_mutex_lock(&sites->shared->lock);
	image->binary = symbols__binary(sites->shared->symbols, &query);
	pthread_mutex_unlock(&sites->shared->lock);
	return image->shown && image->binary ? 0 : -ENOMEM;
}

/* The kernel's entries for interrupts and exceptions, on x86-64 and on arm64. */
static bool is_trap(const struct location *location)
{
	return location->kind == LOCATION_KERNEL &&
	       (!strncmp(location->function, "asm_", strlen("asm_")) ||
		!strncmp(location->function, "el1h_64_", strlen("el1h_64_")));
}

/* Room for the texts of a location. */
struct place_texts {
	char address[ADDRESS_TEXT], build_id[BUILD_ID_TEXT];
};

/* The ids of generated code differ from process to process, and tell of no build. */
static void add_addresses(const struct sites *sites, const struct region *region, uint64_t address,
			  struct located *found, struct place_texts *texts)
{
	struct binary *binary = region->image->binary;
	const char *text =
		binary__address(binary, address, region->start, region->offset, texts->address);
	const char *id = text ? binary__build_id(binary, texts->build_id) : NULL;

	for (size_t i = 0; i < found->count; i++) {
		found->locations[i].address = sites->wanted & 1 << DIM_ADDRESS ? text : NULL;
		found->locations[i].build_id = id;
	}
}

static int locate(struct sites *sites, const struct region *region, uint64_t address,
		  struct located *found, struct place_texts *texts, struct site *site)
{
	struct image *image = region->image;
	int ret;

	pthread_mutex_lock(&sites->shared->lock);
	symbols__set_time(sites->shared->symbols, sites->record->record->time);
	symbols__set_unwound(
		sites->shared->symbols,
		attr__was_unwound(
			&sites->record->file->header->events[sites->record->record->event].attr));
	ret = binary__locate(image->binary, address, region->start, region->offset, sites->flags,
			     found);
	if (!ret && sites->wanted & PROFILE_OF_BUILDS)
		add_addresses(sites, region, address, found, texts);
	site->varies = symbols__name_varies(sites->shared->symbols);
	site->entry = binary__is_entry(image->binary, address, region->start, region->offset);
	pthread_mutex_unlock(&sites->shared->lock);
	if (ret)
		return -ENOMEM;
	for (size_t i = 0; i < found->count; i++)
		found->locations[i].binary = image->shown;
	if (found->gap == NAME_NO_BINARY && !(sites->wanted & PROFILE_PLACES))
		found->locations->place = NULL;
	site->trap = is_trap(found->locations);
	if (found->no_lines && strings__add(&sites->without_lines, image->shown) < 0)
		return -ENOMEM;
	return 0;
}

static int make_site(struct sites *sites, const struct region *region, uint64_t address,
		     bool kernel, struct site *site)
{
	uint32_t frames[MAX_SOURCE_FRAMES] = { 0 };
	struct place_texts texts;
	struct located found;

	*site = (struct site){ 0 };
	found.count = 1;
	if (!region) {
		found.locations[0] =
			(struct location){ .binary = UNKNOWN_NAME,
					   .function = UNKNOWN_NAME,
					   .kind = kernel ? LOCATION_KERNEL : LOCATION_USER };
		found.gap = kernel ? NAME_KERNEL_HIDDEN : NAME_NO_MAP;
	} else if (region->image->function) {
		found.locations[0] = (struct location){ .binary = "[bpf]",
							.function = region->image->function,
							.kind = LOCATION_KERNEL };
		found.gap = NAME_KNOWN;
	} else if (locate(sites, region, address, &found, &texts, site)) {
		return -ENOMEM;
	}
	for (size_t i = 0; i < found.count; i++) {
		int frame = profile__frame(sites->profile, &found.locations[i]);

		if (frame < 0)
			return frame;
		site->frame = frames[i] = frame;
	}
	site->gap = found.gap;
	site->nr_inlined = found.count - 1;
	if (site->nr_inlined)
		site->inlined = interner__add(&sites->kept, frames,
					      site->nr_inlined * sizeof(*frames), NULL);
	return site->nr_inlined && !site->inlined ? -ENOMEM : 0;
}

/* Gives its place, which is zero if it is not there. room is a power of two. */
static struct cached_site *find_known(struct cached_site *table, size_t room, uint64_t binary,
				      uint64_t offset)
{
	for (size_t at = (offset ^ binary << 24) * UINT64_C(0x9e3779b97f4a7c15) >> 32;; at++) {
		struct cached_site *known = &table[at & (room - 1)];

		if (!known->version || (known->version == binary && known->address == offset))
			return known;
	}
}

/* At its limit the table starts afresh. */
static int grow_known(struct sites *sites)
{
	size_t room = MIN(MAX(2 * sites->known_room, FIRST_KNOWN_ROOM), MOST_KNOWN_ROOM);
	struct cached_site *table = calloc(room, sizeof(*table));

	if (!table)
		return -ENOMEM;
	if (room == sites->known_room)
		sites->nr_known = 0;
	for (size_t i = 0; sites->nr_known && i < sites->known_room; i++) {
		const struct cached_site *old = &sites->known[i];

		if (old->version)
			*find_known(table, room, old->version, old->address) = *old;
	}
	free(TAKE(sites->known, table));
	sites->known_room = room;
	return 0;
}

static int look_up(struct sites *sites, const struct regions *regions, uint64_t address,
		   bool kernel, struct site *site)
{
	const struct region *region = regions ? extents__find(&regions->set, address) : NULL;
	const struct image *image = region ? region->image : NULL;
	struct cached_site *known;
	uint64_t owner, offset = address;

	if (!image || image->function)
		return make_site(sites, region, address, kernel, site);
	if (!image->binary && load_image(sites, region))
		return -ENOMEM;
	/* The names of modules and of generated code do not follow from a binary and an offset. */
	owner = image->kind == BINARY_USER || image->kind == BINARY_KERNEL ?
			(uintptr_t)image->binary :
			regions->version;
	if (image->kind == BINARY_USER)
		offset += region->offset - region->start;
	if (2 * sites->nr_known >= sites->known_room && grow_known(sites))
		return -ENOMEM;
	known = find_known(sites->known, sites->known_room, owner, offset);
	if (known->version) {
		*site = known->site;
		return 0;
	}
	if (make_site(sites, region, address, kernel, site))
		return -ENOMEM;
	if (site->varies)
		return 0;
	*known = (struct cached_site){ owner, offset, *site };
	sites->nr_known++;
	return 0;
}

static const struct regions *regions_of(const struct sites *sites, uint64_t context)
{
	if (context == PERF_CONTEXT_KERNEL)
		return &sites->record->file->machine->kernel;
	return context == PERF_CONTEXT_USER ? &sites->record->thread->leader->regions : NULL;
}

uint64_t sites__version(const struct sites *sites, uint64_t context)
{
	const struct regions *regions = regions_of(sites, context);

	return regions && regions->version ? regions->version :
					     UINT64_MAX - (context == PERF_CONTEXT_KERNEL);
}

const struct site *sites__find(struct sites *sites, uint64_t context, uint64_t address)
{
	const struct regions *regions = regions_of(sites, context);
	uint64_t version = sites__version(sites, context);
	struct cached_site *cached = cached_site__place(sites->cache, version, address);
	bool kernel = context == PERF_CONTEXT_KERNEL;

	if (cached->version == version && cached->address == address)
		return &cached->site;
	cached->version = 0;
	if (look_up(sites, regions, address, kernel, &cached->site))
		return NULL;
	cached->version = cached->site.varies ? 0 : version;
	cached->address = address;
	return &cached->site;
}

enum unwind_code sites__find_code(void *context, uint64_t address, struct unwind_mapping *map)
{
	struct sites *sites = context;
	const struct region *region =
		extents__find(&sites->record->thread->leader->regions.set, address);
	struct image *image = region ? region->image : NULL;

	if (!image || (!image->binary && load_image(sites, region)))
		return CODE_UNMAPPED;
	if (!image->unwind_code) {
		pthread_mutex_lock(&sites->shared->lock);
		image->unwind_code = 1 + (int)binary__unwind_code(image->binary, &image->table);
		pthread_mutex_unlock(&sites->shared->lock);
	}
	*map = (struct unwind_mapping){ region->start, region->end, region->offset, image->table };
	return image->unwind_code - 1;
}
