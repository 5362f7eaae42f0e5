// SPDX-License-Identifier: GPL-2.0-only
#include "record/stream/maps.h"

#include <limits.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "code/binaries/key.h"
#include "perfdata/checksum.h"
#include "system/host/proc.h"

struct dso *dso__get(struct dso *dso)
{
	dso->references++;
	return dso;
}

void dso__put(struct dso *dso)
{
	if (--dso->references)
		return;
	HASH_DEL(*dso->table, dso);
	free(dso);
}

size_t dso__path_length(const struct dso *dso)
{
	static const char deleted[] = " (deleted)";
	size_t length = strlen(dso->path), kept = length - MIN(length, strlen(deleted));

	/* Only a build-id keeps readers from taking the file that has the path now. */
	return dso->build_id.size && !strcmp(dso->path + kept, deleted) ? kept : length;
}

struct dso *dso__intern(struct dso **table, const struct mapping *mapping)
{
	size_t length = strnlen(mapping->path, PATH_MAX - 1);
	size_t key_size = sizeof(mapping->identity) + length;
	struct {
		struct file_identity identity;
		char path[PATH_MAX];
	} key;
	struct dso *dso;

	key.identity = mapping->identity;
	memcpy(key.path, mapping->path, length);
	HASH_FIND(hh, *table, &key, key_size, dso);
	if (dso)
		return dso__get(dso);

	dso = calloc(1, sizeof(*dso) + length + 1);
	if (!dso)
		return NULL;
	dso->table = table;
	dso->identity = mapping->identity;
	dso->build_id = mapping->identity.build_id;
	memcpy(dso->path, mapping->path, length);
	HASH_ADD_KEYPTR(hh, *table, (char *)dso + offsetof(struct dso, identity), key_size, dso);
	return dso__get(dso);
}

static void hold_map(void *map)
{
	dso__get(((struct map *)map)->dso);
}

static void drop_map(void *map)
{
	dso__put(((struct map *)map)->dso);
}

static const struct extent_type map_type = { sizeof(struct map), hold_map, drop_map };

/* Its end too, since that is where the rest of a map that it has split begins. */
static void note_fresh(struct maps *maps, const struct map *map)
{
	buf__add_u64(&maps->fresh, map->start);
	buf__add_u64(&maps->fresh, map->end);
	if (maps->fresh.failed || maps->fresh.size / sizeof(uint64_t) > maps->nr) {
		buf__release(&maps->fresh);
		maps->all_announced = 0;
	}
}

/* Memory that takes the place of a file's code, or that may have before we looked. */
static bool may_be_moved_text(const struct maps *maps, const struct mapping *mapping)
{
	const struct map *old = maps__next(maps, mapping->start);

	if (!mapping->time)
		return mapping->follows_file && !(mapping->flags & MAP_SHARED);
	if (!old || old->start >= mapping->end)
		return false;
	return strcmp(old->dso->path, mapping->path) != 0 ?
		       old->dso->path[1] != '/' && !old->dso->generated :
		       old->may_be_moved_text;
}

/* It takes the reference to the map's dso. */
static int insert(struct maps *maps, const struct map *map)
{
	int ret = extents__insert(&maps->set, &map_type, map);

	dso__put(map->dso);
	maps->nr = extents__count(&maps->set);
	if (maps->all_announced)
		note_fresh(maps, map);
	maps__uncover(maps);
	return ret;
}

int maps__insert(struct maps *maps, struct dso **dsos, const struct mapping *mapping)
{
	struct map map = { mapping->start,
			   mapping->end,
			   mapping->offset,
			   dso__intern(dsos, mapping),
			   mapping->prot,
			   mapping->flags,
			   .may_be_moved_text = may_be_moved_text(maps, mapping) };

	if (!map.dso)
		return -ENOMEM;
	map.dso->mapped_at = MAX(map.dso->mapped_at, mapping->time);
	return insert(maps, &map);
}

int maps__insert_copy(struct maps *maps, struct dso **dsos, const struct map *map)
{
	struct map copy = *map;

	copy.is_to_come = false;
	copy.dso = dso__intern(
		dsos, &(struct mapping){ .identity = map->dso->identity, .path = map->dso->path });
	return copy.dso ? insert(maps, &copy) : -ENOMEM;
}

struct maps_reading {
	struct maps *maps;
	struct dso **dsos;
};

static int add_read(void *context, const struct mapping *mapping)
{
	const struct maps_reading *reading = context;

	return maps__insert(reading->maps, reading->dsos, mapping);
}

int maps__read(struct maps *maps, struct dso **dsos, pid_t tid, bool with_data)
{
	return proc__mappings("", tid, with_data, add_read, &(struct maps_reading){ maps, dsos });
}

struct map *maps__own(struct maps *maps, const struct map *map)
{
	return extents__own(&maps->set, &map_type, map->start);
}

int map__reidentify(struct map *map, const struct mapping *file, const struct build_id *id)
{
	struct mapping mapping = *file;
	struct dso *dso;

	/* The rest of the identity is still needed to find the file. */
	if (id->size)
		mapping.identity.generation = XXH64(id, sizeof(*id), 0);
	dso = dso__intern(map->dso->table, &mapping);
	if (!dso)
		return -ENOMEM;
	if (id->size)
		dso->build_id = *id;
	dso__put(TAKE(map->dso, dso));
	return 0;
}

/* The kernel puts a program below its libraries. */
const struct map *maps__program(const struct maps *maps)
{
	const struct map *map = maps__next(maps, 0);

	for (int i = 0; map && i < MAPS_BELOW_PROGRAM; i++, map = maps__next(maps, map->end))
		if (map->prot & PROT_EXEC && binary_path__may_be_program(map->dso->path))
			return map;
	return NULL;
}

void maps__copy(struct maps *maps, const struct maps *from)
{
	maps__clear(maps);
	maps->set = extents__share(&from->set);
	maps->nr = from->nr;
}

void maps__clear(struct maps *maps)
{
	extents__clear(&maps->set, &map_type);
	buf__release(&maps->fresh);
	*maps = (struct maps){ 0 };
}
