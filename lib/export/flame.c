// SPDX-License-Identifier: GPL-2.0-only
#include "export/flame.h"

#include "base/compare.h"
#include "base/numbers.h"
#include "base/text.h"

char *export__printable(const char *text)
{
	size_t size = strlen("\\xNN") * strlen(text) + 1;
	autofree char *roomy = malloc(size);

	return roomy ? strdup(text__printable(roomy, size, text)) : NULL;
}

static const char *last_component(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash && slash[1] ? slash + 1 : path;
}

static bool has_symbol(const struct location *frame)
{
	return strcmp(frame->function, UNKNOWN_NAME) != 0;
}

char *export__frame_name(const struct location *frame)
{
	const char *binary = last_component(frame->binary);
	autofree char *bracketed = NULL;

	if (has_symbol(frame) || !*binary)
		return export__printable(frame->function);
	if (*binary == '[')
		return export__printable(binary);
	return asprintf(&bracketed, "[%s]", binary) < 0 ? NULL : export__printable(bracketed);
}

static int add_frame(struct flame *flame, char *name, const char *binary, enum flame_kind kind)
{
	struct flame_frame *shown = name ? ARRAY_APPEND(flame->frames, flame->nr_frames) : NULL;

	if (!shown) {
		free(name);
		return -ENOMEM;
	}
	*shown = (struct flame_frame){ name, last_component(binary), kind, flame->nr_frames - 1 };
	return 0;
}

static enum flame_kind kind_of(const struct location *frame)
{
	if (!strcmp(frame->function, "[truncated]") || !strcmp(frame->function, "[folded]"))
		return FLAME_CUT;
	if (frame->kind == LOCATION_KERNEL)
		return FLAME_KERNEL;
	if (!has_symbol(frame) || frame->place)
		return FLAME_UNKNOWN;
	return frame->kind == LOCATION_USER ? FLAME_USER : FLAME_RUNTIME;
}

/* The profile's frames keep their numbers, and those of the processes follow. */
static int add_rows(struct flame *flame, const struct profile *profile)
{
	__attribute__((cleanup(numbers__clear))) struct numbers *comms = NULL;
	uint32_t *next = flame->storage;

	for (size_t i = 0; i < profile->nr_frames; i++) {
		const struct location *frame = &profile->frames[i];

		if (add_frame(flame, export__frame_name(frame), frame->binary, kind_of(frame)))
			return -ENOMEM;
	}
	for (size_t i = 0; i < profile->nr_stacks; i++) {
		const struct profile_stack *stack = &profile->stacks[i];
		const char *comm =
			*stack->key->values[DIM_COMM] ? stack->key->values[DIM_COMM] : UNKNOWN_NAME;
		uint64_t *shown = numbers__get(&comms, comm, strlen(comm));

		if (!shown)
			return -ENOMEM;
		if (!*shown) {
			if (add_frame(flame, export__printable(comm), "", FLAME_PROCESS))
				return -ENOMEM;
			*shown = flame->nr_frames;
		}
		flame->rows[flame->nr_rows++] = (struct flame_row){ next, stack->depth + 1, i };
		*next++ = *shown - 1;
		for (uint32_t left = stack->depth; left; left--)
			*next++ = stack->frames[left - 1];
	}
	return 0;
}

static int compare_frames(const void *left, const void *right)
{
	const struct flame_frame *a = left, *b = right;

	return strcmp(a->name, b->name) ?: strcmp(a->binary, b->binary) ?: (int)(a->kind - b->kind);
}

/* Sorts the frames and joins the equal ones, so that rows can be compared by number. */
static int rank_frames(struct flame *flame, size_t nr_stored, bool by_name)
{
	autofree uint32_t *ranks = calloc(flame->nr_frames, sizeof(*ranks));
	size_t kept = 0;

	if (!ranks)
		return -ENOMEM;
	qsort(flame->frames, flame->nr_frames, sizeof(*flame->frames), compare_frames);
	for (size_t i = 0; i < flame->nr_frames; i++) {
		const struct flame_frame shown = flame->frames[i];
		const struct flame_frame *last = kept ? &flame->frames[kept - 1] : NULL;

		if (last &&
		    !(by_name ? strcmp(last->name, shown.name) : compare_frames(last, &shown)))
			free(shown.name);
		else
			flame->frames[kept++] = shown;
		ranks[shown.origin] = kept - 1;
	}
	flame->nr_frames = kept;
	for (size_t i = 0; i < nr_stored; i++)
		flame->storage[i] = ranks[flame->storage[i]];
	return 0;
}

uint32_t flame_row__shared(const struct flame_row *a, const struct flame_row *b)
{
	uint32_t shared = 0, most = MIN(a->depth, b->depth);

	while (shared < most && a->frames[shared] == b->frames[shared])
		shared++;
	return shared;
}

static int compare_rows(const void *left, const void *right)
{
	const struct flame_row *a = left, *b = right;
	uint32_t at = flame_row__shared(a, b);

	if (at == a->depth || at == b->depth)
		return COMPARE(a->depth, b->depth);
	return a->frames[at] < b->frames[at] ? -1 : 1;
}

int flame__build(struct flame *flame, const struct profile *profile, bool by_name)
{
	size_t nr_stored = 0;

	if (!profile->nr_stacks)
		return 0;
	for (size_t i = 0; i < profile->nr_stacks; i++)
		nr_stored += profile->stacks[i].depth + 1;
	flame->rows = calloc(profile->nr_stacks, sizeof(*flame->rows));
	flame->storage = calloc(nr_stored, sizeof(*flame->storage));
	if (!flame->rows || !flame->storage || add_rows(flame, profile) ||
	    rank_frames(flame, nr_stored, by_name))
		return -ENOMEM;
	qsort(flame->rows, flame->nr_rows, sizeof(*flame->rows), compare_rows);
	return 0;
}

void flame__release(struct flame *flame)
{
	for (size_t i = 0; i < flame->nr_frames; i++)
		free(flame->frames[i].name);
	free(flame->frames);
	free(flame->rows);
	free(flame->storage);
}
