// SPDX-License-Identifier: GPL-2.0-only
#include "code/binaries/elf_identity.h"

#include <elf.h>
#include <string.h>
#include <sys/stat.h>

#include "base/buf.h"
#include "base/cleanup.h"
#include "base/io.h"
#include "perfdata/checksum.h"
#include "system/host/notes.h"

#define NOTE_NAME ".note.gnu.build-id"
#define LINK_NAME ".gnu_debuglink"
#define MAX_NOTES 16384
#define MAX_NOTE_SECTIONS 64
#define MAX_SEGMENTS 64
#define MAX_SECTION_NAMES (16 << 20)
/* A longer range is summed in this many blocks, spread evenly. */
#define MAX_BLOCKS 32
#define BLOCK_SIZE (16 << 10)

struct elf_headers {
	int fd;
	bool wide;
	uint64_t size;
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} file;
	struct buf sections; /* as the file has them */
	size_t nr_sections;
};

union section_header {
	Elf32_Shdr narrow;
	Elf64_Shdr wide;
};

union segment_header {
	Elf32_Phdr narrow;
	Elf64_Phdr wide;
};

/* A field of one of these unions, in the file's class. */
#define GET(elf, header, field) ((elf)->wide ? (header).wide.field : (header).narrow.field)
#define SET(elf, header, field, value)                         \
	((elf)->wide ? (void)((header).wide.field = (value)) : \
		       (void)((header).narrow.field = (value)))

static void elf_headers__release(struct elf_headers *elf)
{
	buf__release(&elf->sections);
}

#define autoheaders __attribute__((cleanup(elf_headers__release)))

static size_t section_size(const struct elf_headers *elf)
{
	return elf->wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
}

static size_t segment_size(const struct elf_headers *elf)
{
	return elf->wide ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
}

static bool read_at(const struct elf_headers *elf, void *to, uint64_t size, uint64_t at)
{
	return at <= elf->size && size <= elf->size - at &&
	       !io__pread(elf->fd, to, size, (off_t)at);
}

static bool append_from(const struct elf_headers *elf, struct buf *to, size_t size, uint64_t at)
{
	void *room = buf__reserve(to, size);

	if (!room || !read_at(elf, room, size, at))
		return false;
	to->size += size;
	return true;
}

/* A table of sections that cannot be read counts as none. */
static bool elf_headers__read(struct elf_headers *elf, int fd)
{
	struct stat status;
	size_t count;

	if (fstat(fd, &status))
		return false;
	elf->fd = fd;
	elf->size = status.st_size;
	if (!read_at(elf, &elf->file, sizeof(elf->file), 0) ||
	    memcmp(elf->file.wide.e_ident, ELFMAG, SELFMAG) != 0)
		return false;
	elf->wide = elf->file.wide.e_ident[EI_CLASS] == ELFCLASS64;
	count = GET(elf, elf->file, e_shnum);
	if (append_from(elf, &elf->sections, count * section_size(elf),
			GET(elf, elf->file, e_shoff)))
		elf->nr_sections = count;
	return true;
}

/* All zeros if there is no such section. */
static union section_header section_at(const struct elf_headers *elf, size_t index)
{
	union section_header section = { .wide = { 0 } };

	if (index < elf->nr_sections)
		memcpy(&section, elf->sections.data + index * section_size(elf), section_size(elf));
	return section;
}

static void put_section(struct elf_headers *elf, size_t index, union section_header section)
{
	memcpy(elf->sections.data + index * section_size(elf), &section, section_size(elf));
}

/* Go's linker leaves the note outside every PT_NOTE, where the kernel does not look. */
bool elf_identity__build_id(int fd, struct build_id *id)
{
	autoheaders struct elf_headers elf = { 0 };
	size_t nr_notes = 0;

	if (!elf_headers__read(&elf, fd))
		return false;
	for (size_t i = 0; i < elf.nr_sections && nr_notes < MAX_NOTE_SECTIONS; i++) {
		union section_header section = section_at(&elf, i);
		size_t size = MIN(GET(&elf, section, sh_size), MAX_NOTES);
		char notes[MAX_NOTES];

		if (GET(&elf, section, sh_type) != SHT_NOTE)
			continue;
		nr_notes++;
		if (read_at(&elf, notes, size, GET(&elf, section, sh_offset)) &&
		    notes__find_build_id(notes, size, id))
			return true;
	}
	notes__elf_build_id(fd, id);
	return true;
}

static uint64_t sum_range(const struct elf_headers *elf, uint64_t start, uint64_t size,
			  uint64_t sum)
{
	uint64_t step = MAX(BLOCK_SIZE, size / MAX_BLOCKS);
	char block[BLOCK_SIZE];

	sum = XXH64(&size, sizeof(size), sum);
	for (uint64_t at = 0; at < MIN(size, elf->size); at += step) {
		size_t length = MIN(size - at, BLOCK_SIZE);

		if (!read_at(elf, block, length, start + at))
			break;
		sum = XXH64(block, length, sum);
	}
	return sum;
}

static uint64_t sum_section(const struct elf_headers *elf, union section_header section,
			    uint64_t sum)
{
	return sum_range(elf, GET(elf, section, sh_offset), GET(elf, section, sh_size), sum);
}

/* Stripping changes the file's headers, which may lie at the start of a segment. */
static uint64_t sum_code(const struct elf_headers *elf)
{
	size_t size = segment_size(elf);
	size_t count = MIN(GET(elf, elf->file, e_phnum), MAX_SEGMENTS);
	uint64_t sum = 0, table = GET(elf, elf->file, e_phoff);
	union segment_header segment = { .wide = { 0 } };

	for (size_t i = 0; i < count && read_at(elf, &segment, size, table + i * size); i++) {
		uint64_t start = GET(elf, segment, p_offset), length = GET(elf, segment, p_filesz);
		uint64_t headers = start ? 0 : MIN(length, table + count * size);

		if (GET(elf, segment, p_type) == PT_LOAD && !(GET(elf, segment, p_flags) & PF_W))
			sum = sum_range(elf, start + headers, length - headers,
					sum ^ GET(elf, segment, p_vaddr));
	}
	return sum;
}

struct elf_shape elf_identity__shape(int fd)
{
	autoheaders struct elf_headers elf = { 0 };
	struct elf_shape shape = { 0 };

	if (!elf_headers__read(&elf, fd))
		return shape;
	shape.code = sum_code(&elf);
	for (size_t i = 0; !shape.names && i < elf.nr_sections; i++) {
		union section_header table = section_at(&elf, i);

		if (GET(&elf, table, sh_type) == SHT_SYMTAB)
			shape.names = sum_section(&elf, section_at(&elf, GET(&elf, table, sh_link)),
						  sum_section(&elf, table, 0)) |
				      1;
	}
	return shape;
}

static bool holds_names(const struct elf_headers *elf, union section_header section)
{
	uint32_t type = GET(elf, section, sh_type);

	return type == SHT_SYMTAB || type == SHT_STRTAB || type == SHT_NOTE;
}

static uint64_t size_of_headers(const struct elf_headers *elf)
{
	return sizeof(elf->file) + ALIGN8(GET(elf, elf->file, e_phnum) * segment_size(elf)) +
	       elf->sections.size;
}

/* The section has a name, padded to four bytes, and a CRC. */
static void read_link(const struct elf_headers *elf, union section_header section,
		      struct elf_debug *debug)
{
	union section_header names = section_at(elf, GET(elf, elf->file, e_shstrndx));
	uint64_t size = GET(elf, section, sh_size) - sizeof(debug->link_crc),
		 at = GET(elf, section, sh_offset);
	char name[sizeof(LINK_NAME)];

	if (GET(elf, section, sh_type) == SHT_PROGBITS && size <= sizeof(debug->link) &&
	    read_at(elf, name, sizeof(name),
		    GET(elf, names, sh_offset) + GET(elf, section, sh_name)) &&
	    !memcmp(name, LINK_NAME, sizeof(name)) && read_at(elf, debug->link, size, at))
		read_at(elf, &debug->link_crc, sizeof(debug->link_crc), at + size);
}

struct elf_debug elf_identity__debug(int fd)
{
	autoheaders struct elf_headers elf = { 0 };
	struct elf_debug debug = { 0 };
	bool has_symbols = false;
	uint64_t size = 0;

	elf_headers__read(&elf, fd);
	for (size_t i = 0; i < elf.nr_sections; i++) {
		union section_header section = section_at(&elf, i);

		has_symbols |= GET(&elf, section, sh_type) == SHT_SYMTAB;
		if (holds_names(&elf, section))
			size += ALIGN8(MIN(GET(&elf, section, sh_size), (uint64_t)UINT32_MAX));
		read_link(&elf, section, &debug);
	}
	debug.symbols_size = has_symbols ? size + size_of_headers(&elf) : 0;
	return debug;
}

/* Moves *at past the copy. */
static int copy_range(const struct elf_headers *elf, uint64_t start, uint64_t size, int to,
		      uint64_t *at)
{
	char block[BLOCK_SIZE];
	int ret = 0;

	for (uint64_t done = 0; !ret && done < size; done += BLOCK_SIZE) {
		size_t length = MIN(size - done, BLOCK_SIZE);

		ret = read_at(elf, block, length, start + done) ?
			      io__pwrite(to, block, length, (off_t)(*at + done)) :
			      -ENOEXEC;
	}
	*at += ALIGN8(size);
	return ret;
}

int elf_identity__write_symbols(int fd, int to, uint64_t limit)
{
	autoheaders struct elf_headers elf = { 0 };
	uint64_t at = sizeof(elf.file);
	int ret;

	if (!elf_headers__read(&elf, fd) || size_of_headers(&elf) > limit)
		return -ENOEXEC;
	limit -= elf.sections.size;
	ret = copy_range(&elf, GET(&elf, elf.file, e_phoff),
			 GET(&elf, elf.file, e_phnum) * segment_size(&elf), to, &at);
	for (size_t i = 1; !ret && i < elf.nr_sections; i++) {
		union section_header section = section_at(&elf, i);
		uint64_t start = GET(&elf, section, sh_offset), size = GET(&elf, section, sh_size);

		if (holds_names(&elf, section)) {
			SET(&elf, section, sh_offset, at);
			ret = size > limit || at + ALIGN8(size) > limit ?
				      -ENOEXEC :
				      copy_range(&elf, start, size, to, &at);
		} else {
			SET(&elf, section, sh_type, SHT_NOBITS);
			SET(&elf, section, sh_flags,
			    GET(&elf, section, sh_flags) & ~SHF_COMPRESSED);
		}
		put_section(&elf, i, section);
	}
	SET(&elf, elf.file, e_phoff, sizeof(elf.file));
	SET(&elf, elf.file, e_shoff, at);
	ret = ret ?: io__pwrite(to, elf.sections.data, elf.sections.size, (off_t)at);
	return ret ?: io__pwrite(to, &elf.file, sizeof(elf.file), 0);
}

/* The sections' names, at the end of the file. A file that has none gets a table of them. */
static size_t take_section_names(struct elf_headers *elf, struct buf *tail)
{
	size_t index = GET(elf, elf->file, e_shstrndx);
	union section_header names = section_at(elf, index);

	if (GET(elf, names, sh_type) == SHT_STRTAB &&
	    GET(elf, names, sh_size) < MAX_SECTION_NAMES &&
	    append_from(elf, tail, GET(elf, names, sh_size), GET(elf, names, sh_offset))) {
		buf__add_zeros(tail, 1);
		return index;
	}
	buf__add_zeros(tail, 1);
	elf->sections.size = 0;
	buf__add_zeros(&elf->sections, 2 * section_size(elf));
	elf->nr_sections = 2;
	return 1;
}

/* Readers take the first note that they come to. */
static void hide_notes(struct elf_headers *elf)
{
	for (size_t i = 0; i < elf->nr_sections; i++) {
		union section_header section = section_at(elf, i);

		if (GET(elf, section, sh_type) != SHT_NOTE)
			continue;
		SET(elf, section, sh_type, SHT_PROGBITS);
		SET(elf, section, sh_name, 0);
		put_section(elf, i, section);
	}
}

/* Appends the sections' names, the note and a new table of sections. Nothing else moves. */
int elf_identity__stamp(int fd, const struct build_id *id)
{
	const Elf32_Nhdr head = { sizeof("GNU"), id->size, NT_GNU_BUILD_ID };
	autoheaders struct elf_headers elf = { 0 };
	union section_header names, note = { .wide = { 0 } };
	autobuf struct buf tail = { 0 };
	uint64_t start;
	size_t index;

	if (!elf_headers__read(&elf, fd) || elf.nr_sections + 1 >= SHN_LORESERVE)
		return -ENOEXEC;
	start = elf.size + -elf.size % 8;
	index = take_section_names(&elf, &tail);
	SET(&elf, note, sh_name, tail.size);
	buf__add(&tail, NOTE_NAME, sizeof(NOTE_NAME));
	buf__add_zeros(&tail, -tail.size % 8);
	if (elf.sections.failed)
		return -ENOMEM;
	hide_notes(&elf);
	names = section_at(&elf, index);
	SET(&elf, names, sh_type, SHT_STRTAB);
	SET(&elf, names, sh_offset, start);
	SET(&elf, names, sh_size, tail.size);
	put_section(&elf, index, names);

	SET(&elf, note, sh_type, SHT_NOTE);
	SET(&elf, note, sh_addralign, 4);
	SET(&elf, note, sh_offset, start + tail.size);
	SET(&elf, note, sh_size, sizeof(head) + sizeof("GNU") + id->size + -id->size % 4U);
	buf__add(&tail, &head, sizeof(head));
	buf__add(&tail, "GNU", sizeof("GNU"));
	buf__add(&tail, id->bytes, id->size);
	buf__add_zeros(&tail, -tail.size % 8);

	SET(&elf, elf.file, e_shoff, start + tail.size);
	SET(&elf, elf.file, e_shentsize, section_size(&elf));
	SET(&elf, elf.file, e_shnum, elf.nr_sections + 1);
	SET(&elf, elf.file, e_shstrndx, index);
	buf__add(&tail, elf.sections.data, elf.sections.size);
	buf__add(&tail, &note, section_size(&elf));
	if (tail.failed)
		return -ENOMEM;
	return io__pwrite(fd, tail.data, tail.size, (off_t)start) ?:
		       io__pwrite(fd, &elf.file, sizeof(elf.file), 0);
}
