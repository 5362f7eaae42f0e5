// SPDX-License-Identifier: GPL-2.0-only
#include "recorder/flight_buffer.h"

int past__add(struct past *past, struct stream_file *file, struct buf *records, size_t limit)
{
	struct stream_file *files = reallocarray(past->files, past->nr + 1, sizeof(*files));
	struct buf *bufs = reallocarray(past->records, past->nr + 1, sizeof(*bufs));

	past->files = files ? files : past->files;
	past->records = bufs ? bufs : past->records;
	if (!files || !bufs) {
		stream_file__release(file);
		return -ENOMEM;
	}
	files[past->nr] = *file;
	bufs[past->nr] = TAKE(*records, (struct buf){ 0 });
	past->size += bufs[past->nr++].size;
	past->next_id_set++;

	/* Each snapshot ends a segment too, so their number needs a bound of its own. */
	while (past->nr > 1 && (past->size > limit || past->nr > 16 * PAST_SEGMENTS))
		past__forget(past, 1);
	return 0;
}

void past__forget(struct past *past, size_t nr)
{
	if (!nr)
		return;
	for (size_t i = 0; i < nr; i++) {
		past->size -= past->records[i].size;
		buf__release(&past->records[i]);
		stream_file__release(&past->files[i]);
	}
	past->nr -= nr;
	memmove(past->files, past->files + nr, past->nr * sizeof(*past->files));
	memmove(past->records, past->records + nr, past->nr * sizeof(*past->records));
}

void past__release(struct past *past)
{
	past__forget(past, past->nr);
	free(TAKE_PTR(past->files));
	free(TAKE_PTR(past->records));
}
