// SPDX-License-Identifier: GPL-2.0-only
#include "code/symbols/source_lines.h"

#include <elfutils/libdwelf.h>

#include "code/symbols/binary.h"
#include "code/symbols/dwarf_lines.h"
#include "code/symbols/go_symbols.h"

struct dwarf_file {
	struct elf_file *file;
	Dwarf *dwarf;
};

struct source_lines {
	struct go_lines *go;
	struct dwarf_lines *dwarf;
	struct dwarf_file own;
	struct dwarf_file shared; /* what dwz moved out of a package's debug files */
};

static void dwarf_file__close(struct dwarf_file *opened)
{
	dwarf_end(TAKE_PTR(opened->dwarf));
	elf_file__close(TAKE_PTR(opened->file));
}

/* Takes over the file, which may be NULL. libdw reads all of its sections at once. */
static bool dwarf_file__open(struct dwarf_file *opened, struct elf_file *file)
{
	opened->file = file;
	opened->dwarf = file ? dwarf_begin_elf(file->elf, DWARF_C_READ, NULL) : NULL;
	if (opened->dwarf) {
		elf_cntl(file->elf, ELF_C_FDDONE);
		close_fd(&file->fd);
	} else {
		dwarf_file__close(opened);
	}
	return opened->dwarf;
}

/* Gives false if there is one, but it was not found. */
static bool add_shared_file(struct source_lines *lines, struct symbols *symbols)
{
	struct build_id id = { 0 };
	const void *bytes;
	const char *name;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(lines->own.dwarf, &name, &bytes);
	Dwarf *local = size > 0 ? dwarf_getalt(lines->own.dwarf) : NULL;

	if (size <= 0)
		return true;
	id.size = MIN(size, BUILD_ID_MAX);
	memcpy(id.bytes, bytes, id.size);
	/* libdw takes whatever has the name, which after an upgrade is another build's. */
	if (local && dwelf_elf_gnu_build_id(dwarf_getelf(local), &bytes) == size &&
	    !memcmp(bytes, id.bytes, id.size))
		return true;
	if (!dwarf_file__open(&lines->shared, symbols__fetch_debug(symbols, &id)))
		return false;
	dwarf_setalt(lines->own.dwarf, lines->shared.dwarf);
	return true;
}

static bool take_dwarf(struct source_lines *lines, struct symbols *symbols, struct elf_file *file)
{
	if (dwarf_file__open(&lines->own, file) && add_shared_file(lines, symbols))
		lines->dwarf = dwarf_lines__new(lines->own.dwarf);
	if (!lines->dwarf) {
		dwarf_file__close(&lines->own);
		dwarf_file__close(&lines->shared);
	}
	return lines->dwarf;
}

struct source_lines *source_lines__read(struct binary *binary)
{
	CLEANUP(source_lines__free) struct source_lines *lines = calloc(1, sizeof(*lines));
	autoelf struct elf_file *file = binary__open(binary);
	struct build_id id = file ? file->build_id : binary->key.build_id;
	struct symbols *symbols = binary->symbols;

	if (!lines)
		return NULL;
	if (file)
		lines->go = go_lines__read(file);
	/* Go's own linker leaves no .eh_frame, and then its table lacks next to no code. */
	if (lines->go && !elf_file__section(file, ".eh_frame"))
		return TAKE_PTR(lines);
	if (elf_file__section(file, ".debug_info") || elf_file__section(file, ".zdebug_info"))
		take_dwarf(lines, symbols, TAKE_PTR(file));
	else if (!take_dwarf(lines, symbols, binary__open_debug(binary, file, ".debug_info")))
		take_dwarf(lines, symbols, symbols__fetch_debug(symbols, &id));
	return lines->go || lines->dwarf ? TAKE_PTR(lines) : NULL;
}

void source_lines__free(struct source_lines *lines)
{
	if (!lines)
		return;
	go_lines__free(lines->go);
	dwarf_lines__free(lines->dwarf);
	dwarf_file__close(&lines->own);
	dwarf_file__close(&lines->shared);
	free(lines);
}

size_t source_lines__find(struct source_lines *lines, uint64_t address,
			  struct source_frame frames[MAX_SOURCE_FRAMES])
{
	size_t count = lines->go ? go_lines__find(lines->go, address, frames) : 0;

	return count || !lines->dwarf ? count : dwarf_lines__find(lines->dwarf, address, frames);
}
