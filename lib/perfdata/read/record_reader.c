// SPDX-License-Identifier: GPL-2.0-only
#include "perfdata/read/record_reader.h"

#include <inttypes.h>
#include <zstd_errors.h>

#include "perfdata/cursor.h"

#define UNPACK_STEP (128 * 1024)
#define FRAMING "reading the record"

void track__release(struct track *track)
{
	source__release(&track->source);
	source__release(&track->unpacked);
	ZSTD_freeDCtx(TAKE_PTR(track->zstd));
}

static inline void read_head(const struct track *track, const uint8_t *at, struct record *record)
{
	struct cursor in = { .at = at, .left = RECORD_HEAD, .swap = track->swap };

	record->data = at;
	record->type = cursor__u32(&in);
	record->misc = cursor__u16(&in);
	record->size = cursor__u16(&in);
}

static inline void take_record(const struct track *track, struct source *from,
			       struct record *record)
{
	record->data = source__at(from);
	if (track->swap) {
		const struct perf_event_header head = { record->type, record->misc, record->size };

		memcpy(source__at(from), &head, sizeof(head));
	}
	source__take(from, record->size);
}

static struct cursor body_of(const struct track *track, const struct record *record)
{
	return (struct cursor){ .at = record->data + RECORD_HEAD,
				.left = record->size - RECORD_HEAD,
				.swap = track->swap };
}

static int torn(const struct track *track, const struct record *record, const char *reason,
		struct error *err)
{
	if (track->source.error)
		return error__errno(err, -track->source.error, "cannot read %s", track->name);
	record__fault(record, err, FRAMING, "%s", reason);
	return TRACK_TORN;
}

/* A record that the data ends in is a torn tail, unless all that the header promised is there. */
static int cut_short(const struct track *track, const struct record *record, struct error *err)
{
	if (!track->unsized && !track->source.error && track->source.end >= track->promised)
		return record__fault(record, err, FRAMING, "it runs past the end of the data");
	return torn(track, record, "truncated: the file ends inside it", err);
}

ssize_t track__payload(struct track *track, const void **data, struct error *err)
{
	size_t size;

	if (!track->payload_left)
		return 0;
	if (!source__has(&track->source, 1))
		return cut_short(track, &track->last, err);
	size = MIN(track->payload_left, source__held(&track->source));
	*data = source__at(&track->source);
	source__take(&track->source, size);
	track->payload_left -= size;
	return size;
}

static int begin_payload(struct track *track, struct record *record, struct error *err)
{
	struct cursor in = body_of(track, record);
	uint64_t size = record->type == RECORD_AUXTRACE ? cursor__u64(&in) : cursor__u32(&in);

	if (in.overrun)
		return record__fault(record, err, FRAMING, "it is too short to give its length");
	/* Old simpleperf counts its tracing data inside the record. */
	if (record->type == RECORD_TRACING_DATA && size <= in.left)
		return 1;
	if (record->packed)
		return record__fault(record, err, FRAMING, "its payload cannot be compressed");
	if (size > track->source.end - track->source.offset)
		return cut_short(track, record, err);
	record->payload_size = track->payload_left = size;
	track->last = *record;
	return 1;
}

/* Takes a compressed record, of which only size bytes may be there. */
static int begin_chunk(struct track *track, const struct record *record, size_t size,
		       struct error *err)
{
	struct cursor in = body_of(track, record);

	in.left = size - RECORD_HEAD;
	if (record->type == RECORD_COMPRESSED2) {
		uint64_t unpadded = cursor__u64(&in);

		if (size == record->size && (in.overrun || unpadded > in.left))
			return record__fault(record, err, "decompressing",
					     "its data does not fit in it");
		in.left = MIN(in.left, unpadded);
	}
	if (!track->zstd && !(track->zstd = ZSTD_createDCtx()))
		return error__oom(err);
	track->packed = (ZSTD_inBuffer){ in.at, in.left, 0 };
	track->unpacking = true;
	track->chunk_size = 0;
	track->last = *record;
	return 1;
}

static int unpack_more(struct track *track, struct error *err)
{
	ZSTD_outBuffer out = { source__room(&track->unpacked, UNPACK_STEP), UNPACK_STEP, 0 };
	size_t result;

	if (!out.dst)
		return error__oom(err);
	result = ZSTD_decompressStream(track->zstd, &out, &track->packed);
	/* Not to be taken for damage, at which recovery cuts a file. */
	if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
		return error__oom(err);
	if (ZSTD_isError(result) && track->torn_chunk)
		return cut_short(track, &track->last, err);
	if (ZSTD_isError(result))
		return record__fault(&track->last, err, "decompressing", "%s",
				     ZSTD_getErrorName(result));
	track->unpacked.bytes.size += out.pos;
	track->unpacking = track->packed.pos < track->packed.size || out.pos == out.size;
	track->chunk_size += out.pos;
	track->barren = !track->chunk_size;
	if (track->chunk_size > MAX_CHUNK_SIZE)
		return record__fault(&track->last, err, "decompressing",
				     "it holds more than the limit of %d MiB",
				     MAX_CHUNK_SIZE >> 20);
	return 0;
}

/* Gives 0 when the compressed records so far hold no further whole record. */
static int next_unpacked(struct track *track, struct record *record, struct error *err)
{
	struct source *from = &track->unpacked;

	record->packed = true;
	record->offset = track->last.offset;
	for (;;) {
		int ret;

		if (source__held(from) >= RECORD_HEAD) {
			read_head(track, source__at(from), record);
			if (record->size < RECORD_HEAD)
				return record__fault(record, err, FRAMING, "its size is too small");
			if (record__is_compressed(record->type))
				return record__fault(record, err, FRAMING, "it is nested");
			if (record->size <= source__held(from))
				break;
		}
		if (!track->unpacking)
			return track->torn_chunk ? cut_short(track, &track->last, err) : 0;
		ret = unpack_more(track, err);
		if (ret)
			return ret;
	}
	take_record(track, from, record);
	return 1;
}

static bool is_text(const uint8_t *bytes, size_t size)
{
	while (size && ((*bytes >= ' ' && *bytes <= '~') || *bytes == '\n' || *bytes == '\r'))
		bytes++, size--;
	return !size;
}

static bool only_zeros_follow(struct source *source)
{
	for (; source__has(source, 1); source__take(source, 1))
		if (*source__at(source))
			return false;
	return true;
}

static int end_of_data(struct track *track, struct record *record, struct error *err)
{
	struct source *source = &track->source;
	uint8_t head[RECORD_HEAD] = { 0 };

	if (source__held(source)) {
		memcpy(head, source__at(source), source__held(source));
		read_head(track, head, record);
		record->data = NULL;
		return cut_short(track, record, err);
	}
	if (source->error)
		return error__errno(err, -source->error, "cannot read %s", track->name);
	if (source->offset < track->promised) {
		error__set(err, EBADMSG,
			   "%s: at offset %" PRIu64 " (%#" PRIx64 "): reading the records: "
			   "truncated: the header says that they go on to offset %" PRIu64,
			   track->name, source->offset, source->offset, track->promised);
		return TRACK_TORN;
	}
	if (source__held(&track->unpacked))
		return torn(track, &track->last, "truncated: the data in it ends inside a record",
			    err);
	return 0;
}

/* For a record whose head makes no sense, or that is not all there. */
static int bad_record(struct track *track, struct record *record, struct error *err)
{
	struct source *source = &track->source;
	int ret;

	if (track->unsized && is_text(source__at(source), RECORD_HEAD))
		return torn(track, record, "text follows the records, such as perf's own messages",
			    err);
	if (record->size < RECORD_HEAD) {
		if (track->unsized && !record->size && source__has(source, RECORD_HEAD)) {
			source__take(source, RECORD_HEAD - sizeof(record->size));
			if (only_zeros_follow(source))
				return torn(track, record, "truncated: only zeros follow", err);
		}
		return record__fault(record, err, FRAMING, "its size is too small");
	}
	if (!record__is_compressed(record->type))
		return cut_short(track, record, err);

	/* The zstd blocks that are whole still hold samples. */
	record->data = source__at(source);
	ret = begin_chunk(track, record, source__held(source), err);
	track->torn_chunk = true;
	return ret < 0 ? ret : next_unpacked(track, record, err);
}

static inline int next_stored(struct track *track, struct record *record, struct error *err)
{
	struct source *source = &track->source;

	record->packed = false;
	record->offset = source->offset;
	/* Zeros pass for empty zstd blocks, but perf fails on a record that yields nothing. */
	if (!source__held(&track->unpacked) && !track->barren)
		track->whole_end = source->offset;
	track->barren = false;
	if (!source__has(source, RECORD_HEAD))
		return end_of_data(track, record, err);
	read_head(track, source__at(source), record);
	if (record->size < RECORD_HEAD ||
	    (record->type > UINT16_MAX && track->unsized &&
	     is_text(source__at(source), RECORD_HEAD)) ||
	    !source__has(source, record->size))
		return bad_record(track, record, err);
	take_record(track, source, record);
	return record__is_compressed(record->type) ? begin_chunk(track, record, record->size, err) :
						     1;
}

int track__next(struct track *track, struct record *record, struct error *err)
{
	const void *unwanted;
	int ret = 0;

	while (track->payload_left) {
		ssize_t size = track__payload(track, &unwanted, err);

		if (size < 0)
			return size;
	}
	record->file = track->name;
	record->event = -1;
	record->time = record->payload_size = 0;
	if (track->zstd)
		ret = next_unpacked(track, record, err);
	if (!ret)
		ret = next_stored(track, record, err);
	if (ret > 0 && (record->type == RECORD_AUXTRACE || record->type == RECORD_TRACING_DATA))
		return begin_payload(track, record, err);
	return ret;
}

uint32_t track__peek(struct track *track)
{
	struct record record;

	if (track->unpacking || source__held(&track->unpacked) ||
	    !source__has(&track->source, RECORD_HEAD))
		return 0;
	read_head(track, source__at(&track->source), &record);
	return record.type;
}
