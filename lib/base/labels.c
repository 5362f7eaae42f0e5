// SPDX-License-Identifier: GPL-2.0-only
#include "base/labels.h"

#include <ctype.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/text.h"

#define KEY_LETTERS "abcdefghijklmnopqrstuvwxyz"
#define KEY_CHARACTERS KEY_LETTERS "0123456789_.-/"

/* Drops spaces and then one pair of quotes from both ends. */
static const char *trim(const char *text, size_t *length)
{
	for (; *length && isspace((unsigned char)*text); --*length)
		text++;
	while (*length && isspace((unsigned char)text[*length - 1]))
		--*length;
	if (*length < 2 || !strchr("'\"", *text) || text[*length - 1] != *text)
		return text;
	*length -= 2;
	return text + 1;
}

int label__parse_key(const char *text, size_t length, struct label *label, struct error *err)
{
	text = trim(text, &length);
	if (length > LABEL_KEY_MAX)
		return error__usage(err, "a label's key may have at most %d bytes", LABEL_KEY_MAX);
	for (size_t i = 0; i < length; i++)
		label->key[i] = tolower((unsigned char)text[i]);
	label->key[length] = '\0';
	if (strspn(label->key, KEY_LETTERS) && strspn(label->key, KEY_CHARACTERS) == length)
		return 0;
	error__usage(err, "'%.*s' cannot be a label's key", (int)length, text);
	return error__cure(err, "Begin with a letter, and go on with letters, digits or _ . - /");
}

int label__parse(const char *text, struct label *label, struct error *err)
{
	size_t length = strlen(text);
	const char *equals, *value;

	text = trim(text, &length);
	equals = memchr(text, '=', length);
	if (!equals) {
		error__usage(err, "the label '%.*s' has no value", (int)MIN(length, 80), text);
		return error__cure(err, "Write KEY=VALUE, such as version=7.");
	}
	if (label__parse_key(text, equals - text, label, err))
		return -err->code;
	length -= equals + 1 - text;
	value = trim(equals + 1, &length);
	if (length > LABEL_VALUE_MAX)
		return error__usage(err, "the value of the label '%s' may have at most %d bytes",
				    label->key, LABEL_VALUE_MAX);
	snprintf(label->value, sizeof(label->value), "%.*s", (int)length, value);
	if (strcmp(PRINTABLE(label->value), label->value) != 0)
		return error__usage(err,
				    "the value of the label '%s' must be UTF-8 "
				    "with no control characters",
				    label->key);
	return 0;
}

static void copy_part(char *out, size_t most, const char *from, const char *end)
{
	*(char *)mempcpy(out, from, MIN(most, (size_t)(end - from))) = '\0';
}

bool labels__next(const char **set, struct label *label)
{
	const char *line = *set, *end = strchrnul(line, '\n');
	const char *equals = line + strcspn(line, "=\n");

	copy_part(label->key, LABEL_KEY_MAX, line, equals);
	copy_part(label->value, LABEL_VALUE_MAX, equals + (equals < end), end);
	*set = end + !!*end;
	return *line;
}

const char *labels__get(const char *set, const char *key, struct label *label)
{
	while (labels__next(&set, label))
		if (!strcmp(label->key, key))
			break;
	return label->value;
}

size_t labels__count(const char *set)
{
	struct label label;
	size_t count = 0;

	while (labels__next(&set, &label))
		count++;
	return count;
}

void labels__set(struct buf *set, const char *key, const char *value)
{
	struct buf changed = { .failed = set->failed };
	const char *old = labels__text(set), *place = old, *rest = old;
	struct label label;

	while (labels__next(&rest, &label) && strcmp(label.key, key) < 0)
		place = rest;
	if (strcmp(label.key, key) != 0)
		rest = place;
	buf__printf(&changed, "%.*s", (int)(place - old), old);
	if (*value)
		buf__printf(&changed, "%s=%s\n", key,
			    text__printable(label.value, sizeof(label.value), value));
	buf__printf(&changed, "%s", rest);
	buf__release(set);
	*set = changed;
}

void labels__set_missing(struct buf *set, const char *others)
{
	struct label label, own;

	while (labels__next(&others, &label))
		if (!*labels__get(labels__text(set), label.key, &own))
			labels__set(set, label.key, label.value);
}

int labels__give(struct buf *set, const char *text, struct error *err)
{
	struct label label, earlier;

	if (label__parse(text, &label, err))
		return -err->code;
	if (!*label.value)
		return error__usage(err, "the label '%s' has no value", label.key);
	if (*labels__get(labels__text(set), label.key, &earlier) &&
	    strcmp(earlier.value, label.value) != 0)
		return error__usage(err, "the label '%s' is given twice, as '%s' and as '%s'",
				    label.key, earlier.value, label.value);
	labels__set(set, label.key, label.value);
	if (labels__count(labels__text(set)) > MAX_LABELS)
		return error__usage(err, "there may be at most %d labels", MAX_LABELS);
	return set->failed ? error__oom(err) : 0;
}
