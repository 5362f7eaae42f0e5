// SPDX-License-Identifier: GPL-2.0-only
/* The input is a binary. Whatever the maker makes of it must pass the check. */
#include <sys/mman.h>

#include "base/io.h"
#include "code/unwind/maker.h"
#include "code/unwind/table.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(unwind_table__free) struct unwind_table *table = NULL;
	autoclose int fd = memfd_create("binary", MFD_CLOEXEC);
	autobuf struct buf block = { 0 };
	struct error err;

	if (io__write(fd, data, size))
		abort();
	if (!unwind_table__make(fd, &block, &err) &&
	    unwind_table__adopt(TAKE_PTR(block.data), block.size, &table))
		abort();
	return 0;
}
