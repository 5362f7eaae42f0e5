// SPDX-License-Identifier: GPL-2.0-only
#include "code/symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <link.h>
#include <lzma.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "base/buf.h"

#define MINI_DEBUG_MAX ((size_t)256 << 20)

static bool has_contents(const struct stat *status)
{
	return S_ISREG(status->st_mode) && status->st_size > 0;
}

int regular_file__open(const char *path, int flags, size_t *size)
{
	autoclose int fd = -1;
	struct stat status;

	/* Even opening a device can act on it. The files of /proc, which can block, have no size.
	 */
	if (stat(path, &status))
		return -errno;
	if (!has_contents(&status))
		return -ENOEXEC;
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | flags);
	if (fd < 0 || fstat(fd, &status))
		return -errno;
	if (!has_contents(&status))
		return -ENOEXEC;
	*size = status.st_size;
	return TAKE_FD(fd);
}

/* Takes over the descriptor or the image. */
static int begin(int fd, void *image, size_t size, struct elf_file **out)
{
	CLEANUP(elf_file__close) struct elf_file *file = malloc(sizeof(*file));
	const void *id;
	ssize_t id_size;

	if (!file) {
		close_fd(&fd);
		free(image);
		return -ENOMEM;
	}
	*file = (struct elf_file){ .fd = fd, .image = image };
	elf_version(EV_CURRENT);
	/* Not mapped: a deploy that cuts the file short would then be a SIGBUS. */
	file->elf = image ? elf_memory(image, size) : elf_begin(fd, ELF_C_READ, NULL);
	if (!file->elf || !gelf_getehdr(file->elf, &file->header) || file->header.e_type == ET_CORE)
		return -ENOEXEC;
	id_size = dwelf_elf_gnu_build_id(file->elf, &id);
	if (id_size > 0) {
		file->build_id.size = MIN(id_size, BUILD_ID_MAX);
		memcpy(file->build_id.bytes, id, file->build_id.size);
	}
	*out = TAKE_PTR(file);
	return 0;
}

int elf_file__open(const char *path, struct elf_file **file)
{
	size_t size = 0;
	int fd = regular_file__open(path, 0, &size);

	return fd < 0 ? fd : begin(fd, NULL, size, file);
}

int elf_file__open_vdso(struct elf_file **file)
{
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	size_t size;
	void *image;

	if (!header)
		return -ENOENT;
	size = header->e_shoff + header->e_shnum * header->e_shentsize;
	image = malloc(size);
	return image ? begin(-1, memcpy(image, header, size), size, file) : -ENOMEM;
}

int elf_file__open_mini_debug(const struct elf_file *binary, struct elf_file **file)
{
	GElf_Shdr header;
	Elf_Data *packed = elf_getdata(elf_file__section(binary, ".gnu_debugdata", &header), NULL);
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
	return ret == LZMA_STREAM_END ? begin(-1, TAKE_PTR(image.data), image.size, file) :
					-ENOEXEC;
}

void elf_file__close(struct elf_file *file)
{
	if (!file)
		return;
	elf_end(file->elf);
	close_fd(&file->fd);
	free(file->image);
	free(file);
}

void elf_file__detach(struct elf_file *file)
{
	elf_cntl(file->elf, ELF_C_FDDONE);
	close_fd(&file->fd);
}

Elf_Scn *elf_file__section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
	size_t names;

	if (elf_getshdrstrndx(file->elf, &names))
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS &&
		    strcmp(elf_strptr(file->elf, names, header->sh_name) ?: "", name) == 0)
			return section;
	}
	return NULL;
}

Elf_Scn *elf_file__section_of_type(const struct elf_file *file, uint32_t type, GElf_Shdr *header)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (gelf_getshdr(section, header) && header->sh_type == type)
			return section;
	}
	return NULL;
}

bool build_id__matches(const struct build_id *a, const struct build_id *b)
{
	return a->size && b->size && memcmp(a->bytes, b->bytes, BUILD_ID_MAX) == 0;
}

int elf_layout__read(struct elf_layout *layout, const struct elf_file *file, bool is_debug_file)
{
	bool has_base = false;
	GElf_Phdr segment, *added;

	layout->no_offsets = is_debug_file;
	layout->unlinked = file->header.e_type == ET_REL;
	layout->entry = file->header.e_entry;
	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
		if (segment.p_type != PT_LOAD)
			continue;
		if (!has_base)
			layout->base = segment.p_vaddr - segment.p_offset;
		has_base = true;
		if (!(segment.p_flags & PF_X))
			continue;
		added = ARRAY_APPEND(layout->code, layout->nr_code);
		if (!added)
			return -ENOMEM;
		*added = segment;
	}
	return 0;
}

/*
 * GNU ld keeps code as far from the start in memory as in the file, and lld moves it on by whole
 * units of alignment. The map starts with the segment, which tells how many.
 */
static bool address_without_offsets(const struct elf_layout *layout, uint64_t map_offset,
				    uint64_t distance, uint64_t *address)
{
	uint64_t start = layout->base + map_offset;

	if (layout->nr_code != 1)
		return false;
	if (layout->code->p_vaddr > start)
		start += (layout->code->p_vaddr - start) & -layout->code->p_align;
	*address = start + distance;
	return true;
}

bool elf_layout__address(const struct elf_layout *layout, uint64_t map_offset, uint64_t distance,
			 uint64_t *address)
{
	if (layout->unlinked) {
		*address = map_offset + distance;
		return true;
	}
	if (layout->no_offsets)
		return address_without_offsets(layout, map_offset, distance, address);
	for (size_t i = 0; i < layout->nr_code; i++) {
		uint64_t within = map_offset + distance - layout->code[i].p_offset;

		if (within < layout->code[i].p_filesz) {
			*address = layout->code[i].p_vaddr + within;
			return true;
		}
	}
	return false;
}
