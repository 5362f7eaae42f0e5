// SPDX-License-Identifier: GPL-2.0-only
/* What perfrecd-elf does with a binary. A file that has been given a build-id must have that one.
 */
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "code/binaries/elf_identity.h"
#include "code/binaries/made_id.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct elf_file *reopen(int fd, struct elf_file **file)
{
	elf_file__close(TAKE_PTR(*file));
	if (elf_file__open_fd(fd, file))
		abort();
	return *file;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	autoclose int fd = memfd_create("binary", MFD_CLOEXEC);
	autoclose int symbols = memfd_create("symbols", MFD_CLOEXEC);
	autoelf struct elf_file *file = NULL;
	struct build_id made;
	uint64_t limit;

	if (io__write(fd, data, size) || made_id__of_content(fd, &made))
		abort();
	if (elf_file__open_fd(fd, &file))
		return 0;
	elf_identity__shape(file);
	limit = MIN(elf_identity__debug(file).symbols_size, 1 << 20);
	elf_identity__write_symbols(file, symbols, limit);
	if ((uint64_t)lseek(symbols, 0, SEEK_END) > limit || file->build_id.size > BUILD_ID_MAX)
		abort();
	if (!elf_identity__stamp(reopen(fd, &file), &made) &&
	    !build_id__equal(&reopen(fd, &file)->build_id, &made))
		abort();
	return 0;
}
