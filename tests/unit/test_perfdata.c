// SPDX-License-Identifier: GPL-2.0-only
/* Seeded properties of the writer, the reader and recovery. */
#include <perfrecd/perfdata.h>
#include <sys/mman.h>

#include "base/io.h"
#include "perfdata/read/reader.h"
#include "perfdata/repair/recover.h"
#include "perfdata/write/writer.h"
#include "system/host/describe.h"
#include "unit.h"

#define ROUND_SPAN 1000

static const struct perf_event_attr attr = {
	.type = PERF_TYPE_SOFTWARE,
	.size = sizeof(attr),
	.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TIME | PERF_SAMPLE_READ |
		       PERF_SAMPLE_CALLCHAIN,
	.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID,
	.sample_id_all = 1,
};

static struct error err;

static struct header *make_header(void)
{
	struct header *header = header__new();
	const char *words[] = { "perfrecd", "", "two words" };

	header__add_event(header, &attr, "leader", (uint64_t[]){ 1, 3 }, 2);
	header__add_event(header, &attr, "member", (uint64_t[]){ 2 }, 1);
	header__add_group(header, "pair", 0, 2);
	header__set_cmdline(header, words, ARRAY_SIZE(words));
	header__set_clock(header, 1, 5000, 70);
	return header;
}

static void add_head(struct buf *out, uint32_t type, uint16_t misc, size_t body)
{
	buf__add(out, &(struct perf_event_header){ type, misc, RECORD_HEAD + body }, RECORD_HEAD);
}

static void add_sample(struct buf *out, uint64_t *seed, uint64_t time, size_t nr_frames)
{
	const uint64_t fields[] = { 1, time, 2, time, 1, 2 * time, 2, nr_frames };

	add_head(out, PERF_RECORD_SAMPLE, 0, sizeof(fields) + 8 * nr_frames);
	buf__add(out, fields, sizeof(fields));
	for (size_t i = 0; i < 2 * nr_frames; i++)
		buf__add_u32(out, random_below(seed, UINT32_MAX));
}

/* Rounds overlap as a recorder's do: each may reach back into the one before. */
static void make_records(struct buf *out, uint64_t *seed, size_t count, size_t most_frames)
{
	uint8_t map[80] = { [32] = 3, [36] = 0xab, 0xcd, 0xef, [64] = '/', 'a' };
	uint64_t round = 1;

	add_head(out, PERF_RECORD_MMAP2, PERF_RECORD_MISC_MMAP_BUILD_ID, sizeof(map) + 16);
	buf__add(out, map, sizeof(map));
	buf__add_zeros(out, 16);
	while (count--) {
		size_t nr_frames = random_below(seed, 20) ? random_below(seed, 4) : most_frames;

		add_sample(out, seed, round * ROUND_SPAN + random_below(seed, 2 * ROUND_SPAN),
			   nr_frames);
		if (!random_below(seed, 9)) {
			add_head(out, RECORD_FINISHED_ROUND, 0, 0);
			round += 2;
			add_sample(out, seed, (round - 1) * ROUND_SPAN, 0);
		}
	}
}

static int write_records(const struct buf *records, struct writer_options options)
{
	CLEANUP(header__free) struct header *header = make_header();
	CLEANUP(writer__free) struct writer *writer = NULL;
	int fd = memfd_create("written", 0);

	assert_int_equal(writer__open(fd, header, options, &writer, &err), 0);
	for (size_t at = 0; at < records->size; at += load_u16(records->data + at + 6))
		assert_int_equal(writer__add(writer, records->data + at, &err), 0);
	assert_int_equal(writer__finish(writer, header, &err), 0);
	return fd;
}

static void assert_header(const struct header *header)
{
	const char *word = header__next_word(header, header__next_word(header, NULL));
	uint64_t wall, clock;
	int clockid;

	assert_int_equal(header->nr_events, 2);
	assert_string_equal(header->events[1].name, "member");
	assert_int_equal(header->events[1].attr.sample_type, attr.sample_type);
	assert_int_equal(header__find_event(header, 3), 0);
	assert_int_equal(header->nr_groups, 1);
	assert_string_equal(header->groups[0].name, "pair");
	assert_string_equal(word = header__next_word(header, word), "two words");
	assert_null(header__next_word(header, word));
	assert_true(header__clock(header, &clockid, &wall, &clock) && wall == 5000 && clock == 70);
}

/* Checks that the samples are the first of those written, and gives how many there are. */
static size_t read_prefix(struct reader *reader, const struct buf *records)
{
	size_t at = 0, nr_samples = 0;
	struct record record;
	int ret;

	while ((ret = reader__next(reader, &record, &err)) > 0) {
		if (record.type != PERF_RECORD_SAMPLE)
			continue;
		while (at < records->size && load_u32(records->data + at) != PERF_RECORD_SAMPLE)
			at += load_u16(records->data + at + 6);
		assert_true(at + record.size <= records->size);
		assert_int_equal(memcmp(record.data, records->data + at, record.size), 0);
		at += record.size;
		nr_samples++;
	}
	assert_int_equal(ret, 0);
	return nr_samples;
}

/* The samples that lie whole in the first size bytes. */
static size_t count_samples(const struct buf *records, size_t size)
{
	size_t count = 0;

	for (size_t at = 0, next; at < records->size; at = next) {
		next = at + load_u16(records->data + at + 6);
		count += next <= size && load_u32(records->data + at) == PERF_RECORD_SAMPLE;
	}
	return count;
}

static void test_round_trip(void **state)
{
	(void)state;
	for (uint64_t start = 1; start <= 24; start++) {
		CLEANUP(reader__free) struct reader *in_file = NULL, *in_time = NULL;
		struct writer_options options = { .pipe = start & 1, .level = start % 3 };
		uint64_t seed = start, time = 0;
		autobuf struct buf records = { 0 };
		autoclose int fd = -1;
		size_t nr_samples = 0;
		struct record record;

		/* The largest samples fill a record with noise that zstd cannot shrink. */
		make_records(&records, &seed, random_below(&seed, 400), 8182);
		fd = write_records(&records, options);
		assert_int_equal(reader__open_fd(fd, "file", 0, &in_file, &err), 0);
		assert_header(reader__header(in_file));
		assert_int_equal(read_prefix(in_file, &records), count_samples(&records, SIZE_MAX));
		assert_int_equal(reader__status(in_file)->fault.code, 0);

		assert_int_equal(reader__open_fd(fd, "file", READER_TIME_ORDER, &in_time, &err), 0);
		while (reader__next(in_time, &record, &err) > 0) {
			if (record.type != PERF_RECORD_SAMPLE)
				continue;
			assert_true(record.time >= time);
			time = record.time;
			nr_samples++;
		}
		assert_int_equal(nr_samples, count_samples(&records, SIZE_MAX));
	}
}

static void test_cut_at_every_offset(void **state)
{
	(void)state;
	for (uint64_t form = 0; form < 4; form++) {
		struct writer_options options = { .pipe = form & 1, .level = form / 2 };
		autobuf struct buf records = { 0 };
		CLEANUP(reader__free) struct reader *whole = NULL;
		size_t found = 0, start, size;
		autoclose int fd = -1;
		uint64_t seed = form;

		make_records(&records, &seed, 25, 8);
		fd = write_records(&records, options);
		size = lseek(fd, 0, SEEK_END);
		assert_int_equal(reader__open_fd(fd, "whole", 0, &whole, &err), 0);
		start = reader__status(whole)->data_offset;
		for (size_t cut = 0; cut <= size; cut++) {
			CLEANUP(reader__free) struct reader *reader = NULL;
			const struct reader_status *status;
			size_t before = found;

			if (reader__open_range(fd, 0, cut, "cut", 0, &reader, &err)) {
				assert_int_equal(found, 0);
				continue;
			}
			status = reader__status(reader);
			found = read_prefix(reader, &records);
			assert_true(found >= before);
			if (!options.level && cut >= start)
				assert_int_equal(found, count_samples(&records, cut - start));
			if (!options.pipe)
				assert_int_equal(status->truncated, cut < size);
		}
		assert_int_equal(found, count_samples(&records, SIZE_MAX));
	}
}

static void load_file(int fd, struct buf *out)
{
	size_t size = lseek(fd, 0, SEEK_END);

	assert_int_equal(io__pread(fd, buf__reserve(out, size), size, 0), 0);
	out->size = size;
}

/* Gives the number of samples saved, or -1 for a file that holds nothing. */
static int64_t recover(const void *data, size_t size, size_t zeros, const struct buf *records)
{
	CLEANUP(reader__free) struct reader *reader = NULL;
	autobuf struct buf once = { 0 }, twice = { 0 };
	autoclose int fd = memfd_create("open", 0);
	uint64_t nr_samples, again, first, last;
	const struct header *header;
	int ret;

	assert_int_equal(io__write(fd, data, size) ?: ftruncate(fd, size + zeros), 0);
	ret = recover__seal(fd, &nr_samples, &err);
	if (ret == -ENODATA)
		return -1;
	assert_int_equal(ret, 0);
	load_file(fd, &once);
	assert_int_equal(recover__seal(fd, &again, &err), 0);
	load_file(fd, &twice);
	assert_true(again == nr_samples && once.size == twice.size &&
		    !memcmp(once.data, twice.data, once.size));

	assert_int_equal(reader__open_fd(fd, "sealed", 0, &reader, &err), 0);
	header = reader__header(reader);
	assert_header(header);
	assert_int_equal(read_prefix(reader, records), nr_samples);
	assert_int_equal(reader__status(reader)->mode, READER_FILE);
	assert_int_equal(reader__status(reader)->fault.code, 0);
	if (nr_samples && !header__has(header, FEATURE_SAMPLE_TIME))
		return nr_samples;
	assert_int_equal(header__sample_time(header, &first, &last), nr_samples > 0);
	if (nr_samples)
		assert_true(header->nr_build_ids == 1 && header->build_ids[0].id.bytes[2] == 0xef);
	return nr_samples;
}

static void test_recovery_from_every_step(void **state)
{
	(void)state;
	for (int level = 0; level < 2; level++) {
		autobuf struct buf records = { 0 }, open = { 0 }, sealed = { 0 };
		autoclose int open_fd = -1, sealed_fd = -1;
		uint64_t seed = 7;
		int64_t saved = -1, all;
		size_t last_head;

		make_records(&records, &seed, 20, 0);
		all = count_samples(&records, SIZE_MAX);
		open_fd = write_records(&records, (struct writer_options){ true, level });
		sealed_fd = write_records(&records, (struct writer_options){ false, level });
		load_file(open_fd, &open);
		load_file(sealed_fd, &sealed);

		for (size_t cut = 0; cut <= open.size; cut++) {
			int64_t now = recover(open.data, cut, 0, &records);

			assert_true(now >= saved);
			saved = now;
		}
		assert_int_equal(saved, all);
		assert_int_equal(recover(open.data, open.size, 5000, &records), all);
		assert_in_range(recover(open.data, open.size - 60, 5000, &records), 1, all - 1);

		/* The header is written, but the record before the feature table is not shrunk. */
		last_head = open.size + offsetof(struct perf_event_header, size);
		store_u16(sealed.data + last_head,
			  load_u64(sealed.data + open.size + 8) - open.size);
		assert_int_equal(recover(sealed.data, sealed.size, 0, &records), all);
		/* Any part of the tail is written, and the header is not. */
		memcpy(sealed.data, open.data, sizeof(struct file_header));
		for (size_t cut = open.size; cut <= sealed.size; cut += 3)
			assert_int_equal(recover(sealed.data, cut, 0, &records), all);
	}
}

static void test_host_features_survive_a_pipe(void **state)
{
	CLEANUP(header__free) struct header *header = make_header();
	CLEANUP(writer__free) struct writer *writer = NULL;
	CLEANUP(reader__free) struct reader *reader = NULL;
	autoclose int fd = memfd_create("pipe", 0);
	uint32_t available, online;
	char name[256];

	(void)state;
	assert_int_equal(host__describe(header, "", &err), 0);
	assert_int_equal(
		writer__open(fd, header, (struct writer_options){ true, 0 }, &writer, &err), 0);
	assert_int_equal(reader__open_fd(fd, "pipe", 0, &reader, &err), 0);
	assert_int_equal(reader__status(reader)->fault.code, 0);
	assert_int_equal(gethostname(name, sizeof(name)), 0);
	assert_string_equal(header__text(reader__header(reader), FEATURE_HOSTNAME), name);
	assert_true(header__nr_cpus(reader__header(reader), &available, &online));
	assert_int_equal(online, sysconf(_SC_NPROCESSORS_ONLN));
	assert_int_equal(host__describe(header, "/nonexistent", &err), -ENOENT);
}

static void test_public_handles(void **state)
{
	autoclose int fd = memfd_create("public", 0);
	autobuf struct buf sample = { 0 };
	const struct perfrecd_record *record;
	struct perfrecd_writer *writer;
	struct perfrecd_reader *reader;
	struct perf_event_attr read_back;
	uint64_t seed = 1, value;
	const void *times;
	size_t size;

	(void)state;
	add_sample(&sample, &seed, 40, 3);
	assert_int_equal(perfrecd_writer__open(fd, PERFRECD_COMPRESS, NULL, &writer), 0);
	assert_int_equal(perfrecd_writer__add_event(writer, &attr, "a", (uint64_t[]){ 1 }, 1), 0);
	assert_int_equal(perfrecd_writer__add_event(writer, &attr, "b", (uint64_t[]){ 2 }, 1), 1);
	assert_int_equal(perfrecd_writer__add_group(writer, NULL, 1, 2), -EINVAL);
	assert_int_equal(perfrecd_writer__add_group(writer, NULL, 0, 2), 0);
	assert_int_equal(perfrecd_writer__add_record(writer, sample.data, 16), -EINVAL);
	assert_int_equal(perfrecd_writer__add_record(writer, sample.data, sample.size), 0);
	assert_int_equal(perfrecd_writer__add_event(writer, &attr, "c", NULL, 0), -EBUSY);
	assert_int_equal(perfrecd_writer__finish(writer), 0);
	perfrecd_writer__free(writer);

	assert_int_equal(perfrecd_reader__open_fd(fd, 1 << 20, &reader), -EINVAL);
	assert_int_equal(perfrecd_reader__open_fd(fd, 0, &reader), 0);
	assert_string_equal(perfrecd_reader__event_name(reader, 1), "b");
	assert_int_equal(perfrecd_reader__event_leader(reader, 1), 0);
	assert_int_equal(perfrecd_reader__event_attr(reader, 1, &read_back, sizeof(read_back)), 0);
	assert_memory_equal(&read_back, &attr, sizeof(attr));
	assert_int_equal(perfrecd_reader__feature(reader, FEATURE_SAMPLE_TIME, &times, &size), 0);
	assert_int_equal(load_u64(times), 40);
	assert_int_equal(perfrecd_reader__next(reader, &record), 1);
	assert_int_equal(perfrecd_record__field(record, PERF_SAMPLE_IP, &value), -ENOENT);
	assert_true(!perfrecd_record__count(record, 1, &value) && value == 80);
	assert_int_equal(perfrecd_record__callchain(record, &value, 1), 3);
	assert_int_equal(value, load_u64(sample.data + sample.size - 24));
	perfrecd_reader__free(reader);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_round_trip),
		cmocka_unit_test(test_cut_at_every_offset),
		cmocka_unit_test(test_recovery_from_every_step),
		cmocka_unit_test(test_host_features_survive_a_pipe),
		cmocka_unit_test(test_public_handles),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
