// SPDX-License-Identifier: GPL-2.0-only
#include "system/host/notes.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/io.h"

bool notes__find_build_id(const void *notes, size_t size, struct build_id *id)
{
	const char *bytes = notes;
	Elf32_Nhdr note;

	for (uint64_t at = 0; at + sizeof(note) <= size;) {
		uint64_t name, value;

		memcpy(&note, bytes + at, sizeof(note));
		name = at + sizeof(note);
		value = name + ((note.n_namesz + UINT64_C(3)) & ~UINT64_C(3));
		at = value + ((note.n_descsz + UINT64_C(3)) & ~UINT64_C(3));
		if (value + note.n_descsz > size)
			break;
		if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof("GNU") &&
		    !memcmp(bytes + name, "GNU", sizeof("GNU")) && note.n_descsz &&
		    note.n_descsz <= BUILD_ID_MAX) {
			*id = (struct build_id){ .size = note.n_descsz };
			memcpy(id->bytes, bytes + value, id->size);
			return true;
		}
	}
	return false;
}

bool notes__read_build_id(const char *path, struct build_id *id)
{
	autobuf struct buf notes = { 0 };

	return !io__read_file(AT_FDCWD, path, 1 << 20, &notes) &&
	       notes__find_build_id(notes.data, notes.size, id);
}

/* The program header at an index, in its 64-bit form. */
static bool read_segment(int fd, const Elf64_Ehdr *elf, size_t index, Elf64_Phdr *segment)
{
	off_t at = (off_t)(MIN(elf->e_phoff, INT64_MAX / 2) + index * elf->e_phentsize);
	Elf32_Phdr small;

	if (elf->e_ident[EI_CLASS] == ELFCLASS64)
		return !io__pread(fd, segment, sizeof(*segment), at);
	if (io__pread(fd, &small, sizeof(small), at))
		return false;
	*segment = (Elf64_Phdr){ small.p_type, .p_offset = small.p_offset,
				 .p_filesz = small.p_filesz };
	return true;
}

bool notes__elf_build_id(int fd, struct build_id *id)
{
	enum {
		MAX_SEGMENTS = 256,
		MAX_NOTES = 16384
	};
	Elf64_Phdr segment;
	Elf64_Ehdr elf;

	if (io__pread(fd, &elf, sizeof(elf), 0) || memcmp(elf.e_ident, ELFMAG, SELFMAG) != 0)
		return false;
	if (elf.e_ident[EI_CLASS] != ELFCLASS64) {
		Elf32_Ehdr small;

		memcpy(&small, &elf, sizeof(small));
		elf.e_phoff = small.e_phoff;
		elf.e_phentsize = small.e_phentsize;
		elf.e_phnum = small.e_phnum;
	}
	for (size_t i = 0;
	     i < MIN(elf.e_phnum, MAX_SEGMENTS) && read_segment(fd, &elf, i, &segment); i++) {
		size_t size = MIN(segment.p_filesz, MAX_NOTES);
		char notes[MAX_NOTES];

		if (segment.p_type == PT_NOTE && segment.p_offset < INT64_MAX / 2 &&
		    !io__pread(fd, notes, size, (off_t)segment.p_offset) &&
		    notes__find_build_id(notes, size, id))
			return true;
	}
	return false;
}
