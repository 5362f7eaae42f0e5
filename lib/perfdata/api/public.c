// SPDX-License-Identifier: GPL-2.0-only
/* The public library: stable handles around the reader and the writer. */
#include <perfrecd/perfdata.h>

#include "perfdata/feature.h"
#include "perfdata/read/reader.h"
#include "perfdata/tally.h"
#include "perfdata/write/writer.h"

struct perfrecd_record {
	const struct header *header;
	struct record record;
};

struct perfrecd_reader {
	struct reader *reader;
	struct perfrecd_record current;
	struct buf feature;
};

struct perfrecd_writer {
	int fd;
	struct writer_options options;
	struct header *header;
	struct writer *writer; /* from the first record on */
	struct tally tally;
	bool finished;
};

static _Thread_local struct error last;

const char *perfrecd__last_error(void)
{
	return last.cause;
}

static int unknown_flags(unsigned int flags)
{
	return error__set(&last, EINVAL, "this version of the library lacks some of flags %#x",
			  flags);
}

static int open_reader(const char *path, int fd, unsigned int flags, struct perfrecd_reader **out)
{
	unsigned int inner = (flags & PERFRECD_TIME_ORDER ? READER_TIME_ORDER : 0) |
			     (flags & PERFRECD_HEADER_ONLY ? READER_HEADER_ONLY : 0);
	autofree struct perfrecd_reader *handle = calloc(1, sizeof(*handle));
	int ret;

	if (flags & ~(PERFRECD_TIME_ORDER | PERFRECD_HEADER_ONLY))
		return unknown_flags(flags);
	if (!handle)
		return error__oom(&last);
	ret = path ? reader__open(path, inner, &handle->reader, &last) :
		     reader__open_fd(fd, "input", inner, &handle->reader, &last);
	if (ret)
		return ret;
	handle->current.header = reader__header(handle->reader);
	*out = TAKE_PTR(handle);
	return 0;
}

int perfrecd_reader__open(const char *path, unsigned int flags, struct perfrecd_reader **reader)
{
	return open_reader(path, -1, flags, reader);
}

int perfrecd_reader__open_fd(int fd, unsigned int flags, struct perfrecd_reader **reader)
{
	return open_reader(NULL, fd, flags, reader);
}

void perfrecd_reader__free(struct perfrecd_reader *reader)
{
	if (!reader)
		return;
	reader__free(reader->reader);
	buf__release(&reader->feature);
	free(reader);
}

int perfrecd_reader__next(struct perfrecd_reader *reader, const struct perfrecd_record **record)
{
	int ret;

	/* What these records say is in the header already. */
	do
		ret = reader__next(reader->reader, &reader->current.record, &last);
	while (ret > 0 && record__is_header(reader->current.record.type));
	if (ret > 0)
		*record = &reader->current;
	return ret;
}

int perfrecd_reader__payload(struct perfrecd_reader *reader, const void **data)
{
	return reader__payload(reader->reader, data, &last);
}

const char *perfrecd_reader__damage(const struct perfrecd_reader *reader)
{
	const struct error *fault = &reader__status(reader->reader)->fault;

	return fault->code ? fault->cause : NULL;
}

int perfrecd_reader__nr_events(const struct perfrecd_reader *reader)
{
	return reader->current.header->nr_events;
}

static const struct header_event *find_event(const struct perfrecd_reader *reader, int event)
{
	if (event >= 0 && event < perfrecd_reader__nr_events(reader))
		return &reader->current.header->events[event];
	error__set(&last, ENOENT, "there is no event %d", event);
	return NULL;
}

const char *perfrecd_reader__event_name(const struct perfrecd_reader *reader, int event)
{
	const struct header_event *found = find_event(reader, event);

	return found ? found->name : NULL;
}

int perfrecd_reader__event_attr(const struct perfrecd_reader *reader, int event,
				struct perf_event_attr *attr, size_t size)
{
	const struct header_event *found = find_event(reader, event);
	autobuf struct buf bytes = { 0 };

	if (!found)
		return -ENOENT;
	if (size < PERF_ATTR_SIZE_VER0 || size > MAX_ATTR_SIZE)
		return error__set(&last, EINVAL, "no attr has %zu bytes", size);
	header_event__write_attr(found, size, &bytes);
	if (bytes.failed)
		return error__oom(&last);
	memcpy(attr, bytes.data, size);
	return 0;
}

int perfrecd_reader__event_leader(const struct perfrecd_reader *reader, int event)
{
	const struct header *header = reader->current.header;

	if (!find_event(reader, event))
		return -ENOENT;
	for (size_t i = 0; i < header->nr_groups; i++)
		if (event - header->groups[i].leader < header->groups[i].nr_members)
			return header->groups[i].leader;
	return event;
}

int perfrecd_reader__feature(struct perfrecd_reader *reader, unsigned int feature,
			     const void **data, size_t *size)
{
	const struct header *header = reader->current.header;

	if (feature >= FEATURE_BITS || !header__feature(header, feature))
		return error__set(&last, ENOENT, "there is no feature %u", feature);
	buf__release(&reader->feature);
	feature__write(header, feature, &reader->feature);
	if (reader->feature.failed)
		return error__oom(&last);
	*data = reader->feature.data;
	*size = reader->feature.size;
	return 0;
}

const void *perfrecd_record__data(const struct perfrecd_record *record, size_t *size)
{
	*size = record->record.size;
	return record->record.data;
}

uint32_t perfrecd_record__type(const struct perfrecd_record *record)
{
	return record->record.type;
}

int perfrecd_record__event(const struct perfrecd_record *record)
{
	return record->record.event;
}

static int pick_field(const struct sample *sample, uint64_t field, uint64_t *value)
{
	const struct {
		uint64_t field, value;
	} numbers[] = {
		{ PERF_SAMPLE_IP, sample->ip },
		{ PERF_SAMPLE_TID, (uint64_t)sample->pid << 32 | (uint32_t)sample->tid },
		{ PERF_SAMPLE_TIME, sample->time },
		{ PERF_SAMPLE_ADDR, sample->addr },
		{ PERF_SAMPLE_ID, sample->id },
		{ PERF_SAMPLE_IDENTIFIER, sample->id },
		{ PERF_SAMPLE_CPU, (uint32_t)sample->cpu },
		{ PERF_SAMPLE_PERIOD, sample->period },
		{ PERF_SAMPLE_STREAM_ID, sample->stream_id },
		{ PERF_SAMPLE_WEIGHT, sample->weight },
		{ PERF_SAMPLE_WEIGHT_STRUCT, sample->weight },
		{ PERF_SAMPLE_DATA_SRC, sample->data_source },
		{ PERF_SAMPLE_TRANSACTION, sample->transaction },
		{ PERF_SAMPLE_PHYS_ADDR, sample->phys_addr },
		{ PERF_SAMPLE_CGROUP, sample->cgroup },
		{ PERF_SAMPLE_DATA_PAGE_SIZE, sample->data_page_size },
		{ PERF_SAMPLE_CODE_PAGE_SIZE, sample->code_page_size },
	};

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		if (numbers[i].field == field && sample->fields & field) {
			*value = numbers[i].value;
			return 0;
		}
	}
	return error__set(&last, ENOENT, "the record has no such number");
}

int perfrecd_record__field(const struct perfrecd_record *record, uint64_t field, uint64_t *value)
{
	struct sample sample;

	return sample__decode(record->header, &record->record, &sample, &last) ?:
		       pick_field(&sample, field, value);
}

int perfrecd_record__callchain(const struct perfrecd_record *record, uint64_t *entries, size_t max)
{
	struct sample sample;
	int ret = sample__decode(record->header, &record->record, &sample, &last);

	for (size_t i = 0; !ret && i < MIN(max, sample.nr_frames); i++)
		entries[i] = sample.frames[i];
	return ret ?: (int)sample.nr_frames;
}

int perfrecd_record__count(const struct perfrecd_record *record, int event, uint64_t *count)
{
	struct sample sample;
	int ret = sample__decode(record->header, &record->record, &sample, &last);

	for (size_t i = 0; !ret && event >= 0 && i < sample.nr_values; i++) {
		struct sample_value value = sample__value(&sample, i);

		/* Without ids, the values are those of the leader and the events after it. */
		if (event == (sample.read_format & PERF_FORMAT_ID ?
				      header__find_event(record->header, value.id) :
				      record->record.event + (int)i)) {
			*count = value.value;
			return 0;
		}
	}
	return ret ?: error__set(&last, ENOENT, "the record holds no count of event %d", event);
}

static int decode_as(const struct perfrecd_record *record, uint32_t type,
		     struct record_fields *fields)
{
	uint32_t has = record->record.type;

	if ((has == PERF_RECORD_MMAP2 ? PERF_RECORD_MMAP : has) != type)
		return error__set(&last, ENOENT, "the record is no %s", record__name(type));
	return record__decode(&record->record, fields, &last);
}

int perfrecd_record__comm(const struct perfrecd_record *record, int32_t *pid, int32_t *tid,
			  const char **name)
{
	struct record_fields fields = { 0 };
	int ret = decode_as(record, PERF_RECORD_COMM, &fields);

	if (ret)
		return ret;
	*pid = fields.pid;
	*tid = fields.tid;
	*name = fields.name;
	return !!(record->record.misc & PERF_RECORD_MISC_COMM_EXEC);
}

int perfrecd_record__fork(const struct perfrecd_record *record, int32_t *pid, int32_t *tid,
			  int32_t *parent_pid, int32_t *parent_tid)
{
	struct record_fields fields = { 0 };
	int ret = decode_as(record, PERF_RECORD_FORK, &fields);

	if (ret)
		return ret;
	*pid = fields.pid;
	*tid = fields.tid;
	*parent_pid = fields.ppid;
	*parent_tid = fields.ptid;
	return 0;
}

int perfrecd_record__mmap(const struct perfrecd_record *record, int32_t *pid, uint64_t *start,
			  uint64_t *length, uint64_t *offset, const char **path)
{
	struct record_fields fields = { 0 };
	int ret = decode_as(record, PERF_RECORD_MMAP, &fields);

	if (ret)
		return ret;
	*pid = fields.pid;
	*start = fields.start;
	*length = fields.length;
	*offset = fields.file_offset;
	*path = fields.name;
	return 0;
}

int perfrecd_writer__open(int fd, unsigned int flags, const struct perfrecd_reader *like,
			  struct perfrecd_writer **out)
{
	autofree struct perfrecd_writer *writer = calloc(1, sizeof(*writer));

	if (flags & ~(PERFRECD_PIPE | PERFRECD_COMPRESS))
		return unknown_flags(flags);
	if (!writer ||
	    !(writer->header = like ? header__clone(like->current.header) : header__new()))
		return error__oom(&last);
	writer->fd = fd;
	writer->options.pipe = flags & PERFRECD_PIPE;
	writer->options.level = !!(flags & PERFRECD_COMPRESS);
	*out = TAKE_PTR(writer);
	return 0;
}

void perfrecd_writer__free(struct perfrecd_writer *writer)
{
	if (!writer)
		return;
	writer__free(writer->writer);
	header__free(writer->header);
	tally__release(&writer->tally);
	free(writer);
}

int perfrecd_writer__add_event(struct perfrecd_writer *writer, const struct perf_event_attr *attr,
			       const char *name, const uint64_t *ids, size_t nr_ids)
{
	struct header *header = writer->header;

	if (writer->writer)
		return error__set(&last, EBUSY, "events come before the first record");
	if (attr->size < PERF_ATTR_SIZE_VER0 || attr->size > MAX_ATTR_SIZE)
		return error__set(&last, EINVAL, "attr->size is %u; set it to the attr's size",
				  attr->size);
	if (header->nr_events == MAX_EVENTS || nr_ids > MAX_IDS - header->nr_ids)
		return error__set(&last, E2BIG, "the limits are %d events and %d ids", MAX_EVENTS,
				  MAX_IDS);
	if (header__add_sized_event(header, attr, attr->size, name, ids, nr_ids))
		return error__oom(&last);
	return header->nr_events - 1;
}

int perfrecd_writer__add_group(struct perfrecd_writer *writer, const char *name, int leader,
			       int nr_events)
{
	struct header *header = writer->header;
	const struct header_group *before =
		header->nr_groups ? &header->groups[header->nr_groups - 1] : NULL;

	if (writer->writer)
		return error__set(&last, EBUSY, "groups come before the first record");
	if (leader < 0 || nr_events < 1 || (size_t)leader + nr_events > header->nr_events ||
	    (before && (size_t)leader < before->leader + before->nr_members))
		return error__set(&last, EINVAL,
				  "a group is a run of events that follows the group before it");
	return header__add_group(header, name, leader, nr_events) ? error__oom(&last) : 0;
}

static int begin_records(struct perfrecd_writer *writer)
{
	if (writer->finished)
		return error__set(&last, EINVAL, "the file is finished");
	if (writer->writer)
		return 0;
	if (!writer->header->nr_events)
		return error__set(&last, EINVAL, "a file needs an event before its records");
	return writer__open(writer->fd, writer->header, writer->options, &writer->writer, &last);
}

int perfrecd_writer__add_record(struct perfrecd_writer *writer, const void *data, size_t size)
{
	struct perf_event_header head = { 0 };
	struct record record;
	int ret;

	if (size >= sizeof(head))
		memcpy(&head, data, sizeof(head));
	if (size < sizeof(head) || head.size != size)
		return error__set(&last, EINVAL, "a record of %zu bytes gives its size as %u", size,
				  head.size);
	if (record__is_header(head.type) || record__is_compressed(head.type))
		return error__set(&last, EINVAL, "the writer makes %s records itself",
				  record__name(head.type));
	ret = begin_records(writer);
	if (ret)
		return ret;

	record = (struct record){
		.data = data, .type = head.type, .misc = head.misc, .size = size, .file = "output"
	};
	if (head.type == PERF_RECORD_SAMPLE)
		sample__place(writer->header, &record);
	if (tally__add(&writer->tally, &record))
		return error__oom(&last);
	return writer__add(writer->writer, data, &last);
}

int perfrecd_writer__add_payload(struct perfrecd_writer *writer, const void *data, size_t size)
{
	return begin_records(writer) ?: writer__add_payload(writer->writer, data, size, &last);
}

int perfrecd_writer__finish(struct perfrecd_writer *writer)
{
	int ret = begin_records(writer);

	if (ret)
		return ret;
	writer->finished = true;
	if (tally__apply(&writer->tally, writer->header))
		return error__oom(&last);
	return writer__finish(writer->writer, writer->header, &last);
}
