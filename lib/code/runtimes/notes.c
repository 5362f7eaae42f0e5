// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/notes.h"

#include "base/hash.h"

#define MAX_BYTES (4 << 20)

struct note {
	UT_hash_handle hh;
	uint64_t key;
	size_t size;
	struct function_name function;
	struct line_range lines[];
};

/* The least used first. */
static struct note *notes;
static size_t bytes;

static struct note *find(uint64_t key)
{
	struct note *note;

	HASH_FIND(hh, notes, &key, sizeof(key), note);
	if (note && note->hh.next) {
		HASH_DEL(notes, note);
		HASH_ADD(hh, notes, key, sizeof(key), note);
	}
	return note;
}

bool notes__has(uint64_t key)
{
	return find(key);
}

void notes__add(uint64_t key, const struct function_name *function)
{
	size_t lines_size = function->nr_lines * sizeof(*function->lines);
	size_t name_size = strlen(function->name) + 1, file_size = strlen(function->file) + 1;
	size_t size = sizeof(struct note) + lines_size + name_size + file_size;
	struct note *note;
	char *text;

	if (find(key))
		return;
	while (notes && bytes + size > MAX_BYTES) {
		note = notes;
		HASH_DEL(notes, note);
		bytes -= note->size;
		free(note);
	}
	note = malloc(size);
	if (!note)
		return;
	*note = (struct note){ .key = key,
			       .size = size,
			       .function = { .lines = note->lines,
					     .nr_lines = function->nr_lines } };
	if (lines_size)
		memcpy(note->lines, function->lines, lines_size);
	text = (char *)note->lines + lines_size;
	note->function.name = memcpy(text, function->name, name_size);
	note->function.file = memcpy(text + name_size, function->file, file_size);
	HASH_ADD(hh, notes, key, sizeof(note->key), note);
	bytes += size;
}

bool notes__name_frame(const struct sampled_frame *frame, struct frame_names *names)
{
	struct note *note = find(frame->key);

	if (note)
		frame_names__add(names, RUNTIME_INTERPRETED, &note->function, 0);
	return note;
}
