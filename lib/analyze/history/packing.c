// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/history/packing.h"

#include <endian.h>
#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>
#include <zstd.h>

#include "base/cleanup.h"
#include "base/compare.h"

/* A column this long is worth a Huffman table of its own. */
#define LONG_COLUMN 256
/* Added to a table's width if each of its columns says which other one it goes by. */
#define WITH_BASES (2 * MAX_SUMS_WIDTH)
#define MOST_BASES 16
/* After the bits, so that whole words can be read. */
#define PADDING 8

struct blob_head {
	uint64_t checksum;
	uint32_t count, lengths_size;
};

struct number_writer {
	ZSTD_CCtx *zstd;
	struct buf lengths, packed, bits;
	uint64_t count, pending;
	unsigned int nr_pending;
	bool failed;
};

struct number_reader {
	uint8_t *lengths;
	size_t count, next;
	const uint8_t *bits;
	uint64_t nr_bits, at;
	bool overrun;
};

uint64_t packing__checksum(const void *data, size_t size)
{
	return XXH3_64bits(data, size);
}

static unsigned int bit_length(uint64_t number)
{
	return number ? 64 - __builtin_clzll(number) : 0;
}

static void put_bits(struct number_writer *writer, uint64_t bits, unsigned int count)
{
	writer->pending |= (bits & ((UINT64_C(1) << count) - 1)) << writer->nr_pending;
	writer->nr_pending += count;
	if (writer->nr_pending < 32)
		return;
	buf__add_u32(&writer->bits, htole32((uint32_t)writer->pending));
	writer->pending >>= 32;
	writer->nr_pending -= 32;
}

static void put(struct number_writer *writer, uint64_t number)
{
	unsigned int length = bit_length(number);
	uint8_t *place = buf__reserve(&writer->lengths, 1);

	if (!place)
		return;
	*place = length;
	writer->lengths.size++;
	if (length > 1)
		put_bits(writer, number, MIN(length - 1, 32));
	if (length > 33)
		put_bits(writer, number >> 32, length - 33);
}

static void compress_lengths(struct number_writer *writer, ZSTD_EndDirective directive)
{
	ZSTD_inBuffer in = { writer->lengths.data, writer->lengths.size, 0 };
	size_t room = ZSTD_compressBound(in.size) + 64;
	ZSTD_outBuffer out = { buf__reserve(&writer->packed, room), room, 0 };

	if (!writer->zstd && (writer->zstd = ZSTD_createCCtx())) {
		/* Short matches among so few symbols are chance, and cost more than they save. */
		ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_compressionLevel, 1);
		ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_minMatch, 7);
		ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_hashLog, 6);
		ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_windowLog, 15);
	}
	writer->failed |= !writer->zstd || !out.dst || writer->lengths.failed ||
			  ZSTD_compressStream2(writer->zstd, &out, &in, directive);
	writer->packed.size += out.pos;
	writer->count += TAKE(writer->lengths.size, 0);
}

static void end_column(struct number_writer *writer)
{
	if (writer->lengths.size >= LONG_COLUMN)
		compress_lengths(writer, ZSTD_e_flush);
}

static int finish(struct number_writer *writer, struct buf *out)
{
	size_t start = out->size, skipped = sizeof(uint64_t);
	uint64_t checksum;

	compress_lengths(writer, ZSTD_e_end);
	put_bits(writer, 0, 31);
	buf__add_u64(out, 0);
	buf__add_u32(out, htole32(writer->count));
	buf__add_u32(out, htole32(writer->packed.size));
	buf__add(out, writer->packed.data, writer->packed.size);
	buf__add(out, writer->bits.data, writer->bits.size);
	buf__add_zeros(out, PADDING);
	if (writer->failed || writer->bits.failed || out->failed)
		return -ENOMEM;
	checksum = htole64(
		packing__checksum(out->data + start + skipped, out->size - start - skipped));
	memcpy(out->data + start, &checksum, sizeof(checksum));
	return writer->count > MAX_PACKED_NUMBERS ? -EFBIG : 0;
}

static void release_writer(struct number_writer *writer)
{
	ZSTD_freeCCtx(writer->zstd);
	buf__release(&writer->lengths);
	buf__release(&writer->packed);
	buf__release(&writer->bits);
}

static int begin_reading(struct number_reader *reader, const uint8_t *data, size_t size)
{
	struct blob_head head;
	size_t packed;

	if (size < sizeof(head) + PADDING)
		return -EBADMSG;
	memcpy(&head, data, sizeof(head));
	reader->count = le32toh(head.count);
	packed = le32toh(head.lengths_size);
	if (le64toh(head.checksum) !=
		    packing__checksum(data + sizeof(head.checksum), size - sizeof(head.checksum)) ||
	    reader->count > MAX_PACKED_NUMBERS || packed > size - sizeof(head) - PADDING)
		return -EBADMSG;
	reader->lengths = malloc(reader->count + 1);
	if (!reader->lengths)
		return -ENOMEM;
	reader->bits = data + sizeof(head) + packed;
	reader->nr_bits = 8 * (uint64_t)(size - sizeof(head) - PADDING - packed);
	return ZSTD_decompress(reader->lengths, reader->count, data + sizeof(head), packed) ==
			       reader->count ?
		       0 :
		       -EBADMSG;
}

static inline uint64_t bits_at(const uint8_t *bits, uint64_t at, unsigned int count)
{
	uint64_t word;

	memcpy(&word, bits + at / 8, sizeof(word));
	return le64toh(word) >> at % 8 & ((UINT64_C(1) << count) - 1);
}

/* An overrun sticks, and leaves the numbers zero. */
static void take_many(struct number_reader *reader, uint64_t *out, size_t count, size_t stride)
{
	const uint8_t *lengths = reader->lengths + reader->next, *bits = reader->bits;
	uint64_t at = reader->at, end = reader->nr_bits;
	size_t i = 0;

	for (size_t known = MIN(count, reader->count - reader->next); i < known; i++) {
		unsigned int length = lengths[i], rest = length - !!length;

		if (__builtin_expect(length > 64 || at + rest > end, 0))
			break;
		out[i * stride] =
			(uint64_t) !!length << rest |
			(__builtin_expect(rest <= 56, 1) ?
				 bits_at(bits, at, rest) :
				 bits_at(bits, at, 32) | bits_at(bits, at + 32, rest - 32) << 32);
		at += rest;
	}
	reader->at = at;
	reader->next += i;
	reader->overrun |= i < count;
	for (; i < count; i++)
		out[i * stride] = 0;
}

static uint64_t take(struct number_reader *reader)
{
	uint64_t number;

	take_many(reader, &number, 1, 1);
	return number;
}

static void release_reader(struct number_reader *reader)
{
	free(reader->lengths);
}

#define autowriter __attribute__((cleanup(release_writer)))
#define autoreader __attribute__((cleanup(release_reader)))

/*
 * A weight is mostly about its samples times the period, so only the difference is stored. The
 * samples are in the first column, or for a member that takes its own in a later one.
 */
struct estimate {
	uint64_t base, period;
	uint64_t cost;
};

static uint64_t difference(const uint64_t *row, size_t column, struct estimate by)
{
	uint64_t rest = row[column] - row[by.base] * by.period;

	return by.period ? rest << 1 ^ -(rest >> 63) : rest;
}

static void try_base(const struct sums *sums, size_t column, size_t base, struct estimate *best)
{
	uint64_t periods[3] = { 0 }, samples = 0, weight = 0;

	/* The mean, and that of the middle row, which a few wild ones do not move. */
	for (size_t row = 0; row < sums->count; row++) {
		samples += sums__at(sums, row)[base];
		weight += sums__at(sums, row)[column];
	}
	periods[1] = samples ? weight / samples : 0;
	if (sums->count && (samples = sums__at(sums, sums->count / 2)[base]))
		periods[2] = sums__at(sums, sums->count / 2)[column] / samples;
	for (size_t i = 0; i < ARRAY_SIZE(periods); i++) {
		struct estimate tried = { base, .period = periods[i] };

		for (size_t row = 0; row < sums->count; row++)
			tried.cost += bit_length(difference(sums__at(sums, row), column, tried));
		*best = tried.cost < best->cost ? tried : *best;
	}
}

static struct estimate choose_estimate(const struct sums *sums, size_t column, bool with_bases)
{
	struct estimate best = { .cost = UINT64_MAX };

	if (!column)
		return best;
	try_base(sums, column, 0, &best);
	for (size_t base = column + 1; with_bases && base < MIN(sums->width, MOST_BASES); base++)
		try_base(sums, column, base, &best);
	return best;
}

static int put_sums(struct number_writer *writer, const struct sums *sums, bool with_bases)
{
	autofree uint64_t *order = calloc(sums->count + 1, sizeof(*order)); /* id, then row */
	bool sorted = true;

	if (!order)
		return -ENOMEM;
	for (size_t row = 0; row < sums->count; row++) {
		order[row] = (uint64_t)sums->ids[row] << 32 | row;
		sorted &= !row || order[row] > order[row - 1];
	}
	if (!sorted)
		qsort(order, sums->count, sizeof(*order), compare_u64);

	put(writer, sums->count);
	for (size_t i = 0; i < sums->count; i++)
		put(writer, (order[i] >> 32) - (i ? (order[i - 1] >> 32) + 1 : 0));
	for (size_t column = 0; column < sums->width; column++) {
		struct estimate by = choose_estimate(sums, column, with_bases);

		end_column(writer);
		put(writer, by.period);
		if (with_bases)
			put(writer, by.base);
		for (size_t i = 0; i < sums->count; i++)
			put(writer, difference(sums__at(sums, (uint32_t)order[i]), column, by));
	}
	end_column(writer);
	return 0;
}

static int take_sums(struct number_reader *reader, struct sums *sums, bool with_bases)
{
	uint64_t count = take(reader), id = 0;
	uint64_t periods[MAX_SUMS_WIDTH], bases[MAX_SUMS_WIDTH];

	if (sums->count || count > (reader->count - reader->next) / (1 + sums->width))
		return -EBADMSG;
	if (sums__reserve(sums, MAX(count, 1)))
		return -ENOMEM;
	take_many(reader, sums->values, count, 1);
	for (size_t row = 0; row < count; row++) {
		id += sums->values[row];
		if (id > UINT32_MAX || sums->values[row] > UINT32_MAX)
			return -EBADMSG;
		sums->ids[row] = id++;
	}
	for (size_t column = 0; column < sums->width; column++) {
		periods[column] = take(reader);
		bases[column] = with_bases ? take(reader) : 0;
		if (bases[column] && (bases[column] <= column || bases[column] >= sums->width))
			return -EBADMSG;
		take_many(reader, sums->values + column, count, sums->width);
	}
	for (size_t column = sums->width; column-- > 1;) {
		for (size_t i = 0; periods[column] && i < count; i++) {
			uint64_t *row = sums__at(sums, i);

			row[column] = (row[column] >> 1 ^ -(row[column] & 1)) +
				      row[bases[column]] * periods[column];
		}
	}
	sums->count = count;
	return reader->overrun ? -EBADMSG : 0;
}

int summary__pack_head(const struct summary *summary, struct buf *out)
{
	autowriter struct number_writer writer = { 0 };

	put(&writer, summary->folded);
	put(&writer, summary->nr_spans);
	for (size_t i = 0; i < summary->nr_spans; i++) {
		put(&writer, summary->spans[i].since - (i ? summary->spans[i - 1].until : 0));
		put(&writer, range__length(&summary->spans[i]));
	}
	return put_sums(&writer, &summary->counts, false) ?: finish(&writer, out);
}

int summary__unpack_head(struct summary *summary, const void *data, size_t size)
{
	autoreader struct number_reader reader = { 0 };
	int ret = begin_reading(&reader, data, size);
	struct range span = { 0 };

	if (ret)
		return ret;
	summary->folded = take(&reader);
	for (uint64_t left = take(&reader); left; left--) {
		if (__builtin_add_overflow(span.until, take(&reader), &span.since) ||
		    __builtin_add_overflow(span.since, take(&reader), &span.until) ||
		    reader.overrun)
			return -EBADMSG;
		if (spans__cover(&summary->spans, &summary->nr_spans, span))
			return -ENOMEM;
	}
	return take_sums(&reader, &summary->counts, false);
}

int summary__pack_table(const struct summary *summary, enum summary_table table, bool tight,
			struct buf *out)
{
	autowriter struct number_writer writer = { 0 };

	put(&writer, summary->nr_blocks);
	for (size_t i = 0; i < summary->nr_blocks; i++) {
		const struct summary_block *block = &summary->blocks[i];

		put(&writer, block->key - (i ? block[-1].key + 1 : 0));
		put(&writer, block->tables[table].width + (tight ? WITH_BASES : 0));
		if (put_sums(&writer, &block->tables[table], tight))
			return -ENOMEM;
	}
	return finish(&writer, out);
}

int summary__unpack_table(struct summary *summary, enum summary_table table, const void *data,
			  size_t size)
{
	autoreader struct number_reader reader = { 0 };
	int ret = begin_reading(&reader, data, size);
	uint64_t key = 0, left = ret ? 0 : take(&reader);

	if (left > MAX_SUMMARY_KEYS)
		return -EBADMSG;
	for (; !ret && left; left--) {
		uint64_t step = take(&reader), width = take(&reader);
		bool with_bases = width > WITH_BASES;
		struct summary_block *block;

		key += step;
		width -= with_bases ? WITH_BASES : 0;
		if (step > UINT32_MAX || key > UINT32_MAX || !width || width > MAX_SUMS_WIDTH)
			return -EBADMSG;
		block = summary__block(summary, key++, width);
		if (!block || block->tables[table].width != width)
			return block ? -EBADMSG : -ENOMEM;
		ret = take_sums(&reader, &block->tables[table], with_bases);
	}
	return ret ?: reader.overrun ? -EBADMSG : 0;
}
