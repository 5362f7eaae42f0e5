// SPDX-License-Identifier: GPL-2.0-only
#include "runtimes/module.h"

#include <elf.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>

#include "base/buf.h"
#include "base/cleanup.h"
#include "host/proc.h"

#define MAX_MODULES 4096
#define MAX_SEGMENTS 64
#define MAX_DYNAMIC 512
#define MAX_CHAIN 1024
#define MAX_NAME 128

/* This program's own header, which the linker names, and which tells the machine. */
extern const ElfW(Ehdr) __ehdr_start;

int modules__read(struct modules *modules, int maps_fd)
{
	autofclose FILE *maps = fdopen(maps_fd, "r");
	autofree char *line = NULL;
	struct mapping mapping;
	size_t room = 0;

	if (!maps) {
		close_fd(&maps_fd);
		return -errno;
	}
	while (modules->nr < MAX_MODULES && getline(&line, &room, maps) > 0) {
		struct module_place *place;

		/* A device may act on being read. */
		if (!proc__parse_mapping(line, &mapping) || mapping.offset ||
		    !mapping.identity.inode || !strncmp(mapping.path, "/dev/", strlen("/dev/")) ||
		    mapping.flags & MAP_SHARED)
			continue;
		place = ARRAY_APPEND(modules->places, modules->nr);
		if (!place)
			return -ENOMEM;
		*place = (struct module_place){ mapping.start, strdup(mapping.path) };
		if (!place->path)
			return -ENOMEM;
	}
	return 0;
}

void modules__release(struct modules *modules)
{
	for (size_t i = 0; i < modules->nr; i++)
		free(modules->places[i].path);
	free(modules->places);
	*modules = (struct modules){ 0 };
}

static void read_dynamic(struct module *module, uint64_t address)
{
	Elf64_Dyn entry;

	for (size_t i = 0; i < MAX_DYNAMIC; i++, address += sizeof(entry)) {
		uint64_t *field;

		if (!memory__read(module->memory, address, &entry, sizeof(entry)) || !entry.d_tag)
			return;
		field = entry.d_tag == DT_SYMTAB   ? &module->symbols :
			entry.d_tag == DT_STRTAB   ? &module->strings :
			entry.d_tag == DT_GNU_HASH ? &module->gnu_hash :
			entry.d_tag == DT_HASH	   ? &module->hash :
						     NULL;
		/* glibc relocates these in place, and musl does not. */
		if (field)
			*field = entry.d_un.d_ptr +
				 (entry.d_un.d_ptr < module->start ? module->bias : 0);
	}
}

bool module__open(struct module *module, struct memory *memory, uint64_t start)
{
	Elf64_Phdr segments[MAX_SEGMENTS];
	uint64_t dynamic = 0;
	Elf64_Ehdr header;

	*module = (struct module){ .memory = memory, .start = start };
	if (!memory__read(memory, start, &header, sizeof(header)) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
	    header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != __ehdr_start.e_machine ||
	    header.e_phnum > MAX_SEGMENTS ||
	    !memory__read(memory, start + header.e_phoff, segments,
			  header.e_phnum * sizeof(*segments)))
		return false;
	for (const Elf64_Phdr *each = segments; each < segments + header.e_phnum; each++) {
		if (each->p_type == PT_DYNAMIC)
			dynamic = each->p_vaddr;
		if (each->p_type != PT_LOAD)
			continue;
		if (!module->end)
			module->bias = start - (each->p_vaddr - each->p_offset);
		module->end = module->bias + each->p_vaddr + each->p_memsz;
	}
	if (dynamic)
		read_dynamic(module, module->bias + dynamic);
	return module->symbols && module->strings && (module->gnu_hash || module->hash);
}

static uint32_t read_u32(const struct module *module, uint64_t table, uint64_t index)
{
	uint32_t value;

	return memory__read(module->memory, table + 4 * index, &value, sizeof(value)) ? value : 0;
}

static bool defines(const struct module *module, uint64_t index, const char *name,
		    Elf64_Sym *symbol)
{
	char found[MAX_NAME];

	return memory__read(module->memory, module->symbols + index * sizeof(*symbol), symbol,
			    sizeof(*symbol)) &&
	       symbol->st_shndx != SHN_UNDEF &&
	       memory__string(module->memory, module->strings + symbol->st_name, found,
			      sizeof(found)) &&
	       !strcmp(found, name);
}

static bool search_gnu_hash(const struct module *module, const char *name, Elf64_Sym *symbol)
{
	uint64_t nr_buckets = read_u32(module, module->gnu_hash, 0);
	uint64_t first = read_u32(module, module->gnu_hash, 1);
	uint64_t buckets =
		module->gnu_hash + 16 + UINT64_C(8) * read_u32(module, module->gnu_hash, 2);
	uint32_t hash = 5381, link = 0;
	uint64_t index;

	for (const char *c = name; *c; c++)
		hash = hash * 33 + (uint8_t)*c;
	index = nr_buckets ? read_u32(module, buckets, hash % nr_buckets) : 0;
	for (size_t i = 0; index && index >= first && !(link & 1) && i < MAX_CHAIN; i++, index++) {
		link = read_u32(module, buckets, nr_buckets + index - first);
		if ((link | 1) == (hash | 1) && defines(module, index, name, symbol))
			return true;
	}
	return false;
}

static bool search_hash(const struct module *module, const char *name, Elf64_Sym *symbol)
{
	uint64_t nr_buckets = read_u32(module, module->hash, 0), index;
	uint32_t hash = 0;

	for (const char *c = name; *c; c++) {
		hash = (hash << 4) + (uint8_t)*c;
		hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
	}
	index = nr_buckets ? read_u32(module, module->hash, 2 + hash % nr_buckets) : 0;
	for (size_t i = 0; index && i < MAX_CHAIN; i++) {
		if (defines(module, index, name, symbol))
			return true;
		index = read_u32(module, module->hash, 2 + nr_buckets + index);
	}
	return false;
}

uint64_t module__symbol(const struct module *module, const char *name, uint64_t *size)
{
	Elf64_Sym symbol;

	if (!(module->gnu_hash ? search_gnu_hash : search_hash)(module, name, &symbol))
		return 0;
	if (size)
		*size = symbol.st_size;
	return module->bias + symbol.st_value;
}

const char *modules__find(const struct modules *modules, struct memory *memory, const char *symbol,
			  struct module *module)
{
	for (size_t i = 0; i < modules->nr; i++)
		if (module__open(module, memory, modules->places[i].start) &&
		    module__symbol(module, symbol, NULL))
			return modules->places[i].path;
	return NULL;
}
