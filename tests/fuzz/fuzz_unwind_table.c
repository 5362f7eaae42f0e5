// SPDX-License-Identifier: GPL-2.0-only
/* The input is a binary. Whatever the maker makes of it must pass the check. */
#include <sys/mman.h>

#include "base/io.h"
#include "code/unwind/maker.h"
#include "code/unwind/sources.h"
#include "code/unwind/table.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_function(void *elf, uint64_t start, uint64_t size)
{
	if (!elf_file__code_offset(elf, start, size, &(uint32_t){ 0 }))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(unwind_table__free) struct unwind_table *table = NULL;
	autoclose int fd = memfd_create("binary", MFD_CLOEXEC);
	autobuf struct buf block = { 0 };
	autoelf struct elf_file *elf = NULL;
	struct error err;

	if (io__write(fd, data, size))
		abort();
	if (!unwind_table__make(fd, &block, &err) &&
	    unwind_table__adopt(TAKE_PTR(block.data), block.size, &table))
		abort();
	if (!elf_file__open_fd(fd, &elf))
		eh_frame__list(elf, check_function, elf);
	return 0;
}
