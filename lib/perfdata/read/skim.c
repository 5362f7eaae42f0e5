// SPDX-License-Identifier: GPL-2.0-only
#include "perfdata/read/skim.h"

#include "perfdata/record.h"

#define BEFORE_TIME (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID)
#define BEFORE_ID (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR)
#define LEADING_WORDS                                                                  \
	(PERF_SAMPLE_IDENTIFIER | BEFORE_ID | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD)
#define BYTES_OF(bits) (sizeof(uint64_t) * __builtin_popcountll(bits))

/* Where the samples of one id keep their time and their counts of values and frames. */
struct shape {
	uint64_t id;
	uint32_t event;
	uint16_t time_at;   /* 0 if there is none */
	uint16_t values_at; /* likewise */
	uint16_t value_size;
	uint16_t fixed_size; /* up to the values or the call chain; 0 in an unused entry */
	bool has_frames;
};

void sample_totals__add(struct sample_totals *totals, int event, uint64_t time)
{
	totals->count++;
	if (event >= 0)
		totals->by_event[event]++;
	if (time) {
		totals->first_time = MIN(totals->first_time ?: time, time);
		totals->last_time = MAX(totals->last_time, time);
	}
}

static bool find_shape(const struct header *header, uint64_t id, struct shape *shape)
{
	int event = id ? header__find_event(header, id) : 0;
	uint64_t type, format;

	if (event < 0)
		return false;
	type = header->events[event].attr.sample_type;
	format = header->events[event].attr.read_format;
	if (type & ~(uint64_t)(LEADING_WORDS | PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN))
		return false;

	*shape = (struct shape){
		.id = id,
		.event = event,
		.time_at = type & PERF_SAMPLE_TIME ? RECORD_HEAD + BYTES_OF(type & BEFORE_TIME) : 0,
		.value_size = 8 + BYTES_OF(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST)),
		.fixed_size = RECORD_HEAD + BYTES_OF(type & LEADING_WORDS),
		.has_frames = type & PERF_SAMPLE_CALLCHAIN,
	};
	if (type & PERF_SAMPLE_READ) {
		shape->values_at = format & PERF_FORMAT_GROUP ? shape->fixed_size : 0;
		shape->fixed_size +=
			BYTES_OF(format & READ_TIMES) + (shape->values_at ? 8 : shape->value_size);
	}
	return true;
}

static inline bool fits(const struct shape *shape, const uint8_t *sample, size_t size)
{
	size_t end = shape->fixed_size;

	if (end > size)
		return false;
	if (shape->values_at)
		end += MIN(load_u64(sample + shape->values_at), size) * shape->value_size;
	if (!shape->has_frames)
		return end <= size;
	return end + 8 <= size && load_u64(sample + end) <= (size - end - 8) / 8;
}

/* 0 where every sample is the first event's. */
static size_t id_offset(const struct header *header)
{
	uint64_t type = header->events[0].attr.sample_type;

	if (header->nr_events == 1 || !(type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)))
		return 0;
	return RECORD_HEAD + (type & PERF_SAMPLE_IDENTIFIER ? 0 : BYTES_OF(type & BEFORE_ID));
}

size_t sample_totals__skim(struct sample_totals *totals, const struct header *header,
			   const uint8_t *bytes, size_t size)
{
	/* The first time is held less one, so that a time of 0, which means none, never wins. */
	uint64_t first = totals->first_time - 1, last = totals->last_time, count = 0;
	size_t id_at = header->nr_events ? id_offset(header) : 0, at = 0;
	struct shape shapes[8] = { 0 };

	while (header->nr_events && size - at >= RECORD_HEAD) {
		const uint8_t *sample = bytes + at;
		size_t its_size = load_u16(sample + offsetof(struct perf_event_header, size));
		struct shape *shape;
		uint64_t id, time;

		if (load_u32(sample) != PERF_RECORD_SAMPLE || its_size > size - at ||
		    its_size < id_at + 8)
			break;
		id = id_at ? load_u64(sample + id_at) : 0;
		shape = &shapes[id % ARRAY_SIZE(shapes)];
		if ((shape->id != id || !shape->fixed_size) && !find_shape(header, id, shape))
			break;
		if (!fits(shape, sample, its_size))
			break;
		time = shape->time_at ? load_u64(sample + shape->time_at) : 0;
		if (time == UINT64_MAX)
			break;
		first = MIN(first, time - 1);
		last = MAX(last, time);
		totals->by_event[shape->event]++;
		count++;
		at += its_size;
	}
	totals->count += count;
	totals->first_time = first + 1;
	totals->last_time = last;
	return at;
}
