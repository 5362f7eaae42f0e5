// SPDX-License-Identifier: GPL-2.0-only
/* The words of a question, one on each line; and the same text as a set of labels. */
#include "ctl/question/question.h"

#define MAX_WORDS 64

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A set must give back what was put in it. */
static void try_labels(const char *text)
{
	autobuf struct buf set = { 0 };
	struct label label, kept;

	while (labels__next(&text, &label)) {
		struct error err;

		if (!label__parse_key(label.key, strlen(label.key), &kept, &err))
			labels__set(&set, kept.key, label.value);
	}
	for (const char *rest = labels__text(&set); labels__next(&rest, &label);)
		if (!*label.value ||
		    strcmp(labels__get(labels__text(&set), label.key, &kept), label.value) != 0)
			abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct question_type *types[] = { &report_question, &diff_question,
						&changes_question };
	autofree char *text = strndup((const char *)data, size);
	char *words[MAX_WORDS], *rest = text;
	int count = 0;

	try_labels(text);
	while (rest && count < MAX_WORDS)
		words[count++] = strsep(&rest, "\n");
	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		autoquestion struct question question = question__new(types[i]);
		struct error err;

		if (!question__parse(&question, count, words, &err))
			filter__has(&question.query.filter, DIM_LABELS, "a=b\nversion=7\n");
	}
	return 0;
}
