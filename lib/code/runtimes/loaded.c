// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/loaded.h"

#include <libelf.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>

#include "base/buf.h"
#include "base/cleanup.h"
#include "system/host/proc.h"

#define MAX_FILES 4096
#define MAX_SEGMENTS 64
#define MAX_DYNAMIC 512
#define MAX_CHAIN 1024
#define MAX_NAME 128

/* This program's own header, which the linker names, and which tells the machine. */
extern const ElfW(Ehdr) __ehdr_start;

int loaded_files__read(struct loaded_files *files, int maps_fd)
{
	autofclose FILE *maps = fdopen(maps_fd, "r");
	autofree char *line = NULL;
	struct mapping mapping;
	size_t room = 0;

	if (!maps) {
		close_fd(&maps_fd);
		return -errno;
	}
	while (files->nr < MAX_FILES && getline(&line, &room, maps) > 0) {
		struct loaded_file *place;

		/* A device may act on being read. */
		if (!proc__parse_mapping(line, &mapping) || mapping.offset ||
		    !mapping.identity.inode || !strncmp(mapping.path, "/dev/", strlen("/dev/")) ||
		    mapping.flags & MAP_SHARED)
			continue;
		place = ARRAY_APPEND(files->places, files->nr);
		if (!place)
			return -ENOMEM;
		*place = (struct loaded_file){ mapping.start, strdup(mapping.path) };
		if (!place->path)
			return -ENOMEM;
	}
	return 0;
}

void loaded_files__release(struct loaded_files *files)
{
	for (size_t i = 0; i < files->nr; i++)
		free(files->places[i].path);
	free(files->places);
	*files = (struct loaded_files){ 0 };
}

static void read_dynamic(struct loaded_elf *elf, uint64_t address)
{
	Elf64_Dyn entry;

	for (size_t i = 0; i < MAX_DYNAMIC; i++, address += sizeof(entry)) {
		uint64_t *field;

		if (!memory__read(elf->memory, address, &entry, sizeof(entry)) || !entry.d_tag)
			return;
		field = entry.d_tag == DT_SYMTAB   ? &elf->symbols :
			entry.d_tag == DT_STRTAB   ? &elf->strings :
			entry.d_tag == DT_GNU_HASH ? &elf->gnu_hash :
			entry.d_tag == DT_HASH	   ? &elf->hash :
						     NULL;
		/* glibc relocates these in place, and musl does not. */
		if (field)
			*field = entry.d_un.d_ptr + (entry.d_un.d_ptr < elf->start ? elf->bias : 0);
	}
}

bool loaded_elf__open(struct loaded_elf *elf, struct memory *memory, uint64_t start)
{
	Elf64_Phdr segments[MAX_SEGMENTS];
	uint64_t dynamic = 0;
	Elf64_Ehdr header;

	*elf = (struct loaded_elf){ .memory = memory, .start = start };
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
		if (!elf->end)
			elf->bias = start - (each->p_vaddr - each->p_offset);
		elf->end = elf->bias + each->p_vaddr + each->p_memsz;
	}
	if (dynamic)
		read_dynamic(elf, elf->bias + dynamic);
	return elf->symbols && elf->strings && (elf->gnu_hash || elf->hash);
}

static uint32_t read_u32(const struct loaded_elf *elf, uint64_t table, uint64_t index)
{
	uint32_t value;

	return memory__read(elf->memory, table + 4 * index, &value, sizeof(value)) ? value : 0;
}

static bool defines(const struct loaded_elf *elf, uint64_t index, const char *name,
		    Elf64_Sym *symbol)
{
	char found[MAX_NAME];

	return memory__read(elf->memory, elf->symbols + index * sizeof(*symbol), symbol,
			    sizeof(*symbol)) &&
	       symbol->st_shndx != SHN_UNDEF &&
	       memory__string(elf->memory, elf->strings + symbol->st_name, found, sizeof(found)) &&
	       !strcmp(found, name);
}

static bool search_gnu_hash(const struct loaded_elf *elf, const char *name, Elf64_Sym *symbol)
{
	uint64_t nr_buckets = read_u32(elf, elf->gnu_hash, 0);
	uint64_t first = read_u32(elf, elf->gnu_hash, 1);
	uint64_t buckets = elf->gnu_hash + 16 + UINT64_C(8) * read_u32(elf, elf->gnu_hash, 2);
	uint32_t hash = elf_gnu_hash(name), link = 0;
	uint64_t index;

	index = nr_buckets ? read_u32(elf, buckets, hash % nr_buckets) : 0;
	for (size_t i = 0; index && index >= first && !(link & 1) && i < MAX_CHAIN; i++, index++) {
		link = read_u32(elf, buckets, nr_buckets + index - first);
		if ((link | 1) == (hash | 1) && defines(elf, index, name, symbol))
			return true;
	}
	return false;
}

static bool search_hash(const struct loaded_elf *elf, const char *name, Elf64_Sym *symbol)
{
	uint64_t nr_buckets = read_u32(elf, elf->hash, 0), index;

	index = nr_buckets ? read_u32(elf, elf->hash, 2 + elf_hash(name) % nr_buckets) : 0;
	for (size_t i = 0; index && i < MAX_CHAIN; i++) {
		if (defines(elf, index, name, symbol))
			return true;
		index = read_u32(elf, elf->hash, 2 + nr_buckets + index);
	}
	return false;
}

uint64_t loaded_elf__symbol(const struct loaded_elf *elf, const char *name, uint64_t *size)
{
	Elf64_Sym symbol;

	if (!(elf->gnu_hash ? search_gnu_hash : search_hash)(elf, name, &symbol))
		return 0;
	if (size)
		*size = symbol.st_size;
	return elf->bias + symbol.st_value;
}

const char *loaded_files__find(const struct loaded_files *files, struct memory *memory,
			       const char *symbol, struct loaded_elf *elf)
{
	for (size_t i = 0; i < files->nr; i++)
		if (loaded_elf__open(elf, memory, files->places[i].start) &&
		    loaded_elf__symbol(elf, symbol, NULL))
			return files->places[i].path;
	return NULL;
}
