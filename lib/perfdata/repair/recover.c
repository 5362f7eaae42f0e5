// SPDX-License-Identifier: GPL-2.0-only
#include "perfdata/repair/recover.h"

#include <fcntl.h>

#include "base/io.h"
#include "perfdata/read/reader.h"
#include "perfdata/tally.h"
#include "perfdata/write/layout.h"

#define NAME "the open file"
/* The least that a disk writes, or fails to. */
#define SECTOR 512

static int no_preamble(struct error *err)
{
	return error__set(err, ENODATA, NAME " ends before its first record");
}

static bool lacks_tracing_data(const struct header *header)
{
	for (size_t i = 0; i < header->nr_events; i++)
		if (header->events[i].attr.type == PERF_TYPE_TRACEPOINT)
			return !header__has(header, FEATURE_TRACING_DATA);
	return false;
}

/* After a power cut, the rear of the last record may be zeros that were never written. */
static bool is_sound(const struct header *header, const struct record *record)
{
	struct sample sample;
	struct error ignored;

	if (record->type != PERF_RECORD_SAMPLE || record->packed)
		return true;
	if (sample__decode(header, record, &sample, &ignored) ||
	    (sample.fields & PERF_SAMPLE_TIME && !sample.time) ||
	    (sample.fields & PERF_SAMPLE_READ && !sample.nr_values))
		return false;
	return !(sample.read_format & PERF_FORMAT_ID) ||
	       sample__value(&sample, sample.nr_values - 1).id;
}

/*
 * A power cut can leave a sector of zeros in the midst of a compressed record, and zstd may make
 * wrong samples of it and notice nothing. Its own output never holds such a sector.
 */
static int find_unwritten_sector(int fd, uint64_t start, uint64_t *found)
{
	static const uint8_t zeros[SECTOR];
	uint8_t block[64 * SECTOR];
	ssize_t size;

	*found = roundup(start, SECTOR);
	while ((size = TEMP_FAILURE_RETRY(pread(fd, block, sizeof(block), *found))) > 0)
		for (ssize_t at = 0; at < size; at += SECTOR, *found += SECTOR)
			if (!memcmp(block + at, zeros, MIN(size - at, SECTOR)))
				return 0;
	return size ? -errno : 0;
}

/* Finds where the whole records end: at a torn one, or at what an unfinished seal appended. */
static int find_data_end(int fd, uint64_t *end, struct error *err)
{
	CLEANUP(reader__free) struct reader *reader = NULL;
	const struct reader_status *status;
	uint64_t unsound = 0, written;
	struct record record;
	int level, ret = reader__open_fd(fd, NAME, 0, &reader, err);

	if (ret)
		return ret == -EBADMSG ? no_preamble(err) : ret;
	status = reader__status(reader);
	if (!status->has_marker || !reader__header(reader)->nr_events)
		return no_preamble(err);

	if (header__compression(reader__header(reader), &level)) {
		ret = find_unwritten_sector(fd, status->data_offset, &written);
		if (ret)
			return error__errno(err, -ret, "cannot read " NAME);
		reader__free(TAKE_PTR(reader));
		ret = reader__open_range(fd, 0, written, NAME, 0, &reader, err);
		if (ret)
			return ret;
		status = reader__status(reader);
	}
	while ((ret = reader__next(reader, &record, err)) > 0) {
		if (record.type == RECORD_FINISHED_ROUND && record.size > RECORD_HEAD) {
			*end = record.offset;
			return 0;
		}
		unsound = is_sound(reader__header(reader), &record) ? 0 : record.offset;
	}
	if (ret && ret != -EBADMSG)
		return ret;
	*end = unsound ?: MAX(status->whole_end, status->data_offset);
	if (*end == status->data_offset && lacks_tracing_data(reader__header(reader)))
		return no_preamble(err);
	return 0;
}

static int tally_records(struct reader *reader, struct tally *tally, uint64_t *raw_size,
			 struct error *err)
{
	struct record record;
	int ret;

	while ((ret = reader__next(reader, &record, err)) > 0) {
		*raw_size += record.size;
		if (tally__add(tally, &record))
			return error__oom(err);
	}
	return ret;
}

static int seal_pipe(int fd, struct tally *tally, struct error *err)
{
	CLEANUP(header__free) struct header *header = NULL;
	CLEANUP(reader__free) struct reader *reader = NULL;
	uint64_t start, end = 0, raw_size = 0;
	struct checksum body;
	int level, ret;

	ret = find_data_end(fd, &end, err);
	if (!ret)
		ret = reader__open_range(fd, 0, end, NAME, 0, &reader, err);
	if (!ret)
		ret = tally_records(reader, tally, &raw_size, err);
	if (ret)
		return ret;

	start = reader__status(reader)->data_offset;
	header = header__clone(reader__header(reader));
	if (!header || tally__apply(tally, header) ||
	    (header__compression(header, &level) &&
	     header__set_compression(header, level, raw_size, end - start)))
		return error__oom(err);
	checksum__begin(&body);
	ret = checksum__add_file(&body, fd, 0, end);
	if (ret)
		return error__errno(err, -ret, "cannot read " NAME);
	return layout__seal(fd, header, start, &body, err);
}

/* The header is written only once all that it points to is on disk, so one step may be left. */
static int finish_sealed(int fd, const struct file_header *start, struct tally *tally,
			 struct error *err)
{
	CLEANUP(reader__free) struct reader *reader = NULL;
	uint64_t last = start->data.offset + start->data.size - RECORD_HEAD, raw_size = 0;
	struct perf_event_header head;
	int ret = io__pread(fd, &head, sizeof(head), last);

	if (ret && ret != -ENODATA)
		return error__errno(err, -ret, "cannot read " NAME);
	if (!ret && head.type == RECORD_FINISHED_ROUND && head.size != sizeof(head))
		ret = layout__finish_seal(fd, last, err);
	else
		ret = 0;
	if (!ret)
		ret = reader__open_fd(fd, NAME, 0, &reader, err);
	return ret ?: tally_records(reader, tally, &raw_size, err);
}

int recover__seal(int fd, uint64_t *nr_samples, struct error *err)
{
	autotally struct tally tally = { 0 };
	struct file_header start;
	int ret;

	/* The cache may hold pages that a failed sync dropped. Only what the disk has counts. */
	if (fdatasync(fd))
		return error__errno(err, errno, "cannot sync " NAME);
	posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);

	ret = io__pread(fd, &start, sizeof(start), 0);
	if (ret == -ENODATA || (!ret && !start.magic))
		return no_preamble(err);
	if (ret)
		return error__errno(err, -ret, "cannot read " NAME);
	if (start.magic != FORMAT_MAGIC)
		return error__set(err, EBADMSG, NAME " is not a perf.data of this host");

	ret = start.size == sizeof(start) ? finish_sealed(fd, &start, &tally, err) :
					    seal_pipe(fd, &tally, err);
	if (!ret)
		*nr_samples = tally.nr_samples;
	return ret;
}
