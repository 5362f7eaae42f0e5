// SPDX-License-Identifier: GPL-2.0-only
#include "code/unwind/elf_parts.h"

#include <string.h>
#include <sys/stat.h>
#include <zlib.h>
#include <zstd.h>

#include "base/cleanup.h"
#include "base/io.h"

#define MAX_SEGMENTS 256
#define MAX_CODE_END (UINT64_C(2) << 30)
#define COMPRESS_ZSTD 2 /* ELFCOMPRESS_ZSTD, which glibc has from 2.37 */

static int make_room(struct buf *bytes, uint64_t size, struct error *err)
{
	bytes->size = 0;
	if (size > ELF_PART_MAX_SIZE)
		return error__set(err, EFBIG, "it has a section of more than %zu MiB",
				  ELF_PART_MAX_SIZE >> 20);
	if (!buf__reserve(bytes, size + 1))
		return error__oom(err);
	bytes->data[size] = '\0';
	bytes->size = size;
	return 0;
}

static int read_at(const struct elf_parts *elf, void *data, uint64_t size, uint64_t offset)
{
	if (!elf->image)
		return io__pread(elf->fd, data, size, offset);
	memcpy(data, elf->image + offset, size);
	return 0;
}

int elf_parts__read(const struct elf_parts *elf, uint64_t offset, uint64_t size, struct buf *bytes,
		    struct error *err)
{
	int ret;

	if (offset > elf->size || size > elf->size - offset)
		return error__set(err, EBADMSG, "its headers point past its end");
	ret = make_room(bytes, size, err);
	if (!ret && (ret = read_at(elf, bytes->data, size, offset)))
		error__errno(err, -ret, "cannot read it");
	return ret;
}

/* A program runs without section headers, so broken ones count as none. */
static void read_sections(struct elf_parts *elf)
{
	const Elf64_Ehdr *header = &elf->header;
	const Elf64_Shdr *names;
	struct error ignored;

	if (header->e_shentsize != sizeof(*names) || header->e_shstrndx >= header->e_shnum ||
	    elf_parts__read(elf, header->e_shoff, header->e_shnum * sizeof(*names), &elf->sections,
			    &ignored)) {
		elf->sections.size = 0;
		return;
	}
	names = (const Elf64_Shdr *)elf->sections.data + header->e_shstrndx;
	if (elf_parts__read(elf, names->sh_offset, names->sh_size, &elf->names, &ignored))
		elf->sections.size = 0;
}

static int read_headers(struct elf_parts *elf, struct error *err)
{
	const Elf64_Ehdr *header = &elf->header;

	if (elf->size < sizeof(*header) || read_at(elf, &elf->header, sizeof(*header), 0) ||
	    memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
	    header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB ||
	    __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__)
		return error__set(err, ENOEXEC, "it is no 64-bit little-endian ELF file");
	if (header->e_phnum > MAX_SEGMENTS ||
	    (header->e_phnum && header->e_phentsize != sizeof(Elf64_Phdr)))
		return error__set(err, EBADMSG, "its program headers are broken");
	read_sections(elf);
	return elf_parts__read(elf, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr),
			       &elf->segments, err);
}

int elf_parts__open(struct elf_parts *elf, int fd, struct error *err)
{
	struct stat status;

	*elf = (struct elf_parts){ .fd = fd };
	if (fstat(fd, &status))
		return error__errno(err, errno, "cannot read it");
	elf->size = status.st_size;
	return read_headers(elf, err);
}

int elf_parts__open_image(struct elf_parts *elf, const void *image, size_t size, struct error *err)
{
	*elf = (struct elf_parts){ .fd = -1, .image = image, .size = size };
	return read_headers(elf, err);
}

void elf_parts__release(struct elf_parts *elf)
{
	buf__release(&elf->segments);
	buf__release(&elf->sections);
	buf__release(&elf->names);
}

const Elf64_Shdr *elf_parts__section(const struct elf_parts *elf, const char *name)
{
	const Elf64_Shdr *sections = (const void *)elf->sections.data;

	for (size_t i = 0; i < elf->sections.size / sizeof(*sections); i++)
		if (sections[i].sh_type != SHT_NOBITS && sections[i].sh_size &&
		    sections[i].sh_name < elf->names.size &&
		    !strcmp((const char *)elf->names.data + sections[i].sh_name, name))
			return &sections[i];
	return NULL;
}

static int decompress(const struct buf *packed, struct buf *bytes, struct error *err)
{
	Elf64_Chdr header = { 0 };
	size_t skip = MIN(sizeof(header), packed->size);
	const uint8_t *data = packed->data + skip;
	uLongf size;

	memcpy(&header, packed->data, skip);
	if (make_room(bytes, header.ch_size, err))
		return -err->code;
	size = bytes->size;
	if (header.ch_type == COMPRESS_ZSTD)
		size = ZSTD_decompress(bytes->data, size, data, packed->size - skip);
	else if (header.ch_type != ELFCOMPRESS_ZLIB ||
		 uncompress(bytes->data, &size, data, packed->size - skip) != Z_OK)
		size = ~size;
	return size == bytes->size ? 0 : error__set(err, EBADMSG, "a section does not decompress");
}

int elf_parts__read_section(const struct elf_parts *elf, const Elf64_Shdr *section,
			    struct elf_part *part, struct error *err)
{
	autobuf struct buf packed = { 0 };
	bool compressed = section->sh_flags & SHF_COMPRESSED;
	int ret = elf_parts__read(elf, section->sh_offset, section->sh_size,
				  compressed ? &packed : &part->bytes, err);

	part->address = section->sh_addr;
	return ret || !compressed ? ret : decompress(&packed, &part->bytes, err);
}

int elf_parts__read_loaded(const struct elf_parts *elf, uint64_t address, uint64_t size,
			   struct elf_part *part, struct error *err)
{
	part->address = address;
	elf_parts__for_each_segment(elf, segment) {
		uint64_t within = address - segment->p_vaddr;

		if (segment->p_type == PT_LOAD && within < segment->p_filesz)
			return elf_parts__read(elf, segment->p_offset + within,
					       MIN(size, segment->p_filesz - within), &part->bytes,
					       err);
	}
	return error__set(err, EBADMSG, "its unwind data lies in no segment");
}

bool elf_parts__code_offset(const struct elf_parts *elf, uint64_t address, uint64_t size,
			    uint32_t *offset)
{
	elf_parts__for_each_segment(elf, segment) {
		uint64_t within = address - segment->p_vaddr;

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) ||
		    within >= segment->p_filesz || size > segment->p_filesz - within ||
		    segment->p_offset > MAX_CODE_END || segment->p_filesz > MAX_CODE_END ||
		    segment->p_offset + within + size > MIN(elf->size, MAX_CODE_END))
			continue;
		*offset = segment->p_offset + within;
		return true;
	}
	return false;
}
