// SPDX-License-Identifier: GPL-2.0-only
#include "record/recorder/flight_buffer.h"

int flight_buffer__add(struct flight_buffer *flight, struct stream_file *file, struct buf *records,
		       size_t limit)
{
	struct stream_file *files = reallocarray(flight->files, flight->nr + 1, sizeof(*files));
	struct buf *bufs = reallocarray(flight->records, flight->nr + 1, sizeof(*bufs));

	flight->files = files ? files : flight->files;
	flight->records = bufs ? bufs : flight->records;
	if (!files || !bufs) {
		stream_file__release(file);
		return -ENOMEM;
	}
	files[flight->nr] = *file;
	bufs[flight->nr] = TAKE(*records, (struct buf){ 0 });
	flight->size += bufs[flight->nr++].size;
	flight->next_id_set++;

	/* Each snapshot ends a segment too, so their number needs a bound of its own. */
	while (flight->nr > 1 && (flight->size > limit || flight->nr > 16 * FLIGHT_SEGMENTS))
		flight_buffer__forget(flight, 1);
	return 0;
}

void flight_buffer__forget(struct flight_buffer *flight, size_t nr)
{
	if (!nr)
		return;
	for (size_t i = 0; i < nr; i++) {
		flight->size -= flight->records[i].size;
		buf__release(&flight->records[i]);
		stream_file__release(&flight->files[i]);
	}
	flight->nr -= nr;
	memmove(flight->files, flight->files + nr, flight->nr * sizeof(*flight->files));
	memmove(flight->records, flight->records + nr, flight->nr * sizeof(*flight->records));
}

void flight_buffer__release(struct flight_buffer *flight)
{
	flight_buffer__forget(flight, flight->nr);
	free(TAKE_PTR(flight->files));
	free(TAKE_PTR(flight->records));
}
