// SPDX-License-Identifier: GPL-2.0-only
#include "perfdata/sample.h"

#include "perfdata/cursor.h"
#include "perfdata/swap.h"

#define BRANCH_COUNTERS (1U << 19)
#define HAS(type, field) (!!((type)&PERF_SAMPLE_##field))
#define TRAILER_FIELDS                                                                 \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

/* One walk both decodes and swaps. It is inlined twice, so that decoding pays nothing for that. */
#define WALK static inline __attribute__((always_inline))

WALK uint32_t take_u32(struct cursor *in)
{
	void *at = (void *)in->at;
	uint32_t value = cursor__u32(in);

	if (in->swap && !in->overrun)
		store_u32(at, value);
	return value;
}

WALK const unaligned_u64 *take_words(struct cursor *in, uint64_t count, size_t words_each)
{
	unaligned_u64 *words = (void *)cursor__array(in, count, words_each * sizeof(uint64_t));

	for (size_t i = 0; in->swap && words && i < count * words_each; i++)
		words[i] = bswap_64(words[i]);
	return words;
}

WALK uint64_t take_if(struct cursor *in, uint64_t present)
{
	const unaligned_u64 *word = present ? take_words(in, 1, 1) : NULL;

	return word ? *word : 0;
}

WALK struct sample_bytes take_bytes(struct cursor *in, uint64_t size)
{
	return (struct sample_bytes){ cursor__take(in, size), size };
}

/* The fields that a sample and a trailer share come in the same order in both. */
WALK void take_identity(struct cursor *in, uint64_t type, struct sample *out)
{
	out->pid = HAS(type, TID) ? (int32_t)take_u32(in) : -1;
	out->tid = HAS(type, TID) ? (int32_t)take_u32(in) : -1;
	out->time = take_if(in, HAS(type, TIME));
	out->addr = take_if(in, HAS(type, ADDR));
	if (HAS(type, ID))
		out->id = take_if(in, true);
	out->stream_id = take_if(in, HAS(type, STREAM_ID));
	out->cpu = HAS(type, CPU) ? (int32_t)take_u32(in) : -1;
	if (HAS(type, CPU))
		take_u32(in);
}

WALK void take_read(struct cursor *in, bool present, uint64_t format, struct sample *out)
{
	size_t extra = !!(format & PERF_FORMAT_ID) + !!(format & PERF_FORMAT_LOST);
	bool group = present && format & PERF_FORMAT_GROUP;

	out->read_format = format = present ? format : 0;
	out->nr_values = group ? take_if(in, true) : present;
	out->values = present && !group ? take_words(in, 1, 1) : NULL;
	out->time_enabled = take_if(in, format & PERF_FORMAT_TOTAL_TIME_ENABLED);
	out->time_running = take_if(in, format & PERF_FORMAT_TOTAL_TIME_RUNNING);
	if (group)
		out->values = take_words(in, out->nr_values, 1 + extra);
	else if (present)
		take_words(in, extra, 1);
}

WALK void take_branches(struct cursor *in, bool present, uint64_t type, struct sample *out)
{
	static const uint8_t flag_widths[] = { 1, 1, 1, 1, 16, 4, 2, 4, 3, 0 };
	uint64_t count = take_if(in, present);

	out->nr_branches = count;
	out->branch_index = take_if(in, present && type & PERF_SAMPLE_BRANCH_HW_INDEX);
	out->branches = present ? take_words(in, count, 3) : NULL;
	for (size_t i = 0; in->swap && out->branches && i < count; i++) {
		unaligned_u64 *flags = (unaligned_u64 *)&out->branches[3 * i + 2];

		*flags = bitfields__swap(*flags, flag_widths);
	}
	out->branch_counters = present && type & BRANCH_COUNTERS ? take_words(in, count, 1) : NULL;
}

WALK void take_regs(struct cursor *in, bool present, uint64_t mask, struct sample_regs *out)
{
	out->abi = take_if(in, present);
	out->mask = out->abi ? mask : 0;
	out->count = out->abi ? __builtin_popcountll(mask) : 0;
	out->values = out->abi ? take_words(in, out->count, 1) : NULL;
}

WALK void take_stack(struct cursor *in, bool present, struct sample_bytes *out)
{
	uint64_t size = take_if(in, present), filled;

	out->data = size ? cursor__take(in, size) : NULL;
	filled = take_if(in, size);
	in->overrun |= filled > size;
	out->size = filled;
}

WALK void take_sample(struct cursor *in, const struct perf_event_attr *attr, struct sample *out)
{
	uint64_t type = attr->sample_type;

	out->fields = type;
	out->id = take_if(in, HAS(type, IDENTIFIER));
	out->ip = take_if(in, HAS(type, IP));
	take_identity(in, type, out);
	if (HAS(type, PERIOD))
		out->period = take_if(in, true);
	else
		out->period = attr->freq ? 1 : attr->sample_period;
	take_read(in, HAS(type, READ), attr->read_format, out);
	out->nr_frames = take_if(in, HAS(type, CALLCHAIN));
	out->frames = HAS(type, CALLCHAIN) ? take_words(in, out->nr_frames, 1) : NULL;
	out->raw = HAS(type, RAW) ? take_bytes(in, take_u32(in)) : (struct sample_bytes){ 0 };
	take_branches(in, HAS(type, BRANCH_STACK), attr->branch_sample_type, out);
	take_regs(in, HAS(type, REGS_USER), attr->sample_regs_user, &out->user_regs);
	take_stack(in, HAS(type, STACK_USER), &out->stack);
	out->weight = take_if(in, HAS(type, WEIGHT_TYPE));
	out->data_source = take_if(in, HAS(type, DATA_SRC));
	out->transaction = take_if(in, HAS(type, TRANSACTION));
	take_regs(in, HAS(type, REGS_INTR), attr->sample_regs_intr, &out->intr_regs);
	out->phys_addr = take_if(in, HAS(type, PHYS_ADDR));
	out->cgroup = take_if(in, HAS(type, CGROUP));
	out->data_page_size = take_if(in, HAS(type, DATA_PAGE_SIZE));
	out->code_page_size = take_if(in, HAS(type, CODE_PAGE_SIZE));
	out->aux = HAS(type, AUX) ? take_bytes(in, take_if(in, true)) : (struct sample_bytes){ 0 };
}

/* 0 if the event's records have none, or this one is too short for it. */
static size_t trailer_size(const struct perf_event_attr *attr, size_t body_size)
{
	size_t size = __builtin_popcountll(attr->sample_type & TRAILER_FIELDS) * sizeof(uint64_t);

	return attr->sample_id_all && size <= body_size ? size : 0;
}

static size_t take_trailer(struct cursor *in, const struct perf_event_attr *attr,
			   struct sample *out)
{
	size_t size = trailer_size(attr, in->left);

	cursor__take(in, in->left - size);
	out->fields = size ? attr->sample_type & TRAILER_FIELDS : 0;
	take_identity(in, out->fields, out);
	if (HAS(out->fields, IDENTIFIER))
		out->id = take_if(in, true);
	return size;
}

/* Events may differ in their fields, but must agree on where the id is; so ask the first. */
WALK int find_event(const struct header *header, uint32_t record_type, const uint8_t *body,
		    size_t size, bool swap)
{
	const struct perf_event_attr *first;
	uint64_t type, id;
	size_t words;

	if (header->nr_events <= 1)
		return (int)header->nr_events - 1;
	first = &header->events[0].attr;
	type = first->sample_type;
	if (!HAS(type, IDENTIFIER) && !HAS(type, ID))
		return 0;

	if (record_type == PERF_RECORD_SAMPLE) {
		words = HAS(type, IDENTIFIER) ?
				0 :
				HAS(type, IP) + HAS(type, TID) + HAS(type, TIME) + HAS(type, ADDR);
		if (8 * (words + 1) > size)
			return -1;
		id = load_u64(body + 8 * words);
	} else {
		words = HAS(type, IDENTIFIER) ? 1 : 1 + HAS(type, STREAM_ID) + HAS(type, CPU);
		if (!first->sample_id_all || 8 * words > size)
			return 0;
		id = load_u64(body + size - 8 * words);
	}
	/* Records that a tool made up have id 0, and the first event's layout. */
	return id ? header__find_event(header, swap ? bswap_64(id) : id) : 0;
}

void sample__place(const struct header *header, struct record *record)
{
	const uint8_t *body = record->data + RECORD_HEAD;
	size_t size = record->size - RECORD_HEAD, at;
	const struct perf_event_attr *attr;
	uint64_t type;

	record->event = find_event(header, record->type, body, size, false);
	if (record->event < 0)
		return;
	attr = &header->events[record->event].attr;
	type = attr->sample_type;
	if (record->type == PERF_RECORD_SAMPLE)
		at = 8 * (HAS(type, IDENTIFIER) + HAS(type, IP) + HAS(type, TID));
	else
		at = size - trailer_size(attr, size) + 8 * HAS(type, TID);
	if (HAS(type, TIME) && at + 8 <= size && load_u64(body + at) != UINT64_MAX)
		record->time = load_u64(body + at);
}

int sample__decode(const struct header *header, const struct record *record, struct sample *sample,
		   struct error *err)
{
	struct cursor in = { .at = record->data + RECORD_HEAD, .left = record->size - RECORD_HEAD };

	if (record->type != PERF_RECORD_SAMPLE) {
		struct cursor trailer = in;

		*sample = (struct sample){ .pid = -1, .tid = -1, .cpu = -1 };
		if (record->event >= 0)
			take_trailer(&trailer, &header->events[record->event].attr, sample);
		return 0;
	}
	if (record->event < 0)
		return record__fault(record, err, "finding its event", "no event has its id");
	take_sample(&in, &header->events[record->event].attr, sample);
	if (in.overrun)
		return record__fault(record, err, "decoding the sample",
				     "the fields of event '%s' do not fit in it",
				     header->events[record->event].name ?: "");
	return 0;
}

/* Of another record it swaps the trailer. Returns how many bytes at the end that was. */
static size_t sample__swap(const struct header *header, uint8_t *data)
{
	struct cursor in = { .at = data + RECORD_HEAD, .swap = true };
	struct perf_event_header head;
	struct sample sample;
	int event;

	memcpy(&head, data, sizeof(head));
	in.left = head.size - sizeof(head);
	event = find_event(header, head.type, in.at, in.left, true);
	if (event < 0)
		return 0;
	if (head.type != PERF_RECORD_SAMPLE) {
		struct cursor trailer = in;

		return take_trailer(&trailer, &header->events[event].attr, &sample);
	}
	take_sample(&in, &header->events[event].attr, &sample);
	return head.size - sizeof(head);
}

void sample__swap_record(const struct header *header, uint8_t *data)
{
	struct perf_event_header head;
	size_t done;

	memcpy(&head, data, sizeof(head));
	done = head.type < RECORD_FIRST_TOOL ? sample__swap(header, data) : 0;
	record__swap_body(data, head.size - sizeof(head) - done);
}
