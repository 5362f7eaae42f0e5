// SPDX-License-Identifier: GPL-2.0-only
/* Reads the config file as sections and settings. */
#include "config/conf_file.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/io.h"

#define BOM "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

struct reader {
	const char *next, *end;
	unsigned int lines_read;
	unsigned int line; /* where the line in hand began */
	char *section;
	conf_handler *handler;
	void *context;
	struct error *err;
};

static char *trim(char *text)
{
	size_t length = strlen(text);

	while (length && isspace((unsigned char)text[length - 1]))
		text[--length] = '\0';
	return text + strspn(text, " \t\f\v");
}

/*
 * Outside quotes, cuts a comment that starts the line or follows white space, and makes plain the
 * no-break spaces that come with text from a web page.
 */
static void clean_line(char *text)
{
	char quote = 0;

	for (char *c = text; *c; c++) {
		if (*c == '\\' && c[1] && quote != '\'') {
			c++;
		} else if (quote) {
			quote = *c == quote ? 0 : quote;
		} else if (*c == '"' || *c == '\'') {
			quote = *c;
		} else if (!strncmp(c, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE))) {
			memset(c, ' ', strlen(NO_BREAK_SPACE));
		} else if ((*c == '#' || *c == ';') &&
			   (c == text || isspace((unsigned char)c[-1]) || text[0] == '[')) {
			*c = '\0';
			return;
		}
	}
}

/* Takes the next line, with those that a final backslash joins to it. NULL if it is too long. */
static char *take_line(struct reader *reader, char out[CONF_LINE_MAX])
{
	size_t used = 0;
	char *line;

	reader->line = reader->lines_read + 1;
	do {
		const char *stop = reader->next;

		while (stop < reader->end && *stop != '\n' && *stop != '\r')
			stop++;
		if (used + (stop - reader->next) >= CONF_LINE_MAX)
			return NULL;
		*(char *)mempcpy(out + used, reader->next, stop - reader->next) = '\0';
		reader->next = stop + (stop < reader->end) +
			       (reader->end - stop > 1 && stop[0] == '\r' && stop[1] == '\n');
		reader->lines_read++;
		clean_line(out);
		line = trim(out);
		used = strlen(out);
		if (!used || out[used - 1] != '\\')
			break;
		out[--used] = '\0';
	} while (reader->next < reader->end);
	return line;
}

static int enter_section(struct reader *reader, char *line)
{
	char *close = strchr(line, ']');

	if (!close || close[1])
		return error__set(reader->err, EINVAL, "a heading must have the form [name]");
	*close = '\0';
	free(reader->section);
	reader->section = strdup(trim(line + 1));
	if (!reader->section)
		return error__oom(reader->err);
	return reader->handler(
		reader->context,
		&(struct conf_entry){ reader->line, reader->section, NULL, NULL, NULL },
		reader->err);
}

static char *unquote(char *value)
{
	size_t length = strlen(value);

	if (length < 2 || !strchr("\"'", value[0]) ||
	    strchr(value + 1, value[0]) != value + length - 1)
		return value;
	value[length - 1] = '\0';
	return value + 1;
}

static int take_setting(struct reader *reader, char *line)
{
	char *value = line, *key = trim(strsep(&value, "=:"));
	autofree char *spelling = NULL;

	if (!value || !isalpha((unsigned char)key[0])) {
		error__set(reader->err, EINVAL, "expected 'key = value' or '[section]'");
		return error__cure(reader->err,
				   "To go on in the next line, end a line with a backslash.");
	}
	if (!reader->section)
		return error__set(reader->err, EINVAL, "'%s' stands before any [section]", key);
	spelling = strdup(key);
	if (!spelling)
		return error__oom(reader->err);
	for (char *c = key; *c; c++)
		*c = *c == '_' ? '-' : (char)tolower((unsigned char)*c);
	return reader->handler(reader->context,
			       &(struct conf_entry){ reader->line, reader->section, key, spelling,
						     unquote(trim(value)) },
			       reader->err);
}

int conf_file__blame(struct error *err, const char *path, unsigned int line)
{
	err->usage = false;
	return error__prefix(err, "%s:%u", path ? path : CONF_DEFAULT_PATH, line);
}

int conf_file__parse(const char *section, const char *path, const char *text, size_t size,
		     conf_handler *handler, void *context, struct error *err)
{
	struct reader reader = {
		.next = text, .end = text + size, .handler = handler, .context = context, .err = err
	};
	autofree char *room = malloc(CONF_LINE_MAX);
	int ret = 0;

	if (!room)
		return error__oom(err);
	if (memchr(text, '\0', size)) {
		error__set(err, EINVAL, "the file holds NUL bytes, as UTF-16 does");
		error__cure(err, "Save it as UTF-8.");
		return conf_file__blame(err, path, 1);
	}
	if (size >= strlen(BOM) && !memcmp(text, BOM, strlen(BOM)))
		reader.next += strlen(BOM);
	reader.section = section ? strdup(section) : NULL;
	if (section && !reader.section)
		return error__oom(err);

	while (!ret && reader.next < reader.end) {
		char *line = take_line(&reader, room);

		if (!line)
			ret = error__set(err, E2BIG, "the line is longer than %d bytes",
					 CONF_LINE_MAX - 1);
		else if (*line)
			ret = *line == '[' ? enter_section(&reader, line) :
					     take_setting(&reader, line);
	}
	free(reader.section);
	return ret ? conf_file__blame(err, path, reader.line) : 0;
}

int conf_file__read(const char *path, conf_handler *handler, void *context, struct error *err)
{
	const char *file = path ? path : CONF_DEFAULT_PATH;
	autobuf struct buf text = { 0 };
	int ret = io__read_file(AT_FDCWD, file, CONF_FILE_MAX, &text);

	if (ret == -ENOENT && !path)
		return 0;
	if (ret)
		return error__errno(err, -ret, "cannot read the config '%s'", file);
	return conf_file__parse(NULL, file, (const char *)text.data, text.size, handler, context,
				err);
}
