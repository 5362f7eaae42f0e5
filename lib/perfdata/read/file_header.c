// SPDX-License-Identifier: GPL-2.0-only
/* Reads the header of a file in file layout: its attrs, ids and feature sections. */
#include <inttypes.h>
#include <stdarg.h>

#include "base/io.h"
#include "perfdata/checksum.h"
#include "perfdata/cursor.h"
#include "perfdata/feature.h"
#include "perfdata/read/header_reader.h"
#include "perfdata/swap.h"

/* Headers grew by the table of event types, and then by the feature bitmap. */
#define OLDEST_HEADER offsetof(struct file_header, event_types)
#define EVENT_TYPE_NAME 64

struct file {
	struct header_reader *headers;
	struct record_reader *records;
	struct file_header start;
	uint64_t size;
	bool swap;
};

static printf_like(5, 6) int fault(const struct file *file, struct error *err, uint64_t offset,
				   const char *stage, const char *fmt, ...)
{
	char reason[256];
	va_list args;

	va_start(args, fmt);
	vsnprintf(reason, sizeof(reason), fmt, args);
	va_end(args);
	return error__set(err, EBADMSG, "%s: at offset %" PRIu64 " (%#" PRIx64 "): reading %s: %s",
			  file->headers->name, offset, offset, stage, reason);
}

static bool holds(const struct file *file, struct section section)
{
	return section.offset <= file->size && section.size <= file->size - section.offset;
}

static int load(const struct file *file, struct section section, struct buf *out, struct error *err)
{
	const struct input *input = &file->records->input;
	void *room;
	int ret;

	out->size = 0;
	room = buf__reserve(out, section.size);
	if (!room)
		return error__oom(err);
	ret = io__pread(input->fd, room, section.size, input->base + section.offset);
	if (ret)
		return error__errno(err, -ret, "cannot read %s", file->headers->name);
	out->size = section.size;
	return 0;
}

static struct cursor cursor_of(const struct file *file, const struct buf *bytes)
{
	return (struct cursor){ .at = bytes->data, .left = bytes->size, .swap = file->swap };
}

static struct section take_section(struct cursor *in)
{
	uint64_t offset = cursor__u64(in);

	return (struct section){ offset, cursor__u64(in) };
}

/* The bitmap is an array of the writer's longs, whose size the file does not give. */
static void take_bitmap(struct cursor *in, uint64_t *bits)
{
	struct cursor narrow = *in;
	uint64_t first = cursor__u32(&narrow), second = cursor__u32(&narrow);
	bool big_endian = in->swap == (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);
	/* Every writer sets some of the first 32 bits, and far fewer of the next. */
	bool longs_are_32 = big_endian && __builtin_popcount(first) > __builtin_popcount(second);

	for (size_t i = 0; i < FEATURE_BITS / 64; i++) {
		bits[i] = cursor__u64(in);
		if (longs_are_32)
			bits[i] = bits[i] << 32 | bits[i] >> 32;
	}
}

static int read_start(struct file *file, struct error *err)
{
	struct input *input = &file->records->input;
	struct cursor in = { .left = input__fill(input, sizeof(file->start)), .swap = file->swap };
	struct file_header *start = &file->start;

	in.at = input__at(input);
	start->magic = cursor__u64(&in);
	start->size = cursor__u64(&in);
	if (start->size < OLDEST_HEADER || start->size > MAX_ATTR_SIZE)
		return fault(file, err, 8, "the header", "no header has a size of %" PRIu64,
			     start->size);
	start->attr_size = cursor__u64(&in);
	start->attrs = take_section(&in);
	start->data = take_section(&in);
	if (start->size >= offsetof(struct file_header, features))
		start->event_types = take_section(&in);
	if (start->size >= sizeof(*start))
		take_bitmap(&in, start->features);
	if (in.overrun)
		return fault(file, err, file->size, "the header",
			     "truncated: the file ends inside it");
	if (start->data.offset < start->size || start->data.offset > INT64_MAX ||
	    start->data.size > INT64_MAX)
		return fault(file, err, offsetof(struct file_header, data), "the header",
			     "no file has %" PRIu64 " bytes of data at offset %" PRIu64,
			     start->data.size, start->data.offset);
	return 0;
}

static int read_event(struct file *file, uint64_t offset, struct buf *bytes, struct error *err)
{
	struct header *header = file->headers->header;
	size_t size = file->start.attr_size - sizeof(struct section), stated;
	int ret = load(file, (struct section){ offset, file->start.attr_size }, bytes, err);
	struct cursor in = cursor_of(file, bytes);
	struct section ids;

	if (ret)
		return ret;
	cursor__take(&in, size);
	ids = take_section(&in);
	if (file->swap)
		attr__swap(bytes->data, size);
	stated = load_u32(bytes->data + offsetof(struct perf_event_attr, size));
	if (stated >= PERF_ATTR_SIZE_VER0)
		size = MIN(size, stated);
	if (header__add_sized_event(header, bytes->data, size, NULL, NULL, 0))
		return error__oom(err);

	if (ids.size && (!holds(file, ids) || header->nr_ids + ids.size / 8 > MAX_IDS))
		return fault(file, err, offset, "the attrs",
			     "%" PRIu64 " ids at offset %" PRIu64
			     " are past the end of the file or the limit of %d",
			     ids.size / 8, ids.offset, MAX_IDS);
	ret = ids.size ? load(file, ids, bytes, err) : 0;
	for (in = cursor_of(file, bytes); !ret && ids.size && in.left >= sizeof(uint64_t);)
		if (header__add_id(header, header->nr_events - 1, cursor__u64(&in)))
			ret = error__oom(err);
	return ret;
}

/*
 * A file that was sealed in place has its attrs at its end. Where that is cut off, the features
 * of the pipe that it once was are still there, between the header and the data.
 */
static int read_old_preamble(struct file *file, struct error *err)
{
	struct record_reader records = { .name = file->records->name,
					 .swap = file->swap,
					 .unsized = true };
	struct record record;
	struct error ignored;

	records.input = (struct input){ .fd = file->records->input.fd,
					.base = file->records->input.base,
					.offset = sizeof(file->start),
					.end = MIN(file->start.data.offset, file->size) };
	while (input__has(&records.input, RECORD_HEAD) &&
	       (record_reader__peek(&records) != RECORD_FEATURE ||
		!load_u16(input__at(&records.input) + offsetof(struct perf_event_header, size))))
		input__take(&records.input, RECORD_HEAD);
	while (record_reader__next(&records, &record, &ignored) > 0 &&
	       record__is_header(record.type)) {
		if (records.swap)
			sample__swap_record(file->headers->header, (uint8_t *)record.data);
		if (header_reader__record(file->headers, &records, &record, &ignored))
			break;
	}
	record_reader__release(&records);
	return header_reader__finish(file->headers, err);
}

static int read_events(struct file *file, struct error *err)
{
	const struct file_header *start = &file->start;
	const uint64_t least = PERF_ATTR_SIZE_VER0 + sizeof(struct section);
	autobuf struct buf bytes = { 0 };
	struct error cut;
	int ret = 0;

	if (start->attr_size < least || start->attr_size > MAX_ATTR_SIZE + sizeof(struct section))
		return fault(file, err, offsetof(struct file_header, attr_size), "the attrs",
			     "an attr size of %" PRIu64 " is outside the limits (%" PRIu64
			     " to %zu)",
			     start->attr_size, least, MAX_ATTR_SIZE + sizeof(struct section));
	if (start->attrs.size / start->attr_size > MAX_EVENTS)
		return fault(file, err, start->attrs.offset, "the attrs",
			     "%" PRIu64 " attrs are more than the limit of %d",
			     start->attrs.size / start->attr_size, MAX_EVENTS);
	if (!holds(file, start->attrs)) {
		fault(file, &cut, start->attrs.offset, "the attrs",
		      "truncated: the file ends at offset %" PRIu64, file->size);
		if (start->attrs.offset > start->data.offset)
			ret = read_old_preamble(file, err);
		if (!ret && !file->headers->header->nr_events) {
			*err = cut;
			return -err->code;
		}
		if (holds(file, start->data) || file->headers->header_only)
			header_reader__fault(file->headers, WARNING_TORN, &cut);
		return ret;
	}
	for (uint64_t i = 0; !ret && i < start->attrs.size / start->attr_size; i++)
		ret = read_event(file, start->attrs.offset + i * start->attr_size, &bytes, err);
	return ret;
}

static int read_event_types(struct file *file, struct error *err)
{
	const size_t each = sizeof(uint64_t) + EVENT_TYPE_NAME;
	struct section section = file->start.event_types;
	autobuf struct buf bytes = { 0 };
	int ret;

	if (!section.size || !holds(file, section) || section.size / each > MAX_EVENTS)
		return 0;
	ret = load(file, section, &bytes, err);
	for (struct cursor in = cursor_of(file, &bytes); !ret && in.left >= each;) {
		uint64_t config = cursor__u64(&in);

		if (header_reader__event_type(file->headers, config,
					      cursor__take(&in, EVENT_TYPE_NAME), EVENT_TYPE_NAME))
			ret = error__oom(err);
	}
	return ret;
}

static int read_feature(struct file *file, unsigned int feature, struct section section,
			struct error *err)
{
	const char *name = feature__name(feature) ?: "UNKNOWN";
	autobuf struct buf bytes = { 0 };
	struct error cut;
	int ret;

	if (section.size && !holds(file, section)) {
		fault(file, &cut, section.offset, "the features",
		      "truncated: feature %s (%u) of size %" PRIu64
		      " runs past the end of the file",
		      name, feature, section.size);
		header_reader__fault(file->headers, WARNING_TORN, &cut);
		return 0;
	}
	file->headers->features_size += section.size;
	if (file->headers->features_size > MAX_FEATURES_SIZE)
		return fault(file, err, section.offset, "the features",
			     "feature %s (%u) of size %" PRIu64
			     " takes them past the limit of %d MiB",
			     name, feature, section.size, MAX_FEATURES_SIZE >> 20);
	ret = load(file, section, &bytes, err);
	return ret ?: header_reader__feature(file->headers, feature, section.offset, &bytes, err);
}

static struct section feature_table(const struct file *file)
{
	struct section table = { file->start.data.offset + file->start.data.size, 0 };

	for (size_t i = 0; i < FEATURE_BITS / 64; i++)
		table.size += __builtin_popcountll(file->start.features[i]) * sizeof(table);
	return table;
}

static int read_features(struct file *file, struct error *err)
{
	struct section table = feature_table(file);
	autobuf struct buf bytes = { 0 };
	struct cursor in;
	struct error cut;
	int ret;

	if (!table.size)
		return 0;
	if (!holds(file, table)) {
		fault(file, &cut, table.offset, "the features",
		      "truncated: the file ends at offset %" PRIu64, file->size);
		/* A cut in the records is told of when it is reached, with the record. */
		if (holds(file, file->start.data) || file->headers->header_only)
			header_reader__fault(file->headers, WARNING_TORN, &cut);
		return 0;
	}
	ret = load(file, table, &bytes, err);
	in = cursor_of(file, &bytes);
	for (unsigned int feature = 0; !ret && feature < FEATURE_BITS; feature++)
		if (feature_bits__has(file->start.features, feature))
			ret = read_feature(file, feature, take_section(&in), err);
	return ret;
}

/* perf fills in the data size as it exits. A file with no records has its feature table there. */
static bool is_unfinished(struct file *file)
{
	struct section table = feature_table(file), first;
	autobuf struct buf bytes = { 0 };
	struct error ignored;
	struct cursor in;

	if (file->start.data.size)
		return false;
	if (!table.size)
		return file->size > table.offset;
	if (!holds(file, table) || load(file, table, &bytes, &ignored))
		return true;
	in = cursor_of(file, &bytes);
	first = take_section(&in);
	return first.offset < table.offset + table.size || !holds(file, first);
}

static int check_sums(struct file *file, struct error *err)
{
	const struct input *input = &file->records->input;
	struct reader_status *status = &file->headers->status;
	struct checksum_verdict verdict;
	struct error damage;
	int ret = checksum__check(input->fd, input->base, file->size, !file->headers->header_only,
				  &verdict);

	if (ret)
		return error__errno(err, -ret, "cannot read %s", file->headers->name);
	status->checksummed = verdict.present;
	status->checksum = verdict.value;
	status->mismatch = verdict.damage;
	/* A cut has taken the checksums with it, and is told of in words of its own. */
	if (!verdict.damage || (!verdict.value && !holds(file, file->start.attrs)))
		return 0;
	fault(file, &damage, verdict.offset, "the checksums",
	      "%s: %s, so any number or name from it may be wrong",
	      verdict.value ? "damaged" : "truncated or damaged", verdict.damage);
	header_reader__fault(file->headers, WARNING_CHECKSUM, &damage);
	status->truncated |= !verdict.value;
	return 0;
}

int header_reader__file(struct header_reader *headers, struct record_reader *records,
			struct error *err)
{
	struct file file = { headers, records, .size = records->input.end, .swap = records->swap };
	const struct section *data = &file.start.data;
	struct error cut;
	int ret = read_start(&file, err);

	if (!ret)
		ret = check_sums(&file, err);
	if (!ret)
		ret = read_events(&file, err);
	if (ret)
		return ret;

	records->unsized = is_unfinished(&file);
	if (records->unsized) {
		fault(&file, &cut, offsetof(struct file_header, data.size), "the header",
		      "truncated: the data size field is 0, as when perf record is killed");
		header_reader__fault(headers, WARNING_TORN, &cut);
	} else {
		records->promised = data->offset + data->size;
		ret = read_features(&file, err);
	}
	input__seek(&records->input, MIN(data->offset, file.size),
		    records->unsized ? file.size : MIN(records->promised, file.size));
	headers->status.data_offset = data->offset;
	if (!ret)
		ret = read_event_types(&file, err);
	return ret ?: header_reader__finish(headers, err);
}
