// SPDX-License-Identifier: GPL-2.0-only
#include "upload/pyroscope_piece.h"

#include <ctype.h>
#include <stdio.h>

#include "base/labels.h"

/* By default a server takes 16,000 stacks in a profile, and 2 MiB unzipped in one burst. */
#define MOST_STACKS 15000
#define MOST_BYTES (1 << 20)
/* What pprof takes, at most and without their texts. */
enum {
	BYTES_A_FUNCTION = 40,
	BYTES_A_FRAME = 3,
	BYTES_A_VALUE = 10,
	BYTES_A_LABEL = 10
};

struct cutter {
	const struct profile *whole;
	struct profile *piece;
	size_t bytes;
	uint32_t *frame_of; /* the piece's frame for each of the whole's, from 1 */
	/* Stacks of one key come in a run. */
	const struct profile_key *last_key, *key;
	int root;
	uint32_t frames[MAX_STACK_DEPTH + 1];
};

/* Letters, digits and '_', with a number after a name that is taken. NULL without memory. */
static const char *take_name(struct strings *taken, const char *wanted)
{
	char stem[LABEL_KEY_MAX + 1], name[LABEL_KEY_MAX + 1];
	int index;

	snprintf(stem, sizeof(stem), "%s", wanted);
	for (char *c = stem; *c; c++)
		*c = isascii(*c) && isalnum(*c) ? *c : '_';
	memcpy(name, stem, sizeof(name));
	for (uint16_t number = 2; strings__find(taken, name) >= 0; number++)
		snprintf(name, sizeof(name), "%.*s_%u", LABEL_KEY_MAX - 6, stem, number);
	index = strings__add(taken, name);
	return index < 0 ? NULL : taken->items[index];
}

/* As "cpu", CPU time is the profile type that Grafana shows first. */
static bool add_members(struct cutter *cutter)
{
	__attribute__((cleanup(strings__release))) struct strings taken = { 0 };

	for (size_t i = 0; i < cutter->whole->nr_members; i++) {
		const struct profile_member *member = &cutter->whole->members[i];
		bool is_cpu = member->derived || (!strcmp(member->name, "cpu-clock") &&
						  !cutter->whole->members->derived);
		const char *name = take_name(&taken, is_cpu ? "cpu" : member->name);

		if (!name || profile__member(cutter->piece, name, member->unit) < 0)
			return false;
		cutter->piece->members[i].read = member->read;
	}
	return true;
}

static bool rename_labels(const char *labels, struct buf *renamed)
{
	/* The request's own labels would hide a sample's. */
	static const char *const reserved[] = { "host", "service_name", "pyroscope_spy" };
	__attribute__((cleanup(strings__release))) struct strings taken = { 0 };
	struct label label;

	for (size_t i = 0; i < ARRAY_SIZE(reserved); i++)
		if (!take_name(&taken, reserved[i]))
			return false;
	while (labels__next(&labels, &label)) {
		const char *name = take_name(&taken, label.key);

		if (!name)
			return false;
		labels__set(renamed, name, label.value);
	}
	return !renamed->failed;
}

static bool use_key(struct cutter *cutter, const struct profile_key *key)
{
	autobuf struct buf labels = { 0 };

	if (TAKE(cutter->last_key, key) == key)
		return true;
	if (!rename_labels(key->values[DIM_LABELS], &labels))
		return false;
	cutter->bytes += labels.size + strlen(key->values[DIM_COMM]) + BYTES_A_FUNCTION;
	cutter->key =
		profile__key(cutter->piece,
			     &(struct profile_key){ .values[DIM_LABELS] = labels__text(&labels) });
	cutter->root = profile__frame(
		cutter->piece,
		&(struct location){ .binary = "",
				    .function = *key->values[DIM_COMM] ? key->values[DIM_COMM] :
									 UNKNOWN_NAME });
	return cutter->key && cutter->root >= 0;
}

static bool use_frame(struct cutter *cutter, uint32_t index)
{
	const struct location *location = &cutter->whole->frames[index];
	int frame;

	if (cutter->frame_of[index])
		return true;
	frame = profile__frame(cutter->piece, location);
	cutter->frame_of[index] = frame + 1;
	cutter->bytes += strlen(location->function) + strlen(location->binary) + BYTES_A_FUNCTION;
	return frame >= 0;
}

static bool add_stack(struct cutter *cutter, size_t index)
{
	const struct profile *whole = cutter->whole;
	const struct profile_stack *stack = &whole->stacks[index];
	uint32_t depth = MIN(stack->depth, MAX_STACK_DEPTH);
	int added;

	if (!use_key(cutter, stack->key))
		return false;
	for (uint32_t i = 0; i < depth; i++) {
		if (!use_frame(cutter, stack->frames[i]))
			return false;
		cutter->frames[i] = cutter->frame_of[stack->frames[i]] - 1;
	}
	cutter->frames[depth++] = cutter->root;
	added = profile__stack(cutter->piece, cutter->key, cutter->frames, depth);
	if (added < 0)
		return false;
	for (size_t i = 0; i < whole->nr_members; i++)
		profile__add_weight(cutter->piece, added, i, whole->members[i].weights[index], 0);
	cutter->bytes += (size_t)depth * BYTES_A_FRAME + whole->nr_members * BYTES_A_VALUE +
			 labels__count(stack->key->values[DIM_LABELS]) * BYTES_A_LABEL;
	return true;
}

struct profile *pyroscope_piece__cut(const struct profile *whole, size_t *next)
{
	CLEANUP(profile__free) struct profile *piece = profile__new(0);
	autofree uint32_t *frame_of = calloc(whole->nr_frames + 1, sizeof(*frame_of));
	struct cutter cutter = { whole, piece, .frame_of = frame_of };

	if (!piece || !frame_of || !add_members(&cutter) ||
	    strings__add_all(&piece->fallbacks, &whole->fallbacks))
		return NULL;
	piece->quality = whole->quality;
	while (*next < whole->nr_stacks && piece->nr_stacks < MOST_STACKS &&
	       cutter.bytes < MOST_BYTES)
		if (!add_stack(&cutter, (*next)++))
			return NULL;
	return TAKE_PTR(piece);
}
