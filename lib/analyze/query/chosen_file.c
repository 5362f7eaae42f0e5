// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/query/chosen_file.h"

#include "store/history_files.h"
#include "store/names.h"

int chosen_file__open(const struct chosen_file *file, unsigned int flags, struct reader **reader,
		      struct error *err)
{
	const char *suffix = strrchr(file->path, '.'), *name = strrchr(file->path, '/');
	autobuf struct buf other = { 0 };
	struct error first;
	int ret;

	if (file->fd >= 0)
		return reader__open_fd(file->fd, file->path, flags, reader, err);
	ret = reader__open(file->path, flags, reader, err);
	if (ret != -ENOENT || !suffix || !name)
		return ret;
	if (!strcmp(suffix, STORE_OPEN_SUFFIX))
		buf__printf(&other, "%.*s", (int)(suffix - file->path), file->path);
	else
		buf__printf(&other, "%.*s/" HISTORY_WAITING_DIR "%s", (int)(name - file->path),
			    file->path, name);
	first = *err;
	ret = other.failed ? error__oom(err) : reader__open((char *)other.data, flags, reader, err);
	if (ret == -ENOENT)
		*err = first;
	return ret;
}
