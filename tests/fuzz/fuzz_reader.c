// SPDX-License-Identifier: GPL-2.0-only
/* Reads any bytes as a perf.data, then repairs and recovers them and checks what comes out. */
#include <assert.h>
#include <sys/mman.h>

#include "base/io.h"
#include "perfdata/repair/recover.h"
#include "perfdata/repair/salvage.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Every byte that a decoder points at is read, so that ASan checks its bounds. */
static volatile uint64_t sink;

static void touch(const void *data, size_t size)
{
	if (size)
		sink += ((const uint8_t *)data)[0] + ((const uint8_t *)data)[size - 1];
}

static void decode(const struct header *header, const struct record *given)
{
	/* A copy of the exact size, since the reader's buffer would hide an overrun. */
	autofree uint8_t *copy = malloc(given->size);
	struct record record = *given;
	struct record_fields fields;
	struct sample sample;
	struct error err;

	record.data = memcpy(copy, given->data, given->size);
	if (!record__decode(&record, &fields, &err))
		sink += strlen(fields.name);
	if (sample__decode(header, &record, &sample, &err))
		return;
	if (sample.nr_values)
		sink += sample__value(&sample, sample.nr_values - 1).lost;
	touch(sample.frames, 8 * sample.nr_frames);
	touch(sample.branches, 24 * sample.nr_branches);
	touch(sample.raw.data, sample.raw.size);
	touch(sample.stack.data, sample.stack.size);
	touch(sample.aux.data, sample.aux.size);
	touch(sample.user_regs.values, 8 * sample.user_regs.count);
	touch(sample.intr_regs.values, 8 * sample.intr_regs.count);
}

/* Gives the number of samples, or -1 if the header cannot be read. */
static int64_t read_all(int fd, unsigned int flags)
{
	CLEANUP(reader__free) struct reader *reader = NULL;
	const struct header *header;
	int64_t nr_samples = 0;
	struct record record;
	struct error err;

	if (reader__open_fd(fd, "input", flags, &reader, &err))
		return -1;
	header = reader__header(reader);
	while (reader__next(reader, &record, &err) > 0) {
		nr_samples += record.type == PERF_RECORD_SAMPLE;
		decode(header, &record);
	}
	for (const char *word = NULL; (word = header__next_word(header, word));)
		sink += strlen(word);
	sink += strlen(header__text(header, FEATURE_HOSTNAME) ?: "");
	for (size_t i = 0; i < header->nr_groups; i++)
		touch(&header->events[header->groups[i].leader],
		      header->groups[i].nr_members * sizeof(*header->events));
	return nr_samples;
}

/* Skimming must give the totals that decoding does, and pass over no unsound sample. */
static uint64_t total_up(int fd, bool skim, struct sample_totals *totals)
{
	CLEANUP(reader__free) struct reader *reader = NULL;
	uint64_t nr_unsound = 0;
	struct record record;
	struct sample sample;
	struct error err;

	memset(totals, 0, sizeof(*totals));
	if (reader__open_fd(fd, "input", 0, &reader, &err))
		return 0;
	while (reader__next(reader, &record, &err) > 0) {
		if (record.type != PERF_RECORD_SAMPLE)
			continue;
		sample_totals__add(totals, record.event, record.time);
		nr_unsound += !!sample__decode(reader__header(reader), &record, &sample, &err);
		if (skim)
			reader__skim(reader, &record, totals);
	}
	return nr_unsound;
}

static void repair(int fd, struct writer_options options)
{
	CLEANUP(reader__free) struct reader *reader = NULL;
	autoclose int out = memfd_create("repaired", 0);
	struct salvage result;
	struct error err;

	if (!reader__open_fd(fd, "input", READER_SPOOL, &reader, &err) &&
	    !salvage__copy(reader, out, options, &result, &err))
		assert(read_all(out, 0) == (int64_t)result.nr_samples);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	autoclose int fd = memfd_create("input", 0);
	static struct sample_totals skimmed, decoded;
	uint64_t recovered;
	struct error err;
	int64_t nr_samples;

	if (io__write(fd, data, size))
		abort();
	nr_samples = read_all(fd, 0);
	if (nr_samples >= 0)
		assert(read_all(fd, READER_TIME_ORDER | READER_EVERY_RECORD) == nr_samples);
	assert(total_up(fd, true, &skimmed) == total_up(fd, false, &decoded));
	assert(!memcmp(&skimmed, &decoded, sizeof(skimmed)));
	repair(fd, (struct writer_options){ .pipe = size & 1, .level = size % 8 < 2 });
	recover__seal(fd, &recovered, &err);
	return 0;
}
