// SPDX-License-Identifier: GPL-2.0-only
/* Whatever the batches, zstd itself gets back their bytes, and some from every record. */
#include <string.h>
#include <zstd.h>

#include "perfdata/format.h"
#include "perfdata/write/packer.h"
#include "unit.h"

#define RECORD_SIZE 256

/* Samples in which the first few bytes are random, or all of them. */
static void fill(uint8_t *batch, size_t size, size_t random_bytes, unsigned int *seed)
{
	const struct perf_event_header head = { PERF_RECORD_SAMPLE, 0, RECORD_SIZE };

	for (size_t at = 0; at < size; at++)
		batch[at] = at % RECORD_SIZE < random_bytes ? rand_r(seed) : 0;
	for (size_t at = 0; at < size; at += RECORD_SIZE)
		memcpy(batch + at, &head, sizeof(head));
}

/* Gives the number of records. */
static size_t expect_batch(ZSTD_DCtx *zstd, const struct buf *packed, const void *batch,
			   size_t size, bool last)
{
	static uint8_t unpacked[PACKER_MAX_INPUT + 1];
	ZSTD_outBuffer to = { unpacked, sizeof(unpacked), 0 };
	struct perf_event_header head;
	size_t records = 0, left = 0;

	for (size_t at = 0; at < packed->size; at += head.size, records++) {
		size_t before = to.pos;
		ZSTD_inBuffer from;

		memcpy(&head, packed->data + at, sizeof(head));
		assert_int_equal(head.type, RECORD_COMPRESSED);
		from = (ZSTD_inBuffer){ packed->data + at, head.size, sizeof(head) };
		/* One call a record, as perf makes. */
		left = ZSTD_decompressStream(zstd, &to, &from);
		assert_false(ZSTD_isError(left));
		assert_int_equal(from.pos, from.size);
		assert_true(to.pos > before && to.pos % RECORD_SIZE == 0);
	}
	assert_true(!last || !left);
	assert_int_equal(to.pos, size);
	assert_memory_equal(unpacked, batch, size);
	return records;
}

static void batches_of_any_size_and_entropy_come_back(void **state)
{
	CLEANUP(packer__free) struct packer *packer = packer__new(-1);
	static uint8_t batch[PACKER_MAX_INPUT];
	ZSTD_DCtx *zstd = ZSTD_createDCtx();
	autobuf struct buf packed = { 0 };
	unsigned int seed = 1;
	struct error err;
	bool last = true;

	(void)state;
	for (int i = 0; i < 300; i++) {
		size_t size = RECORD_SIZE * (1 + rand_r(&seed) % (sizeof(batch) / RECORD_SIZE));
		size_t random_bytes = rand_r(&seed) % 2 ? 12 : RECORD_SIZE, records;
		bool fits_one = last && random_bytes < RECORD_SIZE && size <= ZSTD_BLOCKSIZE_MAX;

		last = rand_r(&seed) % 2;
		packed.size = 0;
		fill(batch, size, random_bytes, &seed);
		assert_int_equal(packer__pack(packer, batch, size, last, &packed, &err), 0);
		records = expect_batch(zstd, &packed, batch, size, last);
		assert_true(!fits_one || records == 1);
	}
	ZSTD_freeDCtx(zstd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(batches_of_any_size_and_entropy_come_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
