// SPDX-License-Identifier: GPL-2.0-only
#include "code/symbols/saved_list.h"

#include <fcntl.h>

#include "base/io.h"
#include "code/binaries/binary_sum.h"

static int read_list(int fd, size_t size, struct buf *text)
{
	int ret;

	text->size = 0;
	if (fd < 0)
		return fd;
	if (size > SYMBOL_LIST_MAX)
		return -EFBIG;
	if (!buf__reserve(text, size))
		return -ENOMEM;
	ret = io__pread(fd, text->data, size, 0);
	text->size = ret ? 0 : size;
	return ret;
}

bool saved_list__read(struct binary *binary, const char *name, struct buf *text)
{
	char path[PATH_MAX];

	for (size_t i = 0; binary__saved_path(binary, i, name, path); i++) {
		struct binary_sum sum = { 0 };
		autoclose int fd = binary__open_saved_file(binary, path, &sum);

		if (read_list(fd, sum.size, text))
			continue;
		binary->problem =
			sum.partial ?
				"they may be missing or out of date, as the disk's limits left "
				"no room to save its list to the end" :
				NULL;
		return true;
	}
	return false;
}

int saved_list__read_local(const char *path, struct buf *text)
{
	size_t size = 0;
	autoclose int fd = regular_file__open(path, O_NOFOLLOW, &size);

	return read_list(fd, size, text);
}
