/* SPDX-License-Identifier: GPL-2.0-only */
/* The identity of a binary, as the kernel and perf.data hold it. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#define BUILD_ID_MAX 20
#define BUILD_ID_TEXT (2 * BUILD_ID_MAX + 1)
/* People are shown so many digits, as by docker ps and git. */
#define BUILD_ID_SHORT 12

struct build_id {
	uint8_t size;		     /* 0 if it is unknown */
	uint8_t bytes[BUILD_ID_MAX]; /* zero past the size */
};

static inline char *build_id__format(const struct build_id *id, char out[BUILD_ID_TEXT])
{
	out[0] = '\0';
	for (size_t i = 0; i < id->size && i < BUILD_ID_MAX; i++)
		snprintf(out + 2 * i, 3, "%02x", id->bytes[i]);
	return out;
}
