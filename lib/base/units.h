/* SPDX-License-Identifier: GPL-2.0-only */
/* Numbers, sizes and spans of time as people write them. Failures are usage errors. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* A whole number, decimal or 0x, within [min, max]. */
int units__parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *number,
			struct error *err);
/* "512", "64k", "1.5 GiB". Every prefix is a power of 1024, as in perf and systemd. */
int units__parse_size(const char *text, uint64_t *bytes, struct error *err);
/* "90" (seconds), "250ms", "1h 30m", "2 days". */
int units__parse_span(const char *text, uint64_t *ns, struct error *err);
/*
 * For a limit that deletes, after either of those. -EDOM unless it is 0 or ends in a unit, which
 * for a span is not M: elsewhere that is months.
 */
int units__check_limit(const char *text, bool is_span, struct error *err);
#define UNITS_CURE "Write a time as 7d, 12h or 30min, and a size as 30G or 500M. 0 is no limit."

enum {
	UNITS_TEXT = 32
};
char *units__format_size(char out[UNITS_TEXT], uint64_t bytes);
char *units__format_span(char out[UNITS_TEXT], uint64_t ns);
/* Into a buffer that lasts until the end of the calling block. */
#define SIZE_TEXT(bytes) units__format_size((char[UNITS_TEXT]){ 0 }, bytes)
#define SPAN_TEXT(ns) units__format_span((char[UNITS_TEXT]){ 0 }, ns)
