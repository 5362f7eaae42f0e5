// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/functions.h"

#include <sys/mman.h>

#include "base/cleanup.h"
#include "code/binaries/made_id.h"
#include "code/binaries/module_elf.h"

#define CHUNK_TEXTS_MAX (128 << 10)
#define SPARE_CHUNKS 4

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
	snprintf(chunk->path, sizeof(chunk->path), "[%s-%.8s]", runtime_table[runtime]->name,
		 build_id__format(&id, hex));
	return functions->open[runtime] = chunk;
}

static uint64_t add_function(struct functions *functions, uint32_t runtime, const char *text,
			     size_t size)
{
	struct function_chunk *chunk = functions->open[runtime];

	if (!chunk || chunk->nr == CHUNK_FUNCTIONS || chunk->texts_size + size >= CHUNK_TEXTS_MAX)
		chunk = add_chunk(functions, runtime);
	if (!chunk || !ARRAY_APPEND(chunk->texts, chunk->nr))
		return 0;
	chunk->texts[chunk->nr - 1] = text;
	chunk->texts_size += size;
	return chunk->mapping.start + (chunk->nr - 1) * RUNTIME_FUNCTION_SIZE;
}

uint64_t functions__address(struct functions *functions, uint32_t runtime, const char *name,
			    const char *file)
{
	size_t name_size = strlen(name) + 1, size = name_size + strlen(file) + 1, number;
	char key[2 * RUNTIME_NAME_MAX + 1];
	uint64_t *address;
	const char *text;

	if (size >= sizeof(key))
		return 0;
	memcpy(mempcpy(key, name, name_size), file, size - name_size);
	/* Two runtimes may have functions of one name. */
	key[size] = (char)runtime;
	text = interner__add(&functions->texts, key, size + 1, &number);
	if (text && number == functions->addresses.size / sizeof(*address))
		buf__add_u64(&functions->addresses, 0);
	if (!text || number >= functions->addresses.size / sizeof(*address))
		return 0;
	address = (uint64_t *)functions->addresses.data + number;
	if (!*address)
		*address = add_function(functions, runtime, text, size);
	return *address;
}

bool functions__is_full(const struct functions *functions)
{
	return functions->nr_chunks > MAX_CHUNKS - SPARE_CHUNKS;
}

int function_chunk__write(const struct function_chunk *chunk, int fd)
{
	__attribute__((cleanup(module_elf__release))) struct module_elf elf = { 0 };
	const char *last_file = NULL;

	for (size_t i = 0; i < chunk->nr; i++) {
		const char *name = chunk->texts[i], *file = name + strlen(name) + 1;

		if (!*name)
			continue;
		if (!last_file || strcmp(file, last_file) != 0)
			module_elf__add_file(&elf, last_file = file);
		module_elf__add_local(&elf, i * RUNTIME_FUNCTION_SIZE, RUNTIME_FUNCTION_SIZE, name);
	}
	return module_elf__write(&elf, &chunk->mapping.identity.build_id, fd);
}

void functions__clear(struct functions *functions)
{
	for (size_t i = 0; i < functions->nr_chunks; i++)
		free(functions->chunks[i].texts);
	interner__release(&functions->texts);
	buf__release(&functions->addresses);
	memset(functions, 0, sizeof(*functions));
}
