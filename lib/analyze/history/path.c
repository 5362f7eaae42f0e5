// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/history/path.h"

#include "base/cleanup.h"

/* The leaf and its caller. */
#define NEAR_FRAMES 2

void path__from_stack(const uint32_t *frames, size_t depth, uint32_t *steps)
{
	for (size_t i = 0; i < depth; i++)
		steps[i] = frames[i < NEAR_FRAMES ? i : depth - 1 - (i - NEAR_FRAMES)];
	steps[depth] = PATH_END;
}

size_t path__to_stack(const uint32_t *steps, size_t length, uint32_t *frames)
{
	bool whole = path__is_whole(steps, length);
	size_t known = length - whole, depth;

	for (depth = 0; depth < MIN(known, NEAR_FRAMES); depth++)
		frames[depth] = steps[depth];
	if (!whole)
		frames[depth++] = FOLDED_FUNCTION;
	for (size_t i = known; i > NEAR_FRAMES; i--)
		frames[depth++] = steps[i - 1];
	return depth;
}

int path__decode(const void *data, size_t size, struct buf *out, size_t *length)
{
	uint32_t *steps = buf__reserve(out, (size + 1) * sizeof(*steps)), step = 0;
	unsigned int shift = 0;
	size_t count = 0;

	if (!steps)
		return -ENOMEM;
	for (const uint8_t *at = data; size--; at++) {
		if (shift > 28 || (count && steps[count - 1] == PATH_END))
			return -EBADMSG;
		step |= (uint32_t)(*at & 0x7f) << shift;
		shift = *at & 0x80 ? shift + 7 : 0;
		if (!shift)
			steps[count++] = TAKE(step, 0);
	}
	if (shift || count < 2 || count > MAX_PATH_LENGTH)
		return -EBADMSG;
	out->size += count * sizeof(*steps);
	*length = count;
	return 0;
}
