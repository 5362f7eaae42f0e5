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
	struct track track;
	char *path;
	int own_fd;
	bool started, ended;
	uint64_t newest;
};

struct reader {
	unsigned int flags;
	struct intake intake;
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
	track__release(&part->track);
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
	intake__release(&reader->intake);
	free(reader);
}

const struct header *reader__header(const struct reader *reader)
{
	return reader->intake.header;
}

const struct reader_status *reader__status(const struct reader *reader)
{
	return &reader->intake.status;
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
	part->track.name = part->path;
	part->track.source.end = SOURCE_NO_END;
	return 0;
}

static int part__open(struct part *part, struct error *err)
{
	part->own_fd = open(part->path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (part->own_fd < 0)
		return error__errno(err, errno, "cannot open %s", part->path);
	part->track.source.fd = part->own_fd;
	part->started = true;
	return 0;
}

/* Done after the first read: a file that is sealed meanwhile must be as long as its header says. */
static void find_end(struct source *source)
{
	struct stat status;

	if (!source->stream && !fstat(source->fd, &status)) {
		uint64_t size = MAX((uint64_t)status.st_size, source->base) - source->base;

		source->end = MAX(MIN(source->end, size), source__held(source));
	}
}

/* Sealing puts a feature table where a reader that began with the pipe expects a record. */
static bool was_sealed_here(const struct reader *reader, const struct track *track)
{
	struct file_header start;

	return reader->intake.status.mode == READER_PIPE && !track->source.stream &&
	       !io__pread(track->source.fd, &start, sizeof(start), track->source.base) &&
	       start.size == sizeof(start) &&
	       start.data.offset + start.data.size == track->whole_end;
}

/* Gives 0 if reading may go on with the other parts. */
static int end_part(struct reader *reader, int ret, struct error *err)
{
	struct intake *intake = &reader->intake;
	struct part *part = reader->current;

	if (part == reader->parts)
		intake->status.whole_end = part->track.whole_end;
	if (ret == -EBADMSG && was_sealed_here(reader, &part->track))
		ret = 0;
	/* A perf that was killed while it wrote its features leaves them after the records. */
	if (ret == TRACK_TORN || (ret == -EBADMSG && part->track.unsized &&
				  intake->status.mode != READER_PIPE && intake->status.truncated)) {
		intake__fault(intake, WARNING_TORN, err);
		ret = 0;
	}
	part__close(part);
	return ret ?: intake__settle(intake, err);
}

static int take_tool_record(struct reader *reader, struct record *record, struct error *err)
{
	struct intake *intake = &reader->intake;
	int ret = record__is_header(record->type) ? 0 : intake__settle(intake, err);

	intake->status.compressed |= record__is_compressed(record->type);
	return ret ?: intake__record(intake, &reader->current->track, record, err) ?: 1;
}

static inline int next_of_part(struct reader *reader, struct record *record, struct error *err)
{
	struct intake *intake = &reader->intake;
	struct track *track = &reader->current->track;
	int ret = track__next(track, record, err);

	if (ret <= 0)
		return end_part(reader, ret, err);
	if (track->swap)
		record__swap(intake->header, (uint8_t *)record->data);
	if (record->type >= RECORD_FIRST_TOOL) {
		ret = take_tool_record(reader, record, err);
		return ret < 0 ? end_part(reader, ret, err) : 1;
	}
	if (!intake->settled && (ret = intake__settle(intake, err)))
		return ret;
	sample__place(intake->header, record);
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
	best->track.swap = reader->intake.status.swapped;
	best->track.unsized = true;
	find_end(&best->track.source);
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
	struct intake *intake = &reader->intake;

	intake->status.late_records = reader->sorter.nr_late;
	if (reader->sorter.nr_late)
		intake__warn(intake, WARNING_LATE_RECORDS,
			     "%s: %llu records came too late to be put in time order", intake->name,
			     (unsigned long long)reader->sorter.nr_late);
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
	struct track *track = &reader->current->track;
	struct source *from = sample->packed ? &track->unpacked : &track->source;

	if (!(reader->flags & READER_TIME_ORDER) && !track->swap)
		source__take(from, sample_totals__skim(totals, reader->intake.header,
						       source__at(from), source__held(from)));
}

ssize_t reader__payload(struct reader *reader, const void **data, struct error *err)
{
	ssize_t size =
		reader->current->ended ? 0 : track__payload(&reader->current->track, data, err);

	return size == TRACK_TORN ? -err->code : size;
}

static int read_preamble(struct reader *reader, struct error *err)
{
	struct intake *intake = &reader->intake;
	struct part *part = reader->current;
	struct record record;
	int ret = 1;

	source__take(&part->track.source, sizeof(struct pipe_header));
	part->track.unsized = true;
	intake->status.data_offset = part->track.source.offset;
	if (reader->flags & READER_EVERY_RECORD && !intake->header_only)
		return 0;
	while (ret > 0 && !(intake->header_only && intake->status.has_marker) &&
	       record__is_header(track__peek(&part->track))) {
		ret = next_of_part(reader, &record, err);
		if (ret > 0)
			intake->status.data_offset = part->track.source.offset;
	}
	return ret < 0 ? ret : intake__settle(intake, err);
}

static int read_magic(struct track *track, bool *is_pipe, struct error *err)
{
	size_t held = source__fill(&track->source, sizeof(struct pipe_header));
	struct pipe_header start;

	if (track->source.error)
		return error__errno(err, -track->source.error, "cannot read %s", track->name);
	if (held < sizeof(start))
		return error__set(err, ENODATA, "%s: at offset %zu: reading the header: %s",
				  track->name, held,
				  held ? "the file is too short to be a perf.data" :
					 "the file is empty");
	memcpy(&start, source__at(&track->source), sizeof(start));
	if (!memcmp(&start.magic, FORMAT_MAGIC_V1, sizeof(start.magic)))
		track->swap = start.size > UINT32_MAX;
	else if (start.magic == FORMAT_MAGIC || start.magic == bswap_64(FORMAT_MAGIC))
		track->swap = start.magic != FORMAT_MAGIC;
	else
		return error__set(err, EBADMSG,
				  "%s: at offset 0: reading the header: it is not a perf.data, "
				  "whose magic is PERFILE2",
				  track->name);
	*is_pipe = (track->swap ? bswap_64(start.size) : start.size) == sizeof(start);
	return 0;
}

/* Reads the header from the first part, whose source is set. */
static int read_header(struct reader *reader, struct error *err)
{
	struct intake *intake = &reader->intake;
	struct part *part = reader->parts;
	struct source *source = &part->track.source;
	bool is_pipe = false;
	int ret = read_magic(&part->track, &is_pipe, err);

	if (ret)
		return ret;
	part->started = true;
	intake->name = part->path;
	intake->status.swapped = part->track.swap;
	if (source->stream && (!is_pipe || reader->flags & READER_SPOOL)) {
		ret = source__spool(source);
		if (ret < 0)
			return error__errno(err, -ret, "cannot copy %s to a temporary file",
					    part->path);
		close_fd(&part->own_fd);
		part->own_fd = ret;
		source__fill(source, sizeof(struct pipe_header));
		if (source->error)
			return error__errno(err, -source->error, "cannot read %s", part->path);
	}
	find_end(source);
	if (!is_pipe)
		return intake__file(intake, &part->track, err);
	if (intake->status.mode == READER_FILE)
		intake->status.mode = READER_PIPE;
	return read_preamble(reader, err);
}

static struct reader *reader__new(const char *directory, const char *name, unsigned int flags)
{
	CLEANUP(reader__free) struct reader *reader = calloc(1, sizeof(*reader));

	if (!reader || add_part(reader, directory, name) ||
	    !(reader->intake.header = header__new()))
		return NULL;
	reader->flags = flags;
	reader->intake.header_only = flags & READER_HEADER_ONLY;
	reader->intake.status.mode = directory ? READER_DIR : READER_FILE;
	reader->sorter.window = directory ? DIRECTORY_SORT_WINDOW : SORT_WINDOW;
	return TAKE_PTR(reader);
}

static int open_source(struct source source, const char *name, unsigned int flags,
		       struct reader **out, struct error *err)
{
	CLEANUP(reader__free) struct reader *reader = reader__new(NULL, name, flags);
	int ret;

	if (!reader)
		return error__oom(err);
	reader->parts->track.source = source;
	ret = read_header(reader, err);
	if (!ret)
		*out = TAKE_PTR(reader);
	return ret;
}

int reader__open_range(int fd, uint64_t offset, uint64_t size, const char *name, unsigned int flags,
		       struct reader **reader, struct error *err)
{
	return open_source((struct source){ .fd = fd, .base = offset, .end = size }, name, flags,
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
	struct source source = { .fd = fd, .stream = is_stream(fd), .end = SOURCE_NO_END };

	return open_source(source, name, flags, reader, err);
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
	reader->parts->track.source.stream = is_stream(reader->parts->own_fd);
	ret = read_header(reader, err);
	if (!ret)
		*out = TAKE_PTR(reader);
	return ret;
}
