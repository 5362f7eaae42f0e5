// SPDX-License-Identifier: GPL-2.0-only
/* What perfrecd-elf does with a binary. A file that has been given a build-id must have that one.
 */
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "code/binaries/elf_identity.h"
#include "code/binaries/made_id.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	autoclose int fd = memfd_create("binary", MFD_CLOEXEC);
	autoclose int symbols = memfd_create("symbols", MFD_CLOEXEC);
	struct build_id found = { 0 }, made;
	uint64_t limit;

	if (io__write(fd, data, size) || made_id__of_content(fd, &made))
		abort();
	elf_identity__build_id(fd, &found);
	elf_identity__shape(fd);
	limit = MIN(elf_identity__debug(fd).symbols_size, 1 << 20);
	elf_identity__write_symbols(fd, symbols, limit);
	if ((uint64_t)lseek(symbols, 0, SEEK_END) > limit || found.size > BUILD_ID_MAX)
		abort();
	if (!elf_identity__stamp(fd, &made) &&
	    (!elf_identity__build_id(fd, &found) || !build_id__equal(&found, &made)))
		abort();
	return 0;
}
