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

const struct function_name *notes__find(uint64_t key)
{
	const struct note *note = find(key);

	return note ? &note->function : NULL;
}

static void forget(struct note *note)
{
	HASH_DEL(notes, note);
	bytes -= note->size;
	free(note);
}

void notes__add(uint64_t key, const struct function_name *function)
{
	size_t lines_size = function->nr_lines * sizeof(*function->lines);
	size_t name_size = strlen(function->name) + 1, file_size = strlen(function->file) + 1;
	size_t calls_size = function->nr_calls * sizeof(*function->calls);
	size_t size = sizeof(struct note) + lines_size + calls_size + name_size + file_size;
	struct note *note;
	char *text;

	if (find(key))
		return;
	note = malloc(size);
	if (!note)
		return;
	*note = (struct note){ .key = key,
			       .size = size,
			       .function = { .lines = note->lines,
					     .nr_lines = function->nr_lines,
					     .kind = function->kind,
					     .calls = (void *)(note->lines + function->nr_lines),
					     .nr_calls = function->nr_calls } };
	if (lines_size)
		memcpy(note->lines, function->lines, lines_size);
	if (calls_size)
		memcpy(note->function.calls, function->calls, calls_size);
	text = (char *)note->lines + lines_size + calls_size;
	note->function.name = memcpy(text, function->name, name_size);
	note->function.file = memcpy(text + name_size, function->file, file_size);
	/* Only now, as the function may have pointed into another note. */
	while (notes && bytes + size > MAX_BYTES)
		forget(notes);
	HASH_ADD(hh, notes, key, sizeof(note->key), note);
	bytes += size;
}

bool notes__name_frame(const struct sampled_frame *frame, struct frame_names *names)
{
	struct note *note = find(frame->key);

	if (!note)
		return false;
	for (size_t i = 0; i < note->function.nr_calls; i++) {
		struct inlined_site *call = &note->function.calls[i];
		struct note *callee = find(call->key);

		if (call->key && !callee) {
			forget(note);
			return false;
		}
		call->text = callee ? frame_names__text(names, &callee->function) : 0;
	}
	frame_names__add(names, note->function.kind, &note->function, 0);
	return true;
}
