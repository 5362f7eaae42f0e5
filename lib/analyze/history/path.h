/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A path is a stack's functions in the order of their worth: the leaf, its caller, then the others
 * from the root down, and PATH_END. To fold a stack is to cut its path short, so a folded one
 * keeps its place in a flame graph, and its leaf and caller, and loses the frames between.
 */
#pragma once

#include "base/buf.h"

#define PATH_END 0
/* In a stack, in place of the frames that were folded away. */
#define FOLDED_FUNCTION 0
#define FOLDED_NAME "[folded]"
#define MAX_PATH_LENGTH 16384

static inline bool path__is_whole(const uint32_t *steps, size_t length)
{
	return steps[length - 1] == PATH_END;
}

/* frames has the leaf first. Writes depth + 1 steps. */
void path__from_stack(const uint32_t *frames, size_t depth, uint32_t *steps);
/* Writes at most length + 1 frames, and gives how many. */
size_t path__to_stack(const uint32_t *steps, size_t length, uint32_t *frames);

/* Steps are stored as LEB128. Appends at least two to out, or gives -ENOMEM or -EBADMSG. */
int path__decode(const void *data, size_t size, struct buf *out, size_t *length);
