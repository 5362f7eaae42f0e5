// SPDX-License-Identifier: GPL-2.0-only
#include "perfdata/checksum.h"

#include <byteswap.h>

#include "base/cleanup.h"
#include "base/io.h"

#define READ_STEP (64 * 1024)

/* The tail begins with the last record of the data section. */
static const struct perf_event_header last_record = { RECORD_FINISHED_ROUND, 0,
						      sizeof(last_record) };

void checksum__begin(struct checksum *sum)
{
	XXH64_reset(&sum->state, 0);
	sum->size = 0;
}

void checksum__add(struct checksum *sum, const void *data, size_t size)
{
	size_t in_header = sizeof(struct file_header) - MIN(sum->size, sizeof(struct file_header));

	if (size > in_header)
		XXH64_update(&sum->state, (const uint8_t *)data + in_header, size - in_header);
	sum->size += size;
}

int checksum__add_file(struct checksum *sum, int fd, uint64_t base, uint64_t end)
{
	uint8_t block[READ_STEP];

	while (sum->size < end) {
		size_t size = MIN(end - sum->size, sizeof(block));
		int ret = io__pread(fd, block, size, base + sum->size);

		if (ret)
			return ret;
		checksum__add(sum, block, size);
	}
	return 0;
}

uint64_t checksum__value(const struct checksum *sum)
{
	return XXH64_digest(&sum->state);
}

static void begin_rest(struct checksum *rest, const struct file_header *start, uint64_t body_end)
{
	checksum__begin(rest);
	XXH64_update(&rest->state, start, sizeof(*start));
	rest->size = body_end;
}

void checksum__seal(const struct checksum *body, struct file_header *start, struct buf *tail)
{
	const struct checksum_trailer trailer = {
		.head = { RECORD_FINISHED_ROUND, 0, sizeof(trailer) },
		.magic = CHECKSUM_MAGIC,
		.body = checksum__value(body),
	};
	struct checksum rest;

	start->event_types = (struct section){ .offset = CHECKSUM_MARK };
	buf__add(tail, &trailer, offsetof(struct checksum_trailer, rest));
	if (tail->failed)
		return;
	begin_rest(&rest, start, body->size);
	/* As it will be once the last step of sealing has shrunk it. */
	checksum__add(&rest, &last_record, sizeof(last_record));
	checksum__add(&rest, tail->data + sizeof(last_record), tail->size - sizeof(last_record));
	buf__add_u64(tail, checksum__value(&rest));
}

static int damaged(struct checksum_verdict *verdict, uint64_t offset, const char *damage)
{
	verdict->offset = offset;
	verdict->damage = damage;
	return 0;
}

static uint64_t in_host_order(const struct file_header *start, uint64_t number)
{
	return start->magic == FORMAT_MAGIC ? number : bswap_64(number);
}

int checksum__check(int fd, uint64_t base, uint64_t size, bool with_body,
		    struct checksum_verdict *verdict)
{
	struct checksum_trailer trailer;
	struct file_header start;
	struct checksum sum;
	uint64_t body_end, mark;
	bool has_trailer;
	int ret;

	*verdict = (struct checksum_verdict){ 0 };
	if (size < sizeof(start))
		return 0;
	ret = io__pread(fd, &start, sizeof(start), base) ?:
		      io__pread(fd, &trailer, sizeof(trailer), base + size - sizeof(trailer));
	if (ret)
		return ret;
	has_trailer = in_host_order(&start, trailer.magic) == CHECKSUM_MAGIC;
	mark = in_host_order(&start, start.event_types.offset);
	verdict->present = has_trailer || mark == CHECKSUM_MARK || mark == CHECKSUM_MAGIC;
	if (!verdict->present)
		return 0;
	if (!has_trailer)
		return damaged(verdict, size - sizeof(trailer),
			       "the file does not end in the checksums that its header promises");
	verdict->value = in_host_order(&start, trailer.rest);

	body_end = in_host_order(&start, start.data.offset) +
		   in_host_order(&start, start.data.size) - sizeof(last_record);
	begin_rest(&sum, &start, body_end);
	ret = checksum__add_file(&sum, fd, base, size - sizeof(trailer.rest));
	if (ret)
		return ret;
	if (checksum__value(&sum) != verdict->value)
		return damaged(verdict, 0, "the header and features do not match their checksum");
	if (!with_body)
		return 0;

	checksum__begin(&sum);
	ret = checksum__add_file(&sum, fd, base, body_end);
	if (!ret && checksum__value(&sum) != in_host_order(&start, trailer.body))
		return damaged(verdict, sizeof(start), "the records do not match their checksum");
	return ret;
}
