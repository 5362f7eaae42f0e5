// SPDX-License-Identifier: GPL-2.0-only
#include "system/host/notes.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/io.h"

size_t notes__find_build_id(const void *notes, size_t size, struct build_id *id)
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
		    !memcmp(bytes + name, "GNU", sizeof("GNU")) && note.n_descsz) {
			*id = (struct build_id){ .size = MIN(note.n_descsz, BUILD_ID_MAX) };
			memcpy(id->bytes, bytes + value, id->size);
			return note.n_descsz;
		}
	}
	return 0;
}

bool notes__read_build_id(const char *path, struct build_id *id)
{
	autobuf struct buf notes = { 0 };

	return !io__read_file(AT_FDCWD, path, 1 << 20, &notes) &&
	       notes__find_build_id(notes.data, notes.size, id);
}
