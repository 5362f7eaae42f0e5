// SPDX-License-Identifier: GPL-2.0-only
/* A file is a table and its checksum, which stands in for a sync. */
#include "record/recorder/stages/table_cache.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "perfdata/checksum.h"

struct unwind_table *table_cache__read(const struct binary_key *key)
{
	autobuf struct buf file = { 0 };
	struct unwind_table *table = NULL;
	char path[PATH_MAX];
	uint64_t sum;
	size_t size;

	if (io__read_plain_file(layout__entry_path(key, ENTRY_UNWIND, path),
				UNWIND_TABLE_MAX_SIZE + sizeof(sum), &file) ||
	    file.size < sizeof(sum))
		return NULL;
	size = file.size - sizeof(sum);
	memcpy(&sum, file.data + size, sizeof(sum));
	if (sum == XXH64(file.data, size, 0))
		unwind_table__adopt(TAKE_PTR(file.data), size, &table);
	return table;
}

int table_cache__write(const struct binary_key *key, const struct unwind_table *table,
		       struct room *room)
{
	autodraft struct binary_draft draft = { .fd = -1 };
	uint64_t sum = XXH64(table->block, table->size, 0);
	char path[PATH_MAX];
	int ret = room__claim(room, table->size, table->size);

	ret = ret ?: io__make_directory(layout__entry_path(key, "", path));
	ret = ret ?: binaries__begin(key, &draft);
	ret = ret ?: io__write(draft.fd, table->block, table->size);
	ret = ret ?: io__write(draft.fd, &sum, sizeof(sum));
	if (ret || rename(draft.temporary, layout__entry_path(key, ENTRY_UNWIND, path)))
		return ret ?: -errno;
	close_fd(&draft.fd);
	return 0;
}
