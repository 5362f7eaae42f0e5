// SPDX-License-Identifier: GPL-2.0-only
#include "perfdata/read/header_reader.h"

#include <inttypes.h>
#include <stdarg.h>

#include "perfdata/cursor.h"
#include "perfdata/event_names.h"
#include "perfdata/feature.h"

/* How long a header-only reader waits to see whether features follow an empty one. */
#define MARKER_PATIENCE_MS 500
/* simpleperf and hiperf number their own features from here. */
#define FIRST_PRIVATE_FEATURE 128
#define STAGE "reading the header"

void header_reader__release(struct header_reader *headers)
{
	header__free(headers->header);
	buf__release(&headers->event_desc);
	buf__release(&headers->group_desc);
	buf__release(&headers->kept);
	for (size_t i = 0; i < headers->status.nr_warnings; i++)
		free(headers->status.warnings[i]);
}

void header_reader__warn(struct header_reader *headers, enum warning_kind kind, const char *fmt,
			 ...)
{
	struct reader_status *status = &headers->status;
	va_list args;

	if (headers->warned & 1U << kind)
		return;
	headers->warned |= 1U << kind;
	va_start(args, fmt);
	if (vasprintf(&status->warnings[status->nr_warnings], fmt, args) >= 0)
		status->nr_warnings++;
	va_end(args);
}

void header_reader__fault(struct header_reader *headers, enum warning_kind kind,
			  const struct error *fault)
{
	if (!headers->status.fault.code)
		headers->status.fault = *fault;
	headers->status.truncated |= kind == WARNING_TORN;
	header_reader__warn(headers, kind, "%s", fault->cause);
}

int header_reader__feature(struct header_reader *headers, uint64_t feature, uint64_t offset,
			   struct buf *bytes, struct error *err)
{
	size_t size = bytes->size;
	struct error fault;
	int ret = 0;

	if (!feature__name(feature)) {
		headers->status.unknown_features++;
		if (headers->status.mode == READER_PIPE || feature < FIRST_PRIVATE_FEATURE)
			header_reader__warn(headers, WARNING_NEW_FEATURE,
					    "%s: feature %" PRIu64
					    " is newer than this program knows; "
					    "unknown features are skipped",
					    headers->name, feature);
	}
	headers->status.compressed |= feature == FEATURE_COMPRESSED;
	if (bytes->failed)
		ret = -ENOMEM;
	else if (feature < FEATURE_BITS)
		ret = feature__read(headers->header, feature, bytes, headers->status.swapped);
	buf__release(bytes);
	if (ret != -EBADMSG)
		return ret ? error__oom(err) : 0;
	error__set(&fault, EBADMSG,
		   "%s: at offset %" PRIu64 " (%#" PRIx64 "), feature %s (%" PRIu64
		   ") of size %zu: "
		   "%s: its fields do not fit in it, or do not fit the events",
		   headers->name, offset, offset, feature__name(feature), feature, size, STAGE);
	header_reader__fault(headers, WARNING_DAMAGED_FEATURE, &fault);
	return 0;
}

/* A held section begins with the offset at which it was found. */
static int take_held(struct header_reader *headers, unsigned int feature, struct buf *held,
		     struct error *err)
{
	uint64_t offset;

	if (held->size < sizeof(offset))
		return held->failed ? error__oom(err) : 0;
	offset = load_u64(held->data);
	held->size -= sizeof(offset);
	memmove(held->data, held->data + sizeof(offset), held->size);
	return header_reader__feature(headers, feature, offset, held, err);
}

int header_reader__finish(struct header_reader *headers, struct error *err)
{
	int ret;

	if (headers->finished)
		return 0;
	headers->finished = true;
	ret = take_held(headers, FEATURE_EVENT_DESC, &headers->event_desc, err);
	if (!ret)
		ret = take_held(headers, FEATURE_GROUP_DESC, &headers->group_desc, err);
	if (!ret && event_names__complete(headers->header))
		ret = error__oom(err);
	return ret;
}

static int take_attr(struct header_reader *headers, const struct record *record, struct cursor *in,
		     struct error *err)
{
	struct header *header = headers->header;
	size_t size = in->left < 8 ? 0 : load_u32(in->at + 4) ?: PERF_ATTR_SIZE_VER0;
	const void *attr = cursor__take(in, size);

	if (!attr || size < PERF_ATTR_SIZE_VER0 || size > MAX_ATTR_SIZE)
		return record__fault(record, err, STAGE,
				     "an attr of %zu bytes is outside the record or the limits "
				     "(%d to %d)",
				     size, PERF_ATTR_SIZE_VER0, MAX_ATTR_SIZE);
	if (header->nr_events == MAX_EVENTS || header->nr_ids + in->left / 8 > MAX_IDS)
		return record__fault(record, err, STAGE, "the limits are %d events and %d ids",
				     MAX_EVENTS, MAX_IDS);
	if (header__add_sized_event(header, attr, size, NULL, NULL, 0))
		return error__oom(err);
	while (in->left >= sizeof(uint64_t))
		if (header__add_id(header, header->nr_events - 1, cursor__u64(in)))
			return error__oom(err);
	if (headers->finished && event_names__add_late(header, header->nr_events - 1))
		return error__oom(err);
	return 0;
}

/* Reading on moves the record's bytes, which the reader has yet to give out. */
static bool keep_record(struct header_reader *headers, struct record *record)
{
	headers->kept.size = 0;
	buf__add(&headers->kept, record->data, record->size);
	record->data = headers->kept.data;
	return !headers->kept.failed;
}

/* The marker's id is the writer's count of features, so only its place tells it from a feature. */
static bool is_marker(const struct header_reader *headers, struct record_reader *records,
		      uint64_t feature)
{
	if (feature__may_be_empty(feature) && feature > headers->last_feature)
		return false;
	if (headers->header_only && !input__ready(&records->input, MARKER_PATIENCE_MS))
		return true;
	return record_reader__peek(records) != RECORD_FEATURE;
}

static int take_feature(struct header_reader *headers, struct record_reader *records,
			struct record *record, struct cursor *in, struct error *err)
{
	uint64_t feature = cursor__u64(in);
	struct buf bytes = { 0 }, *into = &bytes;

	if (in->overrun)
		return record__fault(record, err, STAGE, "it is too short to name a feature");
	if (!in->left) {
		if (!keep_record(headers, record))
			return error__oom(err);
		if (is_marker(headers, records, feature)) {
			headers->status.has_marker = true;
			return header_reader__finish(headers, err);
		}
	}
	headers->last_feature = feature;
	if (!in->left && feature < FEATURE_BITS && header__has(headers->header, feature))
		return 0;

	if (!headers->finished &&
	    (feature == FEATURE_EVENT_DESC || feature == FEATURE_GROUP_DESC)) {
		into = feature == FEATURE_EVENT_DESC ? &headers->event_desc : &headers->group_desc;
		into->size = 0;
		buf__add_u64(into, record->offset);
	}
	buf__add(into, in->at, in->left);
	return into == &bytes ?
		       header_reader__feature(headers, feature, record->offset, &bytes, err) :
		       0;
}

static int take_tracing_data(struct header_reader *headers, struct record_reader *records,
			     struct record *record, struct cursor *in, struct error *err)
{
	autobuf struct buf bytes = { 0 };
	uint32_t size = cursor__u32(in);
	const void *part;
	ssize_t got;

	if (!record->payload_size)
		buf__add(&bytes, in->at, MIN(size, in->left));
	if (!keep_record(headers, record))
		return error__oom(err);
	record->payload_size = 0;
	while ((got = record_reader__payload(records, &part, err)) > 0)
		buf__add(&bytes, part, got);
	if (got < 0)
		return got;
	headers->status.tracing_in_records |= !header__has(headers->header, FEATURE_TRACING_DATA);
	if (header__take_feature(headers->header, FEATURE_TRACING_DATA, &bytes) ||
	    event_names__from_tracing(headers->header))
		return error__oom(err);
	return 0;
}

int header_reader__event_type(struct header_reader *headers, uint64_t config, const char *name,
			      size_t size)
{
	autofree char *text = strndup(name, size);
	struct header *header = headers->header;

	for (size_t i = 0; text && *text && i < header->nr_events; i++) {
		const struct header_event *event = &header->events[i];

		/* The table has no types, so it is ambiguous for any other kind of event. */
		if (event->attr.type == PERF_TYPE_TRACEPOINT && event->attr.config == config &&
		    (!event->name || event->name_made_up))
			return header__name_event(header, i, text);
	}
	return text ? 0 : -ENOMEM;
}

static int take_update(struct header_reader *headers, struct cursor *in)
{
	uint64_t kind = cursor__u64(in);
	int event = header__find_event(headers->header, cursor__u64(in));
	const char *name = cursor__text(in, in->left);

	if (kind != UPDATE_NAME || event < 0 || !*name)
		return 0;
	return header__name_event(headers->header, event, name);
}

int header_reader__record(struct header_reader *headers, struct record_reader *records,
			  struct record *record, struct error *err)
{
	struct cursor in = { .at = record->data + RECORD_HEAD, .left = record->size - RECORD_HEAD };
	uint64_t config;
	int ret = 0;

	if (record__is_header(record->type)) {
		headers->features_size += record->size + record->payload_size;
		if (headers->features_size > MAX_FEATURES_SIZE)
			return record__fault(record, err, STAGE,
					     "the header is larger than the limit of %d MiB",
					     MAX_FEATURES_SIZE >> 20);
	}
	switch (record->type) {
	case RECORD_ATTR:
		return take_attr(headers, record, &in, err);
	case RECORD_FEATURE:
		return take_feature(headers, records, record, &in, err);
	case RECORD_TRACING_DATA:
		return take_tracing_data(headers, records, record, &in, err);
	case RECORD_BUILD_ID:
		ret = feature__read_build_ids(headers->header, record->data, record->size, false);
		if (ret == -EBADMSG)
			return record__fault(record, err, STAGE, "its fields do not fit in it");
		break;
	case RECORD_EVENT_TYPE:
		config = cursor__u64(&in);
		ret = header_reader__event_type(headers, config, (const char *)in.at, in.left);
		break;
	case RECORD_EVENT_UPDATE:
		ret = take_update(headers, &in);
		break;
	default:
		break;
	}
	return ret ? error__oom(err) : 0;
}
