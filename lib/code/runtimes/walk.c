// SPDX-License-Identifier: GPL-2.0-only
/* What a walk stands on in the inspector. */
#include "code/runtimes/walk.h"

#include "code/runtimes/notes.h"

static struct memory *walked;
static void (*learn)(const struct sampled_note *note, size_t size);

void walk__use(const struct runtime *runtime, struct memory *memory)
{
	learn = runtime->learn;
	walked = memory;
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
