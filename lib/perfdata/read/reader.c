// SPDX-License-Identifier: GPL-2.0-only
#include "perfdata/read/reader.h"

#include <byteswap.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/io.h"
#include "perfdata/read/header_reader.h"
#include "perfdata/read/sorter.h"

/* What time order may hold back. The files of a directory have no rounds, but are read abreast. */
#define SORT_WINDOW (256 << 20)
#define DIRECTORY_SORT_WINDOW (32 << 20)

/* The records of one file. A directory has one for its header and one for each data.N. */
struct part {
	struct record_reader records;
	char *path;
	int own_fd;
	bool started, ended;
	uint64_t newest;
};

struct reader {
	unsigned int flags;
	struct header_reader headers;
	struct part *parts, *current;
	size_t nr_parts;
	struct sorter sorter;
	uint64_t turn_ends; /* the time at which another part is further behind than the current */
	bool round_due;
	struct record round;
	bool ended;
	struct error failure;
};

static void part__close(struct part *part)
{
	record_reader__release(&part->records);
	close_fd(&part->own_fd);
	part->ended = true;
}

void reader__free(struct reader *reader)
{
	if (!reader)
		return;
	for (size_t i = 0; i < reader->nr_parts; i++) {
		part__close(&reader->parts[i]);
		free(reader->parts[i].path);
	}
	free(reader->parts);
	sorter__release(&reader->sorter);
	header_reader__release(&reader->headers);
	free(reader);
}

const struct header *reader__header(const struct reader *reader)
{
	return reader->headers.header;
}

const struct reader_status *reader__status(const struct reader *reader)
{
	return &reader->headers.status;
}

static int add_part(struct reader *reader, const char *directory, const char *name)
{
	struct part *part = ARRAY_APPEND(reader->parts, reader->nr_parts);

	if (!part)
		return -ENOMEM;
	reader->current = reader->parts;
	part->own_fd = -1;
	if (asprintf(&part->path, "%s%s%s", directory ?: "", directory ? "/" : "", name) < 0) {
		part->path = NULL;
		return -ENOMEM;
	}
	part->records.name = part->path;
	part->records.input.end = INPUT_NO_END;
	return 0;
}

static int part__open(struct part *part, struct error *err)
{
	part->own_fd = open(part->path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (part->own_fd < 0)
		return error__errno(err, errno, "cannot open %s", part->path);
	part->records.input.fd = part->own_fd;
	part->started = true;
	return 0;
}

/* Done after the first read: a file that is sealed meanwhile must be as long as its header says. */
static void find_end(struct input *input)
{
	struct stat status;

	if (!input->stream && !fstat(input->fd, &status)) {
		uint64_t size = MAX((uint64_t)status.st_size, input->base) - input->base;

		input->end = MAX(MIN(input->end, size), input__held(input));
	}
}

/* Sealing puts a feature table where a reader that began with the pipe expects a record. */
static bool was_sealed_here(const struct reader *reader, const struct record_reader *records)
{
	struct file_header start;

	return reader->headers.status.mode == READER_PIPE && !records->input.stream &&
	       !io__pread(records->input.fd, &start, sizeof(start), records->input.base) &&
	       start.size == sizeof(start) &&
	       start.data.offset + start.data.size == records->whole_end;
}

/* Gives 0 if reading may go on with the other parts. */
static int end_part(struct reader *reader, int ret, struct error *err)
{
	struct header_reader *headers = &reader->headers;
	struct part *part = reader->current;

	if (part == reader->parts)
		headers->status.whole_end = part->records.whole_end;
	if (ret == -EBADMSG && was_sealed_here(reader, &part->records))
		ret = 0;
	/* A perf that was killed while it wrote its features leaves them after the records. */
	if (ret == RECORDS_TORN ||
	    (ret == -EBADMSG && part->records.unsized && headers->status.mode != READER_PIPE &&
	     headers->status.truncated)) {
		header_reader__fault(headers, WARNING_TORN, err);
		ret = 0;
	}
	part__close(part);
	return ret ?: header_reader__finish(headers, err);
}

static int take_tool_record(struct reader *reader, struct record *record, struct error *err)
{
	struct header_reader *headers = &reader->headers;
	int ret = record__is_header(record->type) ? 0 : header_reader__finish(headers, err);

	headers->status.compressed |= record__is_compressed(record->type);
	return ret ?: header_reader__record(headers, &reader->current->records, record, err) ?: 1;
}

static inline int next_of_part(struct reader *reader, struct record *record, struct error *err)
{
	struct header_reader *headers = &reader->headers;
	struct record_reader *records = &reader->current->records;
	int ret = record_reader__next(records, record, err);

	if (ret <= 0)
		return end_part(reader, ret, err);
	if (records->swap)
		sample__swap_record(headers->header, (uint8_t *)record->data);
	if (record->type >= RECORD_FIRST_TOOL) {
		ret = take_tool_record(reader, record, err);
		return ret < 0 ? end_part(reader, ret, err) : 1;
	}
	if (!headers->finished && (ret = header_reader__finish(headers, err)))
		return ret;
	sample__place(headers->header, record);
	return 1;
}

/* File order takes the parts one by one; time order, whichever is furthest behind. */
static int choose_part(struct reader *reader, struct error *err)
{
	struct part *best = NULL;
	int ret;

	reader->turn_ends = UINT64_MAX;
	for (struct part *part = reader->parts; part < reader->parts + reader->nr_parts; part++) {
		if (part->ended)
			continue;
		if (best)
			reader->turn_ends = MIN(reader->turn_ends, MAX(best->newest, part->newest));
		if (!best || part->newest < best->newest)
			best = part;
		if (!(reader->flags & READER_TIME_ORDER))
			break;
	}
	if (!best)
		return 0;
	reader->current = best;
	if (best->started)
		return 1;
	ret = part__open(best, err);
	if (ret)
		return ret;
	best->records.swap = reader->headers.status.swapped;
	best->records.unsized = true;
	find_end(&best->records.input);
	return 1;
}

static inline int next_in_file_order(struct reader *reader, struct record *record,
				     struct error *err)
{
	for (;;) {
		int ret;

		if (reader->current->ended || reader->current->newest > reader->turn_ends) {
			ret = choose_part(reader, err);
			if (ret <= 0)
				return ret;
		}
		ret = next_of_part(reader, record, err);
		if (ret < 0 || (ret && (!record__is_compressed(record->type) ||
					reader->flags & READER_EVERY_RECORD)))
			return ret;
	}
}

static void end_reading(struct reader *reader, int ret, const struct error *err)
{
	reader->ended = true;
	if (ret < 0)
		reader->failure = *err;
	sorter__end(&reader->sorter);
}

static int give_end(struct reader *reader, struct error *err)
{
	struct header_reader *headers = &reader->headers;

	if (reader->sorter.nr_late)
		header_reader__warn(headers, WARNING_LATE_RECORDS,
				    "%s: %llu records came too late to be put in time order",
				    headers->name, (unsigned long long)reader->sorter.nr_late);
	if (reader->failure.code)
		*err = reader->failure;
	return -reader->failure.code;
}

static int next_in_time_order(struct reader *reader, struct record *record, struct error *err)
{
	static const struct perf_event_header round = { RECORD_FINISHED_ROUND, 0, sizeof(round) };

	while (!sorter__pop(&reader->sorter, record)) {
		int ret;

		if (reader->round_due) {
			reader->round_due = false;
			*record = reader->round;
			return 1;
		}
		if (reader->ended)
			return give_end(reader, err);

		ret = next_in_file_order(reader, record, err);
		if (ret <= 0) {
			end_reading(reader, ret, err);
		} else if (record->type == RECORD_FINISHED_ROUND && reader->nr_parts == 1) {
			sorter__end_round(&reader->sorter);
			reader->round_due = true;
			reader->round = *record;
			reader->round.data = (const uint8_t *)&round;
			reader->round.size = sizeof(round);
		} else if (!record->time) {
			return 1;
		} else if (sorter__push(&reader->sorter, record)) {
			end_reading(reader, error__oom(err), err);
		} else {
			reader->current->newest = MAX(reader->current->newest, record->time);
		}
	}
	return 1;
}

int reader__next(struct reader *reader, struct record *record, struct error *err)
{
	int ret;

	if (reader->flags & READER_TIME_ORDER)
		return next_in_time_order(reader, record, err);
	if (reader->ended)
		return give_end(reader, err);
	ret = next_in_file_order(reader, record, err);
	if (ret <= 0)
		end_reading(reader, ret, err);
	return ret;
}

void reader__skim(struct reader *reader, const struct record *sample, struct sample_totals *totals)
{
	struct record_reader *records = &reader->current->records;
	struct input *from = sample->packed ? &records->unpacked : &records->input;

	if (!(reader->flags & READER_TIME_ORDER) && !records->swap)
		input__take(from, sample_totals__skim(totals, reader->headers.header,
						      input__at(from), input__held(from)));
}

ssize_t reader__payload(struct reader *reader, const void **data, struct error *err)
{
	ssize_t size = reader->current->ended ?
			       0 :
			       record_reader__payload(&reader->current->records, data, err);

	return size == RECORDS_TORN ? -err->code : size;
}

static int read_preamble(struct reader *reader, struct error *err)
{
	struct header_reader *headers = &reader->headers;
	struct part *part = reader->current;
	struct record record;
	int ret = 1;

	input__take(&part->records.input, sizeof(struct pipe_header));
	part->records.unsized = true;
	headers->status.data_offset = part->records.input.offset;
	if (reader->flags & READER_EVERY_RECORD && !headers->header_only)
		return 0;
	while (ret > 0 && !(headers->header_only && headers->status.has_marker) &&
	       record__is_header(record_reader__peek(&part->records))) {
		ret = next_of_part(reader, &record, err);
		if (ret > 0)
			headers->status.data_offset = part->records.input.offset;
	}
	return ret < 0 ? ret : header_reader__finish(headers, err);
}

static int read_magic(struct record_reader *records, bool *is_pipe, struct error *err)
{
	size_t held = input__fill(&records->input, sizeof(struct pipe_header));
	struct pipe_header start;

	if (records->input.error)
		return error__errno(err, -records->input.error, "cannot read %s", records->name);
	if (held < sizeof(start))
		return error__set(err, ENODATA, "%s: at offset %zu: reading the header: %s",
				  records->name, held,
				  held ? "the file is too short to be a perf.data" :
					 "the file is empty");
	memcpy(&start, input__at(&records->input), sizeof(start));
	if (!memcmp(&start.magic, FORMAT_MAGIC_V1, sizeof(start.magic)))
		records->swap = start.size > UINT32_MAX;
	else if (start.magic == FORMAT_MAGIC || start.magic == bswap_64(FORMAT_MAGIC))
		records->swap = start.magic != FORMAT_MAGIC;
	else
		return error__set(err, EBADMSG,
				  "%s: at offset 0: reading the header: it is not a perf.data, "
				  "whose magic is PERFILE2",
				  records->name);
	*is_pipe = (records->swap ? bswap_64(start.size) : start.size) == sizeof(start);
	return 0;
}

/* Reads the header from the first part, whose source is set. */
static int read_header(struct reader *reader, struct error *err)
{
	struct header_reader *headers = &reader->headers;
	struct part *part = reader->parts;
	struct input *input = &part->records.input;
	bool is_pipe = false;
	int ret = read_magic(&part->records, &is_pipe, err);

	if (ret)
		return ret;
	part->started = true;
	headers->name = part->path;
	headers->status.swapped = part->records.swap;
	if (input->stream && (!is_pipe || reader->flags & READER_SPOOL)) {
		ret = input__spool(input);
		if (ret < 0)
			return error__errno(err, -ret, "cannot copy %s to a temporary file",
					    part->path);
		close_fd(&part->own_fd);
		part->own_fd = ret;
		input__fill(input, sizeof(struct pipe_header));
		if (input->error)
			return error__errno(err, -input->error, "cannot read %s", part->path);
	}
	find_end(input);
	if (!is_pipe)
		return header_reader__file(headers, &part->records, err);
	if (headers->status.mode == READER_FILE)
		headers->status.mode = READER_PIPE;
	return read_preamble(reader, err);
}

static struct reader *reader__new(const char *directory, const char *name, unsigned int flags)
{
	CLEANUP(reader__free) struct reader *reader = calloc(1, sizeof(*reader));

	if (!reader || add_part(reader, directory, name) ||
	    !(reader->headers.header = header__new()))
		return NULL;
	reader->flags = flags;
	reader->headers.header_only = flags & READER_HEADER_ONLY;
	reader->headers.status.mode = directory ? READER_DIR : READER_FILE;
	reader->sorter.window = directory ? DIRECTORY_SORT_WINDOW : SORT_WINDOW;
	return TAKE_PTR(reader);
}

static int open_source(struct input input, const char *name, unsigned int flags,
		       struct reader **out, struct error *err)
{
	CLEANUP(reader__free) struct reader *reader = reader__new(NULL, name, flags);
	int ret;

	if (!reader)
		return error__oom(err);
	reader->parts->records.input = input;
	ret = read_header(reader, err);
	if (!ret)
		*out = TAKE_PTR(reader);
	return ret;
}

int reader__open_range(int fd, uint64_t offset, uint64_t size, const char *name, unsigned int flags,
		       struct reader **reader, struct error *err)
{
	return open_source((struct input){ .fd = fd, .base = offset, .end = size }, name, flags,
			   reader, err);
}

static bool is_stream(int fd)
{
	struct stat status;

	return fstat(fd, &status) || !S_ISREG(status.st_mode);
}

int reader__open_fd(int fd, const char *name, unsigned int flags, struct reader **reader,
		    struct error *err)
{
	struct input input = { .fd = fd, .stream = is_stream(fd), .end = INPUT_NO_END };

	return open_source(input, name, flags, reader, err);
}

static int is_data_file(const struct dirent *entry)
{
	const char *number = entry->d_name + strlen("data.");

	return !strncmp(entry->d_name, "data.", strlen("data.")) && *number &&
	       !number[strspn(number, "0123456789")];
}

static int add_data_files(struct reader *reader, const char *directory, struct error *err)
{
	autofree struct dirent **entries = NULL;
	int count = scandir(directory, &entries, is_data_file, versionsort), ret = 0;

	if (count < 0)
		return error__errno(err, errno, "cannot list %s", directory);
	if (count > MAX_DATA_FILES)
		ret = error__set(err, E2BIG, "%s has %d data files, and the limit is %d", directory,
				 count, MAX_DATA_FILES);
	for (int i = 0; i < count; i++) {
		if (!ret && add_part(reader, directory, entries[i]->d_name))
			ret = error__oom(err);
		free(entries[i]);
	}
	return ret;
}

int reader__open(const char *path, unsigned int flags, struct reader **out, struct error *err)
{
	CLEANUP(reader__free) struct reader *reader = NULL;
	struct stat status;
	bool is_directory;
	int ret;

	if (!strcmp(path, "-"))
		return reader__open_fd(STDIN_FILENO, "stdin", flags, out, err);
	is_directory = !stat(path, &status) && S_ISDIR(status.st_mode);
	reader = is_directory ? reader__new(path, "data", flags) : reader__new(NULL, path, flags);
	if (!reader)
		return error__oom(err);

	ret = part__open(reader->parts, err);
	if (ret == -ENOENT && is_directory) {
		error__set(err, EISDIR, "%s is a directory, but not one from perf record --threads",
			   path);
		return error__cure(err, "Name one of the files in it.");
	}
	if (!ret && is_directory)
		ret = add_data_files(reader, path, err);
	if (ret)
		return ret;
	reader->parts->records.input.stream = is_stream(reader->parts->own_fd);
	ret = read_header(reader, err);
	if (!ret)
		*out = TAKE_PTR(reader);
	return ret;
}
