// SPDX-License-Identifier: GPL-2.0-only
#include "perfdata/read/record_reader.h"

#include <inttypes.h>
#include <zstd_errors.h>

#include "perfdata/cursor.h"

#define UNPACK_STEP (128 * 1024)
#define FRAMING "reading the record"

void record_reader__release(struct record_reader *records)
{
	input__release(&records->input);
	input__release(&records->unpacked);
	ZSTD_freeDCtx(TAKE_PTR(records->zstd));
}

static inline void read_head(const struct record_reader *records, const uint8_t *at,
			     struct record *record)
{
	struct cursor in = { .at = at, .left = RECORD_HEAD, .swap = records->swap };

	record->data = at;
	record->type = cursor__u32(&in);
	record->misc = cursor__u16(&in);
	record->size = cursor__u16(&in);
}

static inline void take_record(const struct record_reader *records, struct input *from,
			       struct record *record)
{
	record->data = input__at(from);
	if (records->swap) {
		const struct perf_event_header head = { record->type, record->misc, record->size };

		memcpy(input__at(from), &head, sizeof(head));
	}
	input__take(from, record->size);
}

static struct cursor body_of(const struct record_reader *records, const struct record *record)
{
	return (struct cursor){ .at = record->data + RECORD_HEAD,
				.left = record->size - RECORD_HEAD,
				.swap = records->swap };
}

static int torn(const struct record_reader *records, const struct record *record,
		const char *reason, struct error *err)
{
	if (records->input.error)
		return error__errno(err, -records->input.error, "cannot read %s", records->name);
	record__fault(record, err, FRAMING, "%s", reason);
	return RECORDS_TORN;
}

/* A record that the data ends in is a torn tail, unless all that the header promised is there. */
static int cut_short(const struct record_reader *records, const struct record *record,
		     struct error *err)
{
	if (!records->unsized && !records->input.error && records->input.end >= records->promised)
		return record__fault(record, err, FRAMING, "it runs past the end of the data");
	return torn(records, record, "truncated: the file ends inside it", err);
}

ssize_t record_reader__payload(struct record_reader *records, const void **data, struct error *err)
{
	size_t size;

	if (!records->payload_left)
		return 0;
	if (!input__has(&records->input, 1))
		return cut_short(records, &records->last, err);
	size = MIN(records->payload_left, input__held(&records->input));
	*data = input__at(&records->input);
	input__take(&records->input, size);
	records->payload_left -= size;
	return size;
}

static int begin_payload(struct record_reader *records, struct record *record, struct error *err)
{
	struct cursor in = body_of(records, record);
	uint64_t size = record->type == RECORD_AUXTRACE ? cursor__u64(&in) : cursor__u32(&in);

	if (in.overrun)
		return record__fault(record, err, FRAMING, "it is too short to give its length");
	/* Old simpleperf counts its tracing data inside the record. */
	if (record->type == RECORD_TRACING_DATA && size <= in.left)
		return 1;
	if (record->packed)
		return record__fault(record, err, FRAMING, "its payload cannot be compressed");
	if (size > records->input.end - records->input.offset)
		return cut_short(records, record, err);
	record->payload_size = records->payload_left = size;
	records->last = *record;
	return 1;
}

/* Takes a compressed record, of which only size bytes may be there. */
static int begin_chunk(struct record_reader *records, const struct record *record, size_t size,
		       struct error *err)
{
	struct cursor in = body_of(records, record);

	in.left = size - RECORD_HEAD;
	if (record->type == RECORD_COMPRESSED2) {
		uint64_t unpadded = cursor__u64(&in);

		if (size == record->size && (in.overrun || unpadded > in.left))
			return record__fault(record, err, "decompressing",
					     "its data does not fit in it");
		in.left = MIN(in.left, unpadded);
	}
	if (!records->zstd && !(records->zstd = ZSTD_createDCtx()))
		return error__oom(err);
	records->packed = (ZSTD_inBuffer){ in.at, in.left, 0 };
	records->unpacking = true;
	records->chunk_size = 0;
	records->last = *record;
	return 1;
}

static int unpack_more(struct record_reader *records, struct error *err)
{
	ZSTD_outBuffer out = { input__room(&records->unpacked, UNPACK_STEP), UNPACK_STEP, 0 };
	size_t result;

	if (!out.dst)
		return error__oom(err);
	result = ZSTD_decompressStream(records->zstd, &out, &records->packed);
	/* Not to be taken for damage, at which recovery cuts a file. */
	if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
		return error__oom(err);
	if (ZSTD_isError(result) && records->torn_chunk)
		return cut_short(records, &records->last, err);
	if (ZSTD_isError(result))
		return record__fault(&records->last, err, "decompressing", "%s",
				     ZSTD_getErrorName(result));
	records->unpacked.bytes.size += out.pos;
	records->unpacking = records->packed.pos < records->packed.size || out.pos == out.size;
	records->chunk_size += out.pos;
	records->barren = !records->chunk_size;
	if (records->chunk_size > MAX_CHUNK_SIZE)
		return record__fault(&records->last, err, "decompressing",
				     "it holds more than the limit of %d MiB",
				     MAX_CHUNK_SIZE >> 20);
	return 0;
}

/* Gives 0 when the compressed records so far hold no further whole record. */
static int next_unpacked(struct record_reader *records, struct record *record, struct error *err)
{
	struct input *from = &records->unpacked;

	record->packed = true;
	record->offset = records->last.offset;
	for (;;) {
		int ret;

		if (input__held(from) >= RECORD_HEAD) {
			read_head(records, input__at(from), record);
			if (record->size < RECORD_HEAD)
				return record__fault(record, err, FRAMING, "its size is too small");
			if (record__is_compressed(record->type))
				return record__fault(record, err, FRAMING, "it is nested");
			if (record->size <= input__held(from))
				break;
		}
		if (!records->unpacking)
			return records->torn_chunk ? cut_short(records, &records->last, err) : 0;
		ret = unpack_more(records, err);
		if (ret)
			return ret;
	}
	take_record(records, from, record);
	return 1;
}

static bool is_text(const uint8_t *bytes, size_t size)
{
	while (size && ((*bytes >= ' ' && *bytes <= '~') || *bytes == '\n' || *bytes == '\r'))
		bytes++, size--;
	return !size;
}

static bool only_zeros_follow(struct input *input)
{
	for (; input__has(input, 1); input__take(input, 1))
		if (*input__at(input))
			return false;
	return true;
}

static int end_of_data(struct record_reader *records, struct record *record, struct error *err)
{
	struct input *input = &records->input;
	uint8_t head[RECORD_HEAD] = { 0 };

	if (input__held(input)) {
		memcpy(head, input__at(input), input__held(input));
		read_head(records, head, record);
		record->data = NULL;
		return cut_short(records, record, err);
	}
	if (input->error)
		return error__errno(err, -input->error, "cannot read %s", records->name);
	if (input->offset < records->promised) {
		error__set(err, EBADMSG,
			   "%s: at offset %" PRIu64 " (%#" PRIx64 "): reading the records: "
			   "truncated: the header says that they go on to offset %" PRIu64,
			   records->name, input->offset, input->offset, records->promised);
		return RECORDS_TORN;
	}
	if (input__held(&records->unpacked))
		return torn(records, &records->last,
			    "truncated: the data in it ends inside a record", err);
	return 0;
}

/* For a record whose head makes no sense, or that is not all there. */
static int bad_record(struct record_reader *records, struct record *record, struct error *err)
{
	struct input *input = &records->input;
	int ret;

	if (records->unsized && is_text(input__at(input), RECORD_HEAD))
		return torn(records, record,
			    "text follows the records, such as perf's own messages", err);
	if (record->size < RECORD_HEAD) {
		if (records->unsized && !record->size && input__has(input, RECORD_HEAD)) {
			input__take(input, RECORD_HEAD - sizeof(record->size));
			if (only_zeros_follow(input))
				return torn(records, record, "truncated: only zeros follow", err);
		}
		return record__fault(record, err, FRAMING, "its size is too small");
	}
	if (!record__is_compressed(record->type))
		return cut_short(records, record, err);

	/* The zstd blocks that are whole still hold samples. */
	record->data = input__at(input);
	ret = begin_chunk(records, record, input__held(input), err);
	records->torn_chunk = true;
	return ret < 0 ? ret : next_unpacked(records, record, err);
}

static inline int next_stored(struct record_reader *records, struct record *record,
			      struct error *err)
{
	struct input *input = &records->input;

	record->packed = false;
	record->offset = input->offset;
	/* Zeros pass for empty zstd blocks, but perf fails on a record that yields nothing. */
	if (!input__held(&records->unpacked) && !records->barren)
		records->whole_end = input->offset;
	records->barren = false;
	if (!input__has(input, RECORD_HEAD))
		return end_of_data(records, record, err);
	read_head(records, input__at(input), record);
	if (record->size < RECORD_HEAD ||
	    (record->type > UINT16_MAX && records->unsized &&
	     is_text(input__at(input), RECORD_HEAD)) ||
	    !input__has(input, record->size))
		return bad_record(records, record, err);
	take_record(records, input, record);
	return record__is_compressed(record->type) ?
		       begin_chunk(records, record, record->size, err) :
		       1;
}

int record_reader__next(struct record_reader *records, struct record *record, struct error *err)
{
	const void *unwanted;
	int ret = 0;

	while (records->payload_left) {
		ssize_t size = record_reader__payload(records, &unwanted, err);

		if (size < 0)
			return size;
	}
	record->file = records->name;
	record->event = -1;
	record->time = record->payload_size = 0;
	if (records->zstd)
		ret = next_unpacked(records, record, err);
	if (!ret)
		ret = next_stored(records, record, err);
	if (ret > 0 && (record->type == RECORD_AUXTRACE || record->type == RECORD_TRACING_DATA))
		return begin_payload(records, record, err);
	return ret;
}

uint32_t record_reader__peek(struct record_reader *records)
{
	struct record record;

	if (records->unpacking || input__held(&records->unpacked) ||
	    !input__has(&records->input, RECORD_HEAD))
		return 0;
	read_head(records, input__at(&records->input), &record);
	return record.type;
}
