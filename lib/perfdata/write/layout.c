// SPDX-License-Identifier: GPL-2.0-only
#include "perfdata/write/layout.h"

#include "base/io.h"
#include "perfdata/feature.h"

#define HEAD_SIZE sizeof(struct perf_event_header)
#define MAX_BODY (RECORD_MAX_SIZE - 7 - HEAD_SIZE)

static void add_head(struct buf *out, uint32_t type, size_t body_size)
{
	const struct perf_event_header head = { .type = type, .size = HEAD_SIZE + body_size };

	buf__add(out, &head, sizeof(head));
}

static void add_padded(struct buf *out, const struct buf *bytes)
{
	buf__add(out, bytes->data, bytes->size);
	buf__add_zeros(out, ALIGN8(bytes->size) - bytes->size);
	out->failed |= bytes->failed;
}

static void add_feature_record(struct buf *out, uint64_t feature, const struct buf *bytes)
{
	add_head(out, RECORD_FEATURE, sizeof(feature) + ALIGN8(bytes->size));
	buf__add_u64(out, feature);
	add_padded(out, bytes);
}

/* The data itself follows the record, outside its size. */
static void add_tracing_head(struct buf *out, size_t size)
{
	add_head(out, RECORD_TRACING_DATA, 2 * sizeof(uint32_t));
	buf__add_u32(out, ALIGN8(size));
	buf__add_u32(out, 0);
}

static int add_attr_records(const struct header *header, struct buf *out, struct error *err)
{
	size_t attr_size = header__attr_size(header);

	for (size_t i = 0; i < header->nr_events; i++) {
		const struct header_event *event = &header->events[i];
		size_t ids_size = event->nr_ids * sizeof(uint64_t);

		if (attr_size + ids_size > MAX_BODY)
			return error__set(err, E2BIG,
					  "event '%s' has %zu ids, and a pipe holds at most %zu",
					  event->name ?: "", event->nr_ids,
					  (MAX_BODY - attr_size) / sizeof(uint64_t));
		add_head(out, RECORD_ATTR, attr_size + ids_size);
		header_event__write_attr(event, attr_size, out);
		buf__add(out, event->ids, ids_size);
	}
	return 0;
}

/* For more events than one record can name. */
static void add_name_records(const struct header *header, struct buf *out)
{
	for (size_t i = 0; i < header->nr_events; i++) {
		const struct header_event *event = &header->events[i];
		struct buf name = { .data = (uint8_t *)event->name };

		if (!event->name || !event->nr_ids)
			continue;
		name.size = strlen(event->name) + 1;
		if (name.size > MAX_BODY - 2 * sizeof(uint64_t))
			continue;
		add_head(out, RECORD_EVENT_UPDATE, 2 * sizeof(uint64_t) + ALIGN8(name.size));
		buf__add_u64(out, UPDATE_NAME);
		buf__add_u64(out, event->ids[0]);
		add_padded(out, &name);
	}
}

static void add_feature_records(const struct header *header, struct buf *out)
{
	const size_t room = MAX_BODY - sizeof(uint64_t);

	/* perf refuses a pipe with a feature past its own last, and reads these from a file only.
	 */
	for (unsigned int feature = FEATURE_HOSTNAME; feature < FEATURE_END_MARKER; feature++) {
		autobuf struct buf bytes = { 0 };

		if (feature == FEATURE_AUXTRACE || feature == FEATURE_DIR_FORMAT ||
		    !feature__write(header, feature, &bytes))
			continue;
		if (feature == FEATURE_EVENT_DESC && bytes.size > room) {
			/* One id is enough to tell which event a name is for. */
			bytes.size = 0;
			feature__write_events(header, 1, &bytes);
		}
		if (bytes.size <= room || bytes.failed)
			add_feature_record(out, feature, &bytes);
		else if (feature == FEATURE_EVENT_DESC)
			add_name_records(header, out);
	}
	add_feature_record(out, FEATURE_END_MARKER, &(struct buf){ 0 });
}

int layout__preamble(const struct header *header, struct buf *out, struct error *err)
{
	const struct pipe_header start = { FORMAT_MAGIC, sizeof(start) };
	const struct buf *tracing = header__feature(header, FEATURE_TRACING_DATA);
	int ret;

	buf__add(out, &start, sizeof(start));
	ret = add_attr_records(header, out, err);
	if (ret)
		return ret;
	add_feature_records(header, out);
	if (tracing && tracing->size) {
		add_tracing_head(out, tracing->size);
		add_padded(out, tracing);
	}
	feature__write(header, FEATURE_BUILD_ID, out);
	return out->failed ? error__oom(err) : 0;
}

/*
 * What follows the records of a sealed file. Until the file header is written, the file is still
 * read as a pipe, so each part is dressed as a record that does no harm there.
 */
struct tail {
	uint64_t offset;
	struct buf bytes;
};

/* Adds a part inside a FINISHED_ROUND, whose body no reader looks at. */
static struct section tail__wrap(struct tail *tail, const struct buf *part)
{
	struct section section = { .size = part->size };

	if (part->size <= MAX_BODY)
		add_head(&tail->bytes, RECORD_FINISHED_ROUND, ALIGN8(part->size));
	section.offset = tail->offset + tail->bytes.size;
	add_padded(&tail->bytes, part);
	return section;
}

static struct section tail__add_feature(struct tail *tail, unsigned int feature,
					const struct buf *part)
{
	struct section section = { .size = part->size };

	/* These two outgrow a record, but have a form of their own in a pipe. */
	if (feature == FEATURE_TRACING_DATA)
		add_tracing_head(&tail->bytes, part->size);
	else if (feature != FEATURE_BUILD_ID)
		return tail__wrap(tail, part);
	section.offset = tail->offset + tail->bytes.size;
	add_padded(&tail->bytes, part);
	return section;
}

static void tail__add_features(struct tail *tail, const struct header *header,
			       struct file_header *start)
{
	struct buf parts[FEATURE_BITS] = { 0 };
	size_t count = 0, entry = HEAD_SIZE;

	for (unsigned int feature = 0; feature < FEATURE_BITS; feature++) {
		bool written = feature__write(header, feature, &parts[feature]);

		feature_bits__set(start->features, feature, written);
		count += written;
	}
	add_head(&tail->bytes, RECORD_FINISHED_ROUND, count * sizeof(struct section));
	buf__add_zeros(&tail->bytes, count * sizeof(struct section));

	for (unsigned int feature = 0; feature < FEATURE_BITS; feature++) {
		if (feature_bits__has(start->features, feature)) {
			struct section section = tail__add_feature(tail, feature, &parts[feature]);

			if (!tail->bytes.failed)
				memcpy(tail->bytes.data + entry, &section, sizeof(section));
			entry += sizeof(section);
		}
		buf__release(&parts[feature]);
	}
}

static void tail__add_attrs(struct tail *tail, const struct header *header,
			    struct file_header *start)
{
	size_t attr_size = header__attr_size(header);
	autobuf struct buf attrs = { 0 };

	for (size_t i = 0; i < header->nr_events; i++) {
		const struct header_event *event = &header->events[i];
		const struct buf ids = { .data = (uint8_t *)event->ids,
					 .size = event->nr_ids * sizeof(uint64_t) };
		struct section section = tail__wrap(tail, &ids);

		header_event__write_attr(event, attr_size, &attrs);
		buf__add(&attrs, &section, sizeof(section));
	}
	start->attr_size = attr_size + sizeof(struct section);
	start->attrs = tail__wrap(tail, &attrs);
}

int layout__finish_seal(int fd, uint64_t data_end, struct error *err)
{
	const struct perf_event_header round = { RECORD_FINISHED_ROUND, 0, HEAD_SIZE };
	int ret = io__pwrite(fd, &round, sizeof(round), data_end);

	if (!ret && fdatasync(fd))
		ret = -errno;
	return ret ? error__errno(err, -ret, "cannot finish sealing the file") : 0;
}

int layout__seal(int fd, const struct header *header, uint64_t data_offset,
		 const struct checksum *body, struct error *err)
{
	const uint64_t data_end = body->size;
	/* The feature table must follow the data, so the head of its wrapper is the last record. */
	struct file_header start = {
		.magic = FORMAT_MAGIC,
		.size = sizeof(start),
		.data = { data_offset, data_end + HEAD_SIZE - data_offset },
	};
	struct tail tail = { .offset = data_end };
	struct pipe_header found;
	int ret;

	if (data_offset < sizeof(start) || data_end < data_offset)
		return error__set(err, EINVAL, "the records leave no room for the file's header");
	tail__add_features(&tail, header, &start);
	tail__add_attrs(&tail, header, &start);
	checksum__seal(body, &start, &tail.bytes);

	ret = tail.bytes.failed ? -ENOMEM : 0;
	/* Cut first, so that no stale bytes follow a part of the tail; but never under a header. */
	if (!ret && !io__pread(fd, &found, sizeof(found), 0) && found.size == sizeof(found) &&
	    ftruncate(fd, data_end))
		ret = -errno;
	if (!ret)
		ret = io__pwrite(fd, tail.bytes.data, tail.bytes.size, data_end);
	if (!ret && ftruncate(fd, data_end + tail.bytes.size))
		ret = -errno;
	buf__release(&tail.bytes);
	if (!ret && fdatasync(fd))
		ret = -errno;
	if (ret)
		return error__errno(err, -ret, "cannot write the file's features");

	ret = io__pwrite(fd, &start, sizeof(start), 0);
	if (ret)
		return error__errno(err, -ret, "cannot write the file's header");
	return layout__finish_seal(fd, data_end, err);
}
