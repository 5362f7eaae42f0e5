// SPDX-License-Identifier: GPL-2.0-only
#include "record/recorder/held_records.h"

#include <sys/mman.h>

static size_t size_with(size_t record_size)
{
	return offsetof(struct waiting_record, record) + ALIGN8(record_size);
}

struct waiting_record *held_records__add(struct held_records *held, size_t record_size)
{
	size_t size = size_with(record_size), used = held->end - held->first;

	if (!held->bytes) {
		void *bytes = mmap(NULL, held->limit, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		if (bytes == MAP_FAILED)
			return NULL;
		/* It holds other processes' stacks. And a huge page would cost 2 MiB for one. */
		madvise(bytes, held->limit, MADV_DONTDUMP);
		madvise(bytes, held->limit, MADV_DONTFORK);
		madvise(bytes, held->limit, MADV_NOHUGEPAGE);
		held->bytes = bytes;
	}
	/* Moving no more than has been removed keeps the cost for each record constant. */
	if (held->first && held->first >= used) {
		memcpy(held->bytes, held->bytes + held->first, used);
		held->first = 0;
		held->end = used;
	}
	if (held->end + size > held->limit)
		return NULL;
	return (struct waiting_record *)(held->bytes + TAKE(held->end, held->end + size));
}

bool held_records__has_room(const struct held_records *held)
{
	return held->end + size_with(UINT16_MAX) <= held->limit ||
	       held->first >= held->end - held->first;
}

struct waiting_record *held_records__next(const struct held_records *held,
					  const struct waiting_record *record)
{
	size_t next = (const uint8_t *)record - held->bytes + size_with(record->record.size);

	return next < held->end ? (struct waiting_record *)(held->bytes + next) : NULL;
}

void held_records__remove_first(struct held_records *held)
{
	held->first += size_with(held_records__first(held)->record.size);
	if (held->first == held->end && !held->keeps_memory)
		held_records__release(held);
}

void held_records__release(struct held_records *held)
{
	if (held->bytes)
		munmap(TAKE_PTR(held->bytes), held->limit);
	held->first = held->end = 0;
}
