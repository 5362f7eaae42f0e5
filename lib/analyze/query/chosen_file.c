// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/query/chosen_file.h"

#include "store/session_dir.h"

int chosen_file__open(const struct chosen_file *file, unsigned int flags, struct reader **reader,
		      struct error *err)
{
	char next[PATH_MAX];
	struct error first;
	int ret;

	if (file->fd >= 0)
		return reader__open_fd(file->fd, file->path, flags, reader, err);
	ret = reader__open(file->path, flags, reader, err);
	if (ret != -ENOENT)
		return ret;
	first = *err;
	ret = reader__open(session_dir__next_place(file->path, next), flags, reader, err);
	if (ret == -ENOENT)
		*err = first;
	return ret;
}
