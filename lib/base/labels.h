/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Labels, such as version=7. A set of them is one text: a line "KEY=VALUE\n" for each, sorted by
 * key. So equal sets are equal texts, and "" is the empty set.
 */
#pragma once

#include "base/buf.h"

#define LABEL_KEY_MAX 63
#define LABEL_VALUE_MAX 255
/* Of a session's own, and again of the host's. */
#define MAX_LABELS 32
/* In a file, each is a word of the command line: this, and then KEY=VALUE. */
#define LABEL_NOTE "# label "

struct label {
	char key[LABEL_KEY_MAX + 1];	 /* lower-case letters, digits and _ . - / */
	char value[LABEL_VALUE_MAX + 1]; /* UTF-8 with no control characters */
};

/* These read what people type, and give usage errors. The value may be empty. */
int label__parse_key(const char *text, size_t length, struct label *label, struct error *err);
int label__parse(const char *text, struct label *label, struct error *err);

/* Takes the first label off a set. False at its end. */
bool labels__next(const char **set, struct label *label);
/* Gives label->value, which is "" if the set lacks the key. */
const char *labels__get(const char *set, const char *key, struct label *label);
size_t labels__count(const char *set);

/* Adds or replaces one label. The value may be any bytes, and an empty one removes the label. */
void labels__set(struct buf *set, const char *key, const char *value);
/* Adds what someone typed to a recording's or a host's own, within their limits. */
int labels__give(struct buf *set, const char *text, struct error *err);
/* Adds those of the others whose keys the set lacks. */
void labels__set_missing(struct buf *set, const char *others);

static inline const char *labels__text(const struct buf *set)
{
	return set->size && !set->failed ? (const char *)set->data : "";
}
