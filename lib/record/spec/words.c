// SPDX-License-Identifier: GPL-2.0-only
#include "record/spec/words.h"

#include <string.h>

#define SPACE " \t\r\n"

void words__free(char **words)
{
	for (char **word = words; word && *word; word++)
		free(*word);
	free(words);
}

int words__add(char ***words, size_t *nr_words, const char *word, size_t length)
{
	size_t count = *nr_words;

	/* Doubles at each power of two, with room for the NULL. */
	if (!(count & (count - 1))) {
		char **grown = reallocarray(*words, 2 * count + 2, sizeof(*grown));

		if (!grown)
			return -ENOMEM;
		*words = grown;
	}
	(*words)[count] = strndup(word, length);
	if (!(*words)[count])
		return -ENOMEM;
	(*words)[++*nr_words] = NULL;
	return 0;
}

/* Copies the word at *line without its quotes. Returns its length, or -1 if a quote stays open. */
static ssize_t take_word(const char **line, char *word)
{
	const char *s = *line;
	ssize_t length = 0;
	char quote = 0;

	for (; *s && (quote || !strchr(SPACE, *s)); s++) {
		if (*s == quote)
			quote = 0;
		else if (!quote && (*s == '\'' || *s == '"'))
			quote = *s;
		else if (*s == '\\' && s[1] && (!quote || (quote == '"' && strchr("\"\\$`", s[1]))))
			word[length++] = *++s;
		else
			word[length++] = *s;
	}
	if (quote)
		return -1;
	*line = s;
	return length;
}

int words__split(const char *line, char ***words, size_t *nr_words, struct error *err)
{
	CLEANUP(words__free) char **list = calloc(1, sizeof(*list));
	autofree char *word = calloc(1, strlen(line) + 1);
	size_t count = 0;

	if (!list || !word)
		return error__oom(err);
	while (*(line += strspn(line, SPACE))) {
		ssize_t length = take_word(&line, word);

		if (length < 0) {
			error__usage(err, "a quote is never closed in: %.200s", line);
			return error__cure(err, "Close it, or put a backslash before it.");
		}
		if (words__add(&list, &count, word, length))
			return error__oom(err);
	}
	*words = TAKE_PTR(list);
	*nr_words = count;
	return 0;
}
