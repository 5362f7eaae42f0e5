// SPDX-License-Identifier: GPL-2.0-only
/* The checksum of a saved binary, as a failing disk or another writer may have left it. */
#include <fcntl.h>

#include "../unit/fake_root.h"
#include "base/cleanup.h"
#include "base/io.h"
#include "code/binaries/binary_sum.h"
#include "code/binaries/layout.h"

#define CONTENT "1000 10 hot\n"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int create(const char *path, const void *data, size_t size)
{
	int fd = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	if (fd < 0 || io__write(fd, data, size))
		abort();
	return fd;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static char saved[PATH_MAX], sum_path[PATH_MAX];
	static int fd = -1;
	struct binary_sum read, checked, again;

	if (fd < 0) {
		struct binary_key key = { fake_root__path(), BINARY_JIT, { 2, { 0xab, 0xcd } } };

		if (io__make_directory(layout__entry_path(&key, "", saved)) ||
		    !layout__sum_path(binaries__path(&key, saved), sum_path) ||
		    binary_sum__write(saved, (struct binary_sum){ 0 }, false))
			abort();
		fd = create(saved, CONTENT, sizeof(CONTENT) - 1);
	}
	close(create(sum_path, data, size));
	if (!binary_sum__check(saved, fd, &checked) && checked.size >= sizeof(CONTENT))
		abort();
	if (binary_sum__read(saved, &read))
		return 0;
	if (binary_sum__write(saved, read, true) || binary_sum__read(saved, &again) ||
	    !binary_sum__equal(read, again) || read.partial != again.partial)
		abort();
	return 0;
}
