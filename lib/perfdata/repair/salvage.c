// SPDX-License-Identifier: GPL-2.0-only
#include "perfdata/repair/salvage.h"

#include "perfdata/tally.h"
#include "perfdata/tracing.h"

static bool is_wanted(const struct reader *reader, const struct record *record,
		      struct salvage *result)
{
	struct record_fields fields;
	struct sample sample;
	struct error fault;

	if (record__is_header(record->type))
		return false;
	if (record->type >= RECORD_FIRST_TOOL && !record__name(record->type)) {
		result->nr_private++;
		return false;
	}
	/*
	 * The files of a directory are joined end to end, so no round of theirs holds. One with a
	 * body is what an unfinished seal left.
	 */
	if (record->type == RECORD_FINISHED_ROUND)
		return reader__status(reader)->mode != READER_DIR && record->size == RECORD_HEAD;
	if (!sample__decode(reader__header(reader), record, &sample, &fault) &&
	    !record__decode(record, &fields, &fault))
		return true;
	if (!result->nr_dropped++)
		result->first_dropped = fault;
	return false;
}

static int copy_record(struct reader *reader, const struct record *record, struct writer *writer,
		       struct error *err)
{
	int ret = writer__add(writer, record->data, err);

	while (!ret && record->payload_size) {
		const void *data;
		ssize_t size = reader__payload(reader, &data, err);

		if (size <= 0)
			return size;
		ret = writer__add_payload(writer, data, size, err);
	}
	return ret;
}

static struct header *mended_header(const struct reader *reader, struct salvage *result)
{
	CLEANUP(header__free) struct header *header = header__clone(reader__header(reader));
	int ret = header ? tracing_data__stand_in(header) : -ENOMEM;

	result->tracing_made_up = ret > 0;
	return ret < 0 ? NULL : TAKE_PTR(header);
}

static int copy_records(struct reader *reader, struct writer *writer, struct tally *tally,
			struct salvage *result, struct error *err)
{
	struct record record;
	int ret;

	while ((ret = reader__next(reader, &record, err)) > 0) {
		if (!is_wanted(reader, &record, result))
			continue;
		result->nr_records++;
		ret = tally__add(tally, &record) ? error__oom(err) :
						   copy_record(reader, &record, writer, err);
		if (ret)
			return ret;
	}
	if (ret != -EBADMSG)
		return ret;
	result->stopped = *err;
	return 0;
}

int salvage__copy(struct reader *reader, int fd, struct writer_options options,
		  struct salvage *result, struct error *err)
{
	CLEANUP(header__free) struct header *first = NULL, *last = NULL;
	CLEANUP(writer__free) struct writer *writer = NULL;
	autotally struct tally tally = { 0 };
	int ret;

	*result = (struct salvage){ 0 };
	first = mended_header(reader, result);
	ret = first ? writer__open(fd, first, options, &writer, err) : error__oom(err);
	if (!ret)
		ret = copy_records(reader, writer, &tally, result, err);
	if (ret)
		return ret;

	/* A pipe may have added to its header between records. */
	last = mended_header(reader, result);
	if (!last || tally__apply(&tally, last))
		return error__oom(err);
	if (!last->nr_events)
		return error__set(err, ENODATA, "nothing can be saved: no event's attr is left");
	result->nr_samples = tally.nr_samples;
	return writer__finish(writer, last, err);
}
