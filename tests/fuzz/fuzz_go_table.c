// SPDX-License-Identifier: GPL-2.0-only
/* The input is a binary. Each function that its Go table names is looked up at three places. */
#include <string.h>
#include <sys/mman.h>

#include "base/io.h"
#include "code/symbols/go_symbols.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static volatile size_t text_bytes;

static void look_up(const struct go_lines *lines, uint64_t address)
{
	struct source_frame frames[MAX_SOURCE_FRAMES];
	size_t count = go_lines__find(lines, address, frames);

	for (size_t i = 0; i < count; i++)
		text_bytes += strlen(frames[i].function) + strlen(frames[i].file ?: "");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(go_lines__free) struct go_lines *lines = NULL;
	autoclose int fd = memfd_create("binary", MFD_CLOEXEC);
	autoelf struct elf_file *elf = NULL;
	struct symtab table = { 0 };

	if (io__write(fd, data, size))
		abort();
	if (elf_file__open_fd(fd, &elf))
		return 0;
	lines = go_lines__read(elf);
	if (go_symbols__add(&table, elf) && !lines)
		abort();
	for (size_t i = 0; i < table.nr_symbols; i++)
		for (uint64_t part = 0; part < 3; part++)
			look_up(lines, table.symbols[i].start + table.symbols[i].size * part / 2);
	symtab__release(&table);
	return 0;
}
