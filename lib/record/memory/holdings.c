// SPDX-License-Identifier: GPL-2.0-only
#include "record/memory/holdings.h"

#include <utlist.h>

#define PAGES_IN_A_RUN 512
#define KEY_START offsetof(struct holding, owner)

/* A host's memory comes in long runs, with wide gaps between some. */
struct page_run {
	UT_hash_handle hh;
	uint64_t number;
	struct holding *holdings[PAGES_IN_A_RUN];
};

struct holding **holdings__page(struct holdings *holdings, uint64_t page, bool add)
{
	uint64_t number = page / PAGES_IN_A_RUN;
	struct page_run *run;

	HASH_FIND(hh, holdings->pages, &number, sizeof(number), run);
	if (!run && add && (run = calloc(1, sizeof(*run)))) {
		run->number = number;
		HASH_ADD(hh, holdings->pages, number, sizeof(number), run);
	}
	return run ? &run->holdings[page % PAGES_IN_A_RUN] : NULL;
}

void holdings__forget_pages(struct holdings *holdings)
{
	HASH_FREE_ALL(holdings->pages);
}

static void retire(struct holdings *holdings, struct owner *owner)
{
	if (TAKE(owner->is_latest, false))
		HASH_DEL(holdings->latest, &owner->process);
}

static void remove_owner(struct holdings *holdings, struct owner *owner)
{
	retire(holdings, owner);
	DL_DELETE(holdings->owners, owner);
	maps__clear(&owner->process.maps);
	free(owner);
}

void holdings__remove(struct holdings *holdings, struct holding *holding)
{
	struct owner *owner = holding->owner;

	HASH_DEL(holdings->by_stack, holding);
	DL_DELETE(owner->holdings, holding);
	free(holding);
	if (!owner->holdings)
		remove_owner(holdings, owner);
}

void holdings__release(struct holdings *holdings)
{
	HASH_FREE_ALL(holdings->by_stack);
	while (holdings->owners)
		remove_owner(holdings, holdings->owners);
	holdings__forget_pages(holdings);
	buf__release(&holdings->key);
	buf__release(&holdings->chain);
}

static bool is_same_code(const struct map *a, const struct map *b)
{
	return a->dso == b->dso &&
	       (a->dso->generated || a->start - a->offset == b->start - b->offset);
}

/* Gives 0, -ENOMEM, or 1 if the owner has other code in its place. map may be NULL. */
static int keep_map(struct owner *owner, struct tasks *tasks, const struct map *map)
{
	struct maps *maps = &owner->process.maps;
	const struct map *kept = map ? maps__next(maps, map->start) : NULL;

	if (!map ||
	    (kept && kept->start <= map->start && kept->end >= map->end && is_same_code(kept, map)))
		return 0;
	for (; kept && kept->start < map->end; kept = maps__next(maps, kept->end))
		if (!is_same_code(kept, map))
			return 1;
	return maps__insert_copy(maps, &tasks->dsos, map);
}

/* The same. Another program is another owner too, wherever it lies. */
static int keep_maps(struct owner *owner, struct tasks *tasks, const struct maps *maps,
		     const uint64_t *chain)
{
	const struct map *program = maps__program(maps), *map = program;
	const struct map *known = maps__program(&owner->process.maps);
	int ret = known && program && !is_same_code(known, program) ?
			  1 :
			  keep_map(owner, tasks, program);

	for (const uint64_t *address = chain + 1; !ret && address <= chain + *chain; address++)
		if (*address < PERF_CONTEXT_MAX &&
		    (!map || *address < map->start || *address >= map->end))
			ret = keep_map(owner, tasks, map = maps__find(maps, *address));
	return ret;
}

static struct owner *get_owner(struct holdings *holdings, struct tasks *tasks,
			       const struct process *process, const uint64_t *chain)
{
	struct process *latest;
	struct owner *owner;
	int ret;

	HASH_FIND_INT(holdings->latest, &process->pid, latest);
	owner = (struct owner *)latest;
	ret = owner && !owner->is_victim ? keep_maps(owner, tasks, &process->maps, chain) : 1;
	if (ret > 0) {
		if (owner)
			retire(holdings, owner);
		owner = calloc(1, sizeof(*owner));
		if (!owner)
			return NULL;
		owner->process.pid = process->pid;
		owner->is_latest = true;
		HASH_ADD_INT(holdings->latest, pid, &owner->process);
		DL_APPEND(holdings->owners, owner);
		ret = keep_maps(owner, tasks, &process->maps, chain);
	}
	owner->process.parent = process->parent;
	memcpy(owner->process.comm, process->comm, COMM_SIZE);
	return ret < 0 ? NULL : owner;
}

static bool is_allocator(const struct map *map)
{
	static const char *const names[] = { "/libc.so",      "/libc-2.",    "/ld-musl-",
					     "/libstdc++.so", "/libc++.so",  "/libjemalloc",
					     "/libtcmalloc",  "/libmimalloc" };
	const char *file = map ? strrchr(map->dso->path, '/') : NULL;

	for (size_t i = 0; file && i < ARRAY_SIZE(names); i++)
		if (!strncmp(file, names[i], strlen(names[i])))
			return true;
	return false;
}

/* Leaves out memset(), malloc() and their like, so that their caller is the innermost frame. */
static const uint64_t *trim(struct buf *out, const struct maps *maps, const uint64_t *chain)
{
	const struct map *map = NULL;
	uint64_t first = 2; /* after the length and the context */

	while (first <= *chain && is_allocator(map = maps__find(maps, chain[first])))
		first++;
	if (first == 2 || first > *chain || !map)
		return chain;
	out->size = 0;
	buf__add_u64(out, *chain + 2 - first);
	buf__add_u64(out, chain[1]);
	/* A return address in a file may belong to the next line or function. */
	buf__add_u64(out, chain[first] - (*map->dso->path == '/' && chain[first] > map->start));
	buf__add(out, chain + first + 1, (*chain - first) * sizeof(*chain));
	return out->failed ? chain : (uint64_t *)out->data;
}

static struct holding *find(struct holdings *holdings, const struct holding *head,
			    const uint64_t *chain, uint64_t length)
{
	struct buf *key = &holdings->key;
	struct holding *holding = NULL;

	key->size = 0;
	buf__add(key, head, sizeof(*head));
	buf__add_u64(key, length);
	buf__add(key, chain + 1, length * sizeof(*chain));
	if (!key->failed)
		HASH_FIND(hh, holdings->by_stack, key->data + KEY_START, key->size - KEY_START,
			  holding);
	return holding;
}

struct holding *holdings__get(struct holdings *holdings, struct tasks *tasks,
			      const struct stream_sample *sample)
{
	static const struct process nobody;
	const struct thread *thread = sample->thread;
	const struct process *process = thread ? thread->process : &nobody;
	const uint64_t *chain = trim(&holdings->chain, &process->maps, sample->rest);
	struct holding head = { .cgroup = stream_sample__cgroup(sample) }, *holding;

	head.owner = get_owner(holdings, tasks, process, chain);
	if (!head.owner)
		return NULL;
	if (thread) {
		head.tid = thread->tid;
		memcpy(head.comm, thread->comm, COMM_SIZE);
	}
	holding = find(holdings, &head, chain, *chain);
	/* The first word of a chain is its context. */
	if (!holding && *chain > 2 && HASH_COUNT(holdings->by_stack) >= MAX_WHOLE_HOLDINGS) {
		holdings->has_cut_stacks = true;
		holding = find(holdings, &head, chain, 2);
	}
	if (holding || holdings->key.failed || !(holding = malloc(holdings->key.size)))
		return holding;
	memcpy(holding, holdings->key.data, holdings->key.size);
	holding->number = ++holdings->last_number;
	HASH_ADD_KEYPTR(hh, holdings->by_stack, (char *)holding + KEY_START,
			holdings->key.size - KEY_START, holding);
	DL_APPEND(head.owner->holdings, holding);
	return holding;
}
