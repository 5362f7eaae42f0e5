// SPDX-License-Identifier: GPL-2.0-only
/* What a walk stands on in the inspector. */
#include "code/runtimes/walk.h"

#include "base/cleanup.h"
#include "code/runtimes/notes.h"

static struct memory *walked;
static void (*learn)(const struct sampled_note *note, size_t size);

void walk__use(const struct runtime *runtime, struct memory *memory)
{
	learn = runtime->learn;
	walked = memory;
}

int walk__attach(void **state, struct sampled_image *image, const void *layout, size_t size)
{
	memcpy(image->layout, layout, size);
	*state = malloc(sizeof(*image));
	if (!*state)
		return -EAGAIN;
	memcpy(*state, image, sizeof(*image));
	return 0;
}

char *walk_text__print(char out[WALK_PRINTED_MAX], const struct walk_text *text, bool kept_end)
{
	int size = (int)strnlen(text->data, MIN(text->size, WALK_TEXT_MAX));
	const char *dots = text->cut && size == WALK_TEXT_MAX ? "..." : "";

	sprintf(out, "%s%.*s%s", kept_end ? dots : "", size, text->data, kept_end ? "" : dots);
	return out;
}

bool walk__read(__u64 address, void *data, __u32 size)
{
	return memory__read(walked, address, data, size);
}

bool walk__is_note_sent(__u64 key)
{
	return notes__has(key);
}

void walk__send_note(struct sampled_note *note, __u32 size)
{
	learn(note, size);
}
