/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the samples of a block have in common, as a run of fields: a letter, a text and a NUL each.
 * Readers pass over letters that they do not know.
 */
#pragma once

#include <string.h>

#include "analyze/profile/profile.h"
#include "base/buf.h"

enum key_field {
	FIELD_MEMBER = 'm', /* one for each weight of a row, the leader first */
	FIELD_EVENT = 'e',  /* one for each event of the samples' file; format 2 has none */
	/* Then comes one for each stored dimension, with the letter that its row gives. */

	/*
	 * The name of a summary's count is made of fields too. It is one of these; a host; the
	 * events of a file, which counts their samples; or all the members in their order, each
	 * followed by its unit, cores and levels. Format 2 has no levels.
	 */
	FIELD_QUALITY = 'q', /* one of quality_names */
	FIELD_FALLBACK = 'f',
	FIELD_METRIC = 'x', /* as a file defines it */
	FIELD_NOTICE = 'n', /* what reading the files had to say */
	FIELD_KILL = 'd',   /* as a profile has it */
	FIELD_MARK = 'r',   /* see history__mark() */
	FIELD_UNIT = 'u',
	FIELD_CORES = 'o',
	FIELD_LEVELS = 'l',
};

#define FIELD_HOST (dimensions[DIM_HOST].field)
/* Capitals can take any number of values. Those that had no room are OTHER_NAME. */
#define FIELD_COMM (dimensions[DIM_COMM].field)
#define FIELD_CGROUP (dimensions[DIM_CGROUP].field)
#define FIELD_LABELS (dimensions[DIM_LABELS].field)

static inline void key__add(struct buf *key, enum key_field field, const char *text)
{
	buf__add(key, &(char){ (char)field }, 1);
	buf__add(key, text, strlen(text) + 1);
}

/* Each field begins with its letter. */
#define FOR_EACH_FIELD(field, key, size) \
	for (const char *field = (key); field < (key) + (size); field += strlen(field) + 1)

static inline bool key__is_folded(const char *text, size_t size)
{
	return memmem(text, size, OTHER_NAME, strlen(OTHER_NAME));
}

/* The text of the first such field, or "". */
static inline const char *key__field(const char *text, size_t size, enum key_field wanted)
{
	FOR_EACH_FIELD(field, text, size)
	if (*field == (char)wanted)
		return field + 1;
	return "";
}

/* Its block has the level at the end of its part. */
static inline bool key__is_level(const char *text, size_t size)
{
	return !strcmp(key__field(text, size, FIELD_MEMBER), HELD_EVENT);
}
