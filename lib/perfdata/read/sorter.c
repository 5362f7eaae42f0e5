// SPDX-License-Identifier: GPL-2.0-only
#include "perfdata/read/sorter.h"

#include "base/compare.h"

struct held_record {
	uint64_t time;
	uint64_t offset;
	const char *file;
	uint32_t at; /* in the bytes, which keep the order of arrival among equal times */
	int16_t event;
	bool packed;
};

_Static_assert(MAX_EVENTS <= INT16_MAX, "an entry holds an event's index");

static struct held_record *entries_of(const struct sorter *sorter)
{
	return (struct held_record *)sorter->entries.data;
}

static size_t count_of(const struct sorter *sorter)
{
	return sorter->entries.size / sizeof(struct held_record);
}

void sorter__release(struct sorter *sorter)
{
	buf__release(&sorter->bytes);
	buf__release(&sorter->spare);
	buf__release(&sorter->entries);
}

static int compare_entries(const void *left, const void *right)
{
	const struct held_record *a = left, *b = right;

	return COMPARE(a->time, b->time) ?: COMPARE(a->at, b->at);
}

static void sort(struct sorter *sorter)
{
	if (sorter->unsorted)
		qsort(sorter->entries.data, count_of(sorter), sizeof(struct held_record),
		      compare_entries);
	sorter->unsorted = false;
}

static void release_until(struct sorter *sorter, uint64_t time)
{
	sort(sorter);
	while (sorter->nr_due < count_of(sorter) && entries_of(sorter)[sorter->nr_due].time <= time)
		sorter->nr_due++;
}

/* Forgets the records that have gone out. */
static void compact(struct sorter *sorter)
{
	size_t left = count_of(sorter) - sorter->nr_due;
	struct buf kept = sorter->spare;

	kept.size = 0;
	for (size_t i = 0; i < left; i++) {
		struct held_record entry = entries_of(sorter)[sorter->nr_due + i];
		const uint8_t *data = sorter->bytes.data + entry.at;

		entry.at = kept.size;
		buf__add(&kept, data, load_u16(data + offsetof(struct perf_event_header, size)));
		entries_of(sorter)[i] = entry;
	}
	sorter->spare = sorter->bytes;
	sorter->bytes = kept;
	sorter->entries.size = kept.failed ? 0 : left * sizeof(struct held_record);
	sorter->next = sorter->nr_due = 0;
}

int sorter__push(struct sorter *sorter, const struct record *record)
{
	struct held_record entry = { record->time,  record->offset, record->file, 0,
				     record->event, record->packed };

	if (sorter->nr_due)
		compact(sorter);
	entry.at = sorter->bytes.size;
	buf__add(&sorter->bytes, record->data, record->size);
	if (!sorter->bytes.failed)
		buf__add(&sorter->entries, &entry, sizeof(entry));
	if (sorter->bytes.failed || sorter->entries.failed)
		return -ENOMEM;

	sorter->unsorted |= record->time < sorter->newest;
	sorter->newest = MAX(sorter->newest, record->time);
	if (sorter->bytes.size + sorter->entries.size > sorter->window) {
		sort(sorter);
		sorter->nr_due = howmany(count_of(sorter), 2);
	}
	return 0;
}

/* A round reads each ring once, so a record may be older than those of one round before, not two.
 */
void sorter__end_round(struct sorter *sorter)
{
	release_until(sorter, sorter->newest_of_last_round);
	sorter->newest_of_last_round = sorter->newest;
}

void sorter__end(struct sorter *sorter)
{
	release_until(sorter, UINT64_MAX);
}

bool sorter__pop(struct sorter *sorter, struct record *record)
{
	struct perf_event_header head;
	const struct held_record *entry;

	if (sorter->next == sorter->nr_due)
		return false;
	entry = &entries_of(sorter)[sorter->next++];
	memcpy(&head, sorter->bytes.data + entry->at, sizeof(head));
	*record = (struct record){
		.data = sorter->bytes.data + entry->at,
		.type = head.type,
		.misc = head.misc,
		.size = head.size,
		.event = entry->event,
		.packed = entry->packed,
		.time = entry->time,
		.offset = entry->offset,
		.file = entry->file,
	};
	sorter->nr_late += entry->time < sorter->last_out;
	sorter->last_out = MAX(sorter->last_out, entry->time);
	return true;
}
