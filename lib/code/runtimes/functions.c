// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/functions.h"

#include <sys/mman.h>

#include "base/cleanup.h"
#include "code/binaries/made_id.h"
#include "code/binaries/module_elf.h"

#define CHUNK_TEXTS_MAX (128 << 10)
#define SPARE_CHUNKS 4
#define FIRST_SLOTS 1024

struct function_slot {
	const struct function_chunk *chunk; /* NULL if it is free */
	uint32_t hash;
	uint32_t at : 22; /* in the chunk's texts */
	uint32_t index : 10;
};

static uint32_t hash_text(uint32_t hash, const char *text)
{
	for (; *text; text++)
		hash = (hash ^ (uint8_t)*text) * 16777619;
	return hash;
}

static bool grow(struct functions *functions)
{
	size_t nr = functions->nr_slots * 2 ?: FIRST_SLOTS;
	struct function_slot *slots = calloc(nr, sizeof(*slots));

	if (!slots)
		return false;
	for (size_t i = 0; i < functions->nr_slots; i++) {
		size_t at = functions->slots[i].hash;

		if (!functions->slots[i].chunk)
			continue;
		while (slots[at % nr].chunk)
			at++;
		slots[at % nr] = functions->slots[i];
	}
	free(TAKE(functions->slots, slots));
	functions->nr_slots = nr;
	return true;
}

/* perf takes maps of one name for one file, so the name holds a part of the build-id. */
static struct function_chunk *add_chunk(struct functions *functions, uint32_t runtime)
{
	uint64_t start = RUNTIME_ADDRESS_START + functions->nr_chunks * CHUNK_SIZE;
	struct function_chunk *chunk;
	char hex[BUILD_ID_TEXT];
	struct build_id id;

	if (functions->nr_chunks == MAX_CHUNKS || made_id__of_functions(&id))
		return NULL;
	chunk = &functions->chunks[functions->nr_chunks++];
	chunk->mapping = (struct mapping){ .start = start,
					   .end = start + CHUNK_SIZE,
					   .prot = PROT_READ | PROT_EXEC,
					   .flags = MAP_PRIVATE,
					   .identity.build_id = id,
					   .path = chunk->path };
	chunk->runtime = runtime;
	snprintf(chunk->path, sizeof(chunk->path), "[%s-%.8s]", runtime_table[runtime]->name,
		 build_id__format(&id, hex));
	return functions->open[runtime] = chunk;
}

static bool add_function(struct functions *functions, struct function_slot *slot, uint32_t runtime,
			 const char *name, const char *file)
{
	struct function_chunk *chunk = functions->open[runtime];
	size_t name_size = strlen(name) + 1, file_size = strlen(file) + 1;

	if (!chunk || chunk->nr == CHUNK_FUNCTIONS || chunk->texts.failed ||
	    chunk->texts.size + name_size + file_size >= CHUNK_TEXTS_MAX)
		chunk = add_chunk(functions, runtime);
	if (!chunk || !buf__reserve(&chunk->texts, name_size + file_size))
		return false;
	slot->chunk = chunk;
	slot->at = chunk->texts.size;
	slot->index = chunk->nr++;
	buf__add(&chunk->texts, name, name_size);
	buf__add(&chunk->texts, file, file_size);
	functions->nr_used++;
	return true;
}

static bool holds(const struct function_slot *slot, uint32_t runtime, const char *name,
		  const char *file)
{
	const char *text = (const char *)slot->chunk->texts.data + slot->at;

	return slot->chunk->runtime == runtime && !strcmp(text, name) &&
	       !strcmp(text + strlen(text) + 1, file);
}

uint64_t functions__address(struct functions *functions, uint32_t runtime, const char *name,
			    const char *file)
{
	uint32_t hash = hash_text(hash_text(2166136261, name), file);
	struct function_slot *slot;

	if (functions->nr_used >= functions->nr_slots / 4 * 3 && !grow(functions))
		return 0;
	for (size_t at = hash;; at++) {
		slot = &functions->slots[at % functions->nr_slots];
		if (!slot->chunk || (slot->hash == hash && holds(slot, runtime, name, file)))
			break;
	}
	slot->hash = hash;
	if (!slot->chunk && !add_function(functions, slot, runtime, name, file))
		return 0;
	return slot->chunk->mapping.start + slot->index * RUNTIME_FUNCTION_SIZE;
}

bool functions__is_full(const struct functions *functions)
{
	return functions->nr_chunks > MAX_CHUNKS - SPARE_CHUNKS;
}

int function_chunk__write(const struct function_chunk *chunk, int fd)
{
	__attribute__((cleanup(module_elf__release))) struct module_elf elf = { 0 };
	const char *name = (const char *)chunk->texts.data, *last_file = NULL;

	for (uint32_t i = 0; i < chunk->nr; i++) {
		const char *file = name + strlen(name) + 1;

		if (*name) {
			if (!last_file || strcmp(file, last_file) != 0)
				module_elf__add_file(&elf, last_file = file);
			module_elf__add_local(&elf, i * RUNTIME_FUNCTION_SIZE,
					      RUNTIME_FUNCTION_SIZE, name);
		}
		name = file + strlen(file) + 1;
	}
	return module_elf__write(&elf, &chunk->mapping.identity.build_id, fd);
}

void functions__clear(struct functions *functions)
{
	for (size_t i = 0; i < functions->nr_chunks; i++)
		buf__release(&functions->chunks[i].texts);
	free(functions->slots);
	memset(functions, 0, sizeof(*functions));
}
