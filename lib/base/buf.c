// SPDX-License-Identifier: GPL-2.0-only
#include "base/buf.h"

#include <stdarg.h>
#include <string.h>

#include "base/cleanup.h"

void buf__release(struct buf *buf)
{
	free(buf->data);
	*buf = (struct buf){ 0 };
}

void *buf__grow(struct buf *buf, size_t more)
{
	if (more > SIZE_MAX / 2 - buf->size)
		buf->failed = true;
	if (buf->failed)
		return NULL;

	if (!buf->data || buf->size + more > buf->capacity) {
		size_t capacity = MAX(buf->size + more, MAX(2 * buf->capacity, 64));
		uint8_t *data = realloc(buf->data, capacity);

		if (!data) {
			buf->failed = true;
			return NULL;
		}
		buf->data = data;
		buf->capacity = capacity;
	}
	return buf->data + buf->size;
}

void buf__add(struct buf *buf, const void *data, size_t size)
{
	void *end = buf__reserve(buf, size);

	if (end && size) {
		memcpy(end, data, size);
		buf->size += size;
	}
}

void buf__add_zeros(struct buf *buf, size_t size)
{
	void *end = buf__reserve(buf, size);

	if (end) {
		memset(end, 0, size);
		buf->size += size;
	}
}

void buf__add_u32(struct buf *buf, uint32_t value)
{
	buf__add(buf, &value, sizeof(value));
}

void buf__add_u64(struct buf *buf, uint64_t value)
{
	buf__add(buf, &value, sizeof(value));
}

void buf__add_varint(struct buf *buf, uint64_t value)
{
	uint8_t *at = buf__reserve(buf, 10);

	if (!at)
		return;
	for (; value > 0x7f; value >>= 7)
		*at++ = value | 0x80;
	*at++ = value;
	buf->size = at - buf->data;
}

void buf__printf(struct buf *buf, const char *fmt, ...)
{
	va_list args;
	char *text;
	int length;

	va_start(args, fmt);
	length = vasprintf(&text, fmt, args);
	va_end(args);
	if (length < 0) {
		buf->failed = true;
		return;
	}
	buf__add(buf, text, (size_t)length + 1);
	if (!buf->failed)
		buf->size--;
	free(text);
}

void *array__append(void **array, size_t *count, size_t element_size)
{
	void *element;

	/* The capacity is the next power of two, so it need not be stored. */
	if ((*count & (*count - 1)) == 0) {
		void *grown = reallocarray(*array, *count ? 2 * *count : 1, element_size);

		if (!grown)
			return NULL;
		*array = grown;
	}
	element = (char *)*array + (*count)++ * element_size;
	return memset(element, 0, element_size);
}
