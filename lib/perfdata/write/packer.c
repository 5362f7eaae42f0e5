// SPDX-License-Identifier: GPL-2.0-only
#include "perfdata/write/packer.h"

#include <zstd.h>

#include "perfdata/format.h"

/*
 * perf fails on a COMPRESSED record that yields no bytes, as half a zstd block would. So each
 * record holds one flushed piece, small enough to fit even if it does not shrink.
 */
#define PIECE_SIZE 64000
/* High levels would otherwise take a window of up to 128 MiB, in the writer and each reader. */
#define WINDOW_LOG 19

/*
 * A piece this large is a frame of its own, with no checksum. It gains little from what came
 * before it, and zstd is a third quicker without a window to copy into and sum.
 */
#define BULK_SIZE (48 * 1024)

struct packer {
	ZSTD_CCtx *zstd;
	ZSTD_CCtx *bulk; /* another, as zstd sizes its tables anew when the window changes */
	bool in_frame;
};

struct packer *packer__new(int level)
{
	CLEANUP(packer__free) struct packer *packer = calloc(1, sizeof(*packer));

	if (!packer || !(packer->zstd = ZSTD_createCCtx()) || !(packer->bulk = ZSTD_createCCtx()))
		return NULL;
	ZSTD_CCtx_setParameter(packer->bulk, ZSTD_c_compressionLevel, level);
	/* Records are made of 8-byte words, and a shorter match seldom pays for itself. */
	ZSTD_CCtx_setParameter(packer->bulk, ZSTD_c_minMatch, 7);
	ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_compressionLevel, level);
	ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_windowLog, WINDOW_LOG);
	ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_checksumFlag, 1);
	return TAKE_PTR(packer);
}

void packer__free(struct packer *packer)
{
	if (!packer)
		return;
	ZSTD_freeCCtx(packer->zstd);
	ZSTD_freeCCtx(packer->bulk);
	free(packer);
}

static void end_record(struct buf *out, size_t size)
{
	struct perf_event_header head = { .type = RECORD_COMPRESSED, .size = size };

	memcpy(out->data + out->size, &head, sizeof(head));
	out->size += size;
}

/* Fails, and adds nothing, if the piece is not for a frame of its own or that is too large. */
static bool pack_bulk(struct packer *packer, const void *data, size_t size, struct buf *out)
{
	const size_t head = sizeof(struct perf_event_header);
	char *to = buf__reserve(out, RECORD_MAX_SIZE);
	size_t packed;

	if (!to || size < BULK_SIZE || packer->in_frame)
		return false;
	packed = ZSTD_compress2(packer->bulk, to + head, RECORD_MAX_SIZE - head, data, size);
	if (ZSTD_isError(packed))
		return false;
	end_record(out, head + packed);
	return true;
}

static int pack_piece(struct packer *packer, const void *data, size_t size, bool last,
		      struct buf *out, struct error *err)
{
	ZSTD_outBuffer to = { buf__reserve(out, RECORD_MAX_SIZE), RECORD_MAX_SIZE,
			      sizeof(struct perf_event_header) };
	ZSTD_inBuffer from = { data, size, 0 };
	size_t left;

	if (!to.dst)
		return error__oom(err);
	if (pack_bulk(packer, data, size, out))
		return 0;
	last |= size >= BULK_SIZE;
	/* An empty start keeps zstd from fitting its tables to a file of one small piece. */
	if (!packer->in_frame)
		ZSTD_compressStream2(packer->zstd, &to, &(ZSTD_inBuffer){ 0 }, ZSTD_e_continue);
	left = ZSTD_compressStream2(packer->zstd, &to, &from, last ? ZSTD_e_end : ZSTD_e_flush);
	if (left)
		return error__set(err, EIO, "cannot compress records: %s",
				  ZSTD_isError(left) ? ZSTD_getErrorName(left) : "they grew");
	end_record(out, to.pos);
	packer->in_frame = !last;
	return 0;
}

int packer__pack(struct packer *packer, const void *records, size_t size, bool last,
		 struct buf *out, struct error *err)
{
	static const struct perf_event_header round = { RECORD_FINISHED_ROUND, 0, sizeof(round) };
	const uint8_t *bytes = records;
	size_t boundary = 0;
	int ret = 0;

	/* The end of a frame yields no bytes either, so it needs a record to go with it. */
	if (!size && last && packer->in_frame)
		return pack_piece(packer, &round, sizeof(round), true, out, err);
	/* Most batches shrink to fit one record, and zstd then builds its tables once. */
	if (size <= ZSTD_BLOCKSIZE_MAX && pack_bulk(packer, records, size, out))
		return 0;

	for (size_t start = 0, end; !ret && start < size; start = end) {
		end = MIN(size, start + PIECE_SIZE);
		/* Pieces end with a record where they can, so that a torn file does too. */
		while (end < size && boundary + sizeof(round) <= size) {
			size_t next = boundary + load_u16(bytes + boundary +
							  offsetof(struct perf_event_header, size));

			if (next > end || next == boundary)
				break;
			boundary = next;
		}
		if (end < size && boundary > start)
			end = boundary;
		ret = pack_piece(packer, bytes + start, end - start, last && end == size, out, err);
	}
	return ret;
}
