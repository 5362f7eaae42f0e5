// SPDX-License-Identifier: GPL-2.0-only
#include "code/symbols/debug_files.h"

#include "code/symbols/debuginfod.h"

struct elf_file *debug_file__fetch(struct symbols *symbols, const struct build_id *id)
{
	CLEANUP(elf_file__close) struct elf_file *file = NULL;
	char path[PATH_MAX];
	int ret;

	/* Each try at a server that is down could take minutes. */
	if (symbols->fetch_error)
		return NULL;
	ret = debuginfod__find(id, path);
	if (ret != -ENOENT)
		symbols->fetch_error = -ret;
	if (ret || elf_file__open(path, &file) || !build_id__matches(&file->build_id, id))
		return NULL;
	return TAKE_PTR(file);
}
