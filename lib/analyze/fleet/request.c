// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/fleet/request.h"

#include <endian.h>
#include <string.h>
#include <zstd.h>

#include "analyze/fleet/reply.h"
#include "base/cleanup.h"

#define LEVEL 7
/* The minutes of a batch repeat each other's ids, so a block and its window must span several. */
#define BLOCK_LOG 22

DEFINE_CLEANUP(ZSTD_CCtx *, ZSTD_freeCCtx)

/*
 * ClickHouse's own framing, which unlike a Content-Encoding has zstd in every version. Its checksum
 * is switched off in favour of the frame's.
 */
struct block_header {
	uint8_t checksum[16];
	uint8_t method;
	uint32_t size; /* from method on */
	uint32_t plain_size;
} __attribute__((packed));

#define METHOD_ZSTD 0x90

static int compress(const struct buf *rows, struct buf *out)
{
	CLEANUP(ZSTD_freeCCtx) ZSTD_CCtx *zstd = ZSTD_createCCtx();

	if (!zstd)
		return -ENOMEM;
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, LEVEL);
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_windowLog, BLOCK_LOG);
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1);
	for (size_t at = 0; at < rows->size; at += 1 << BLOCK_LOG) {
		size_t plain = MIN(rows->size - at, 1 << BLOCK_LOG),
		       size = ZSTD_compressBound(plain);
		struct block_header *header = buf__reserve(out, sizeof(*header) + size);

		if (!header || ZSTD_isError(size = ZSTD_compress2(zstd, header + 1, size,
								  rows->data + at, plain)))
			return -ENOMEM;
		size += sizeof(*header);
		*header = (struct block_header){
			{ 0 }, METHOD_ZSTD, htole32(size - sizeof(header->checksum)), htole32(plain)
		};
		out->size += size;
	}
	return 0;
}

int fleet__post(struct http_client *client, struct http_call *call, struct error *err)
{
	static const char *const headers[] = { "Content-Type: application/octet-stream",
					       "Expect:", NULL };
	char words[16];

	call->headers = headers;
	if (http_client__send(client, call, err))
		return -err->code;
	if (client->status == 200 && !client->size)
		return 0;
	/* Words that show the password are cut down to their code. */
	if (!*http_client__quote(client, client->body, words, sizeof(words)) ||
	    *client->body == '<')
		client->body[strcspn(client->body, ",.")] = '\0';
	if (fleet__explain(AUTHORITY(client->server), client->body, err))
		return -err->code;
	return http_client__explain(client, err);
}

int fleet__post_rows(struct http_client *client, const char *insert, const struct buf *rows,
		     bool may_defer, struct error *err)
{
	autobuf struct buf target = { 0 }, body = { 0 };

	buf__printf(&target,
		    "/?%sinsert_distributed_sync=1&load_balancing=in_order&decompress=1"
		    "&http_native_compression_disable_checksumming_on_decompress=1&query=",
		    may_defer ? "async_insert=0&wait_for_async_insert=1&" : "");
	http__escape(&target, insert, "(),_");
	if (target.failed || rows->failed || compress(rows, &body))
		return error__oom(err);
	return fleet__post(client,
			   &(struct http_call){ (char *)target.data,
						.body = { body.data, .size = body.size } },
			   err);
}
