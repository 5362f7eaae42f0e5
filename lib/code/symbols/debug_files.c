// SPDX-License-Identifier: GPL-2.0-only
#include "code/symbols/debug_files.h"

#include <lzma.h>

#include "code/symbols/debuginfod.h"

#define MINI_DEBUG_MAX ((size_t)256 << 20)

struct elf_file *debug_file__fetch(struct symbols *symbols, const struct build_id *id)
{
	autoelf struct elf_file *file = NULL;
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

int debug_file__unpack(const struct elf_file *binary, struct elf_file **file)
{
	Elf_Data *packed = elf_file__data(binary, elf_file__section(binary, ".gnu_debugdata"));
	lzma_stream stream = LZMA_STREAM_INIT;
	autobuf struct buf image = { 0 };
	lzma_ret ret;

	if (!packed)
		return -ENOENT;
	ret = lzma_stream_decoder(&stream, MINI_DEBUG_MAX, 0);
	stream.next_in = packed->d_buf;
	stream.avail_in = packed->d_size;
	while (ret == LZMA_OK && image.size < MINI_DEBUG_MAX) {
		stream.avail_out = 65536;
		stream.next_out = buf__reserve(&image, stream.avail_out);
		ret = stream.next_out ? lzma_code(&stream, LZMA_FINISH) : LZMA_MEM_ERROR;
		image.size = stream.total_out;
	}
	lzma_end(&stream);
	return ret == LZMA_STREAM_END ?
		       elf_file__open_image(TAKE_PTR(image.data), image.size, file) :
		       -ENOEXEC;
}
