// SPDX-License-Identifier: GPL-2.0-only
#include "base/option.h"

#include <assert.h>
#include <pthread.h>
#include <string.h>

#include "base/nearest.h"
#include "base/units.h"

/* getopt_long() gives this plus a row's index for a long name, and so never a letter. */
#define FIRST_LONG 256
#define HELP_COLUMN 26

static bool has_letter(const struct option_row *row)
{
	return row->synopsis[1] != '-';
}

static void add_row(struct option_parser *p, const struct option_row *row, struct option **next)
{
	const char *name = strstr(row->synopsis, "--");
	const char *end = name ? name + strcspn(name, " [") : row->synopsis + strlen("-x");
	int has_arg = *end == '[' ? optional_argument : *end ? required_argument : no_argument;
	size_t index = p->nr_rows++;

	assert(index < MAX_OPTIONS);
	p->rows[index] = row;
	if (has_letter(row))
		sprintf(strchr(p->letters, '\0'), "%c%.*s", row->synopsis[1], has_arg, "::");
	if (!name)
		return;
	snprintf(p->names[index], OPTION_NAME_SIZE, "%.*s", (int)(end - name), name);
	*(*next)++ = (struct option){ p->names[index] + 2, has_arg, NULL, FIRST_LONG + (int)index };
}

static void load_tables(struct option_parser *p)
{
	struct option *next = p->longs;

	if (*p->letters)
		return;
	/* It is not to reorder words, nor to print. */
	memcpy(p->letters, "+:", sizeof("+:"));
	for (const struct option_row *const *table = p->tables; *table; table++)
		for (const struct option_row *row = *table; row->synopsis || row->help; row++)
			if (row->synopsis)
				add_row(p, row, &next);
}

const struct option_row *option__find(struct option_parser *p, const char *name)
{
	size_t length = strcspn(name, "=");

	load_tables(p);
	for (const struct option *option = p->longs; option->name; option++)
		if (!strncmp(option->name, name, length) && !option->name[length])
			return p->rows[option->val - FIRST_LONG];
	return NULL;
}

/* Makes the option that getopt_long() calls by this code the current one, if there is such. */
static void select_row(struct option_parser *p, int code, const char *word)
{
	p->row = NULL;
	for (size_t i = 0; i < p->nr_rows; i++) {
		if (code == FIRST_LONG + (int)i ||
		    (has_letter(p->rows[i]) && code == p->rows[i]->synopsis[1])) {
			p->row = p->rows[i];
			p->name = p->names[i];
			p->field = (char *)p->target + p->row->offset;
		}
	}
	if (word[1] != '-')
		snprintf(p->spelling, sizeof(p->spelling), "-%c", code);
	else if (p->row && (!p->whole_names || option__find(p, word + 2)))
		snprintf(p->spelling, sizeof(p->spelling), "%s", p->name);
	else {
		p->row = NULL;
		snprintf(p->spelling, sizeof(p->spelling), "%.*s", (int)strcspn(word, "="), word);
	}
}

static int refuse_unknown(const struct option_parser *p)
{
	struct nearest nearest = { .typed = p->spelling + 2 };

	error__usage(p->err, "unknown option '%s'", p->spelling);
	if (strlen(nearest.typed) < 2)
		return -EINVAL;
	for (const struct option *option = p->longs; option->name; option++)
		nearest__offer(&nearest, option->name);
	return *nearest.best ? error__cure(p->err, "Did you mean '--%s'?", nearest.best) : -EINVAL;
}

/* argv has one word of options, and whatever follows it. */
static int read_word(struct option_parser *p, char *const *argv)
{
	optind = 0; /* glibc then forgets any word that it left half read */
	do {
		int code = getopt_long(p->next ? 3 : 2, argv, p->letters, p->longs, NULL), ret;

		select_row(p, code == '?' || code == ':' ? optopt : code, argv[1]);
		if (!p->row)
			return refuse_unknown(p);
		if (code == '?' || code == ':')
			return error__usage(p->err, "option '%s' %s", p->spelling,
					    code == ':' ? "needs a value" : "takes no value");
		p->value = optarg;
		p->took_next_word = optind > 2;
		ret = p->row->set ? p->row->set(p) : 0;
		if (ret)
			return p->blames ? error__prefix(p->err, "%s", p->spelling) : ret;
	} while (optind < 2);
	return 1 + p->took_next_word;
}

int option__read(struct option_parser *p, const char *word, const char *next)
{
	/* getopt_long() keeps its state in globals, and a server's threads each parse a question.
	 */
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	int ret;

	load_tables(p);
	p->next = next;
	pthread_mutex_lock(&lock);
	ret = read_word(p, (char *[]){ "", (char *)word, (char *)next, NULL });
	pthread_mutex_unlock(&lock);
	return ret;
}

bool option__is_option(const char *word)
{
	return word[0] == '-' && word[1] && strcmp(word, "--") != 0;
}

int option__parse(struct option_parser *p, int count, char *const *words, char **operands)
{
	const char *unexpected = NULL;
	bool only_operands = false;
	int nr_operands = 0;

	for (int i = 0, taken; i < count; i += taken) {
		taken = 1;
		if (!only_operands && option__is_option(words[i]))
			taken = option__read(p, words[i], i + 1 < count ? words[i + 1] : NULL);
		else if (!only_operands && !strcmp(words[i], "--"))
			only_operands = true;
		else if (operands)
			operands[nr_operands++] = words[i];
		else if (!unexpected)
			unexpected = words[i];
		if (taken < 0)
			return taken;
	}
	return unexpected ? error__usage(p->err, "unexpected argument '%s'", unexpected) :
			    nr_operands;
}

static void print_row(FILE *out, const struct option_row *row)
{
	int column = fprintf(out, "  %s", row->synopsis);

	if (column >= HELP_COLUMN) {
		fputc('\n', out);
		column = 0;
	}
	for (const char *line = row->help; *line; column = 0) {
		int length = (int)strcspn(line, "\n");

		fprintf(out, "%*s%.*s\n", HELP_COLUMN - column, "", length, line);
		line += length + !!line[length];
	}
}

void option__print_help(FILE *out, const struct option_row *const *tables)
{
	for (; *tables; tables++) {
		for (const struct option_row *row = *tables; row->synopsis || row->help; row++) {
			if (!row->synopsis)
				fprintf(out, "%s\n", row->help);
			else if (row->help)
				print_row(out, row);
		}
	}
}

int option__set_flag(struct option_parser *p)
{
	*(bool *)p->field = p->row->constant;
	return 0;
}

int option__set_text(struct option_parser *p)
{
	*(const char **)p->field = p->value;
	return 0;
}

int option__set_span(struct option_parser *p)
{
	uint64_t *span = p->field;
	int ret = units__parse_span(p->value, span, p->err);

	if (ret || !*span || *span >= p->row->constant)
		return ret;
	return error__usage(p->err, "'%s' is less than %s", p->value, SPAN_TEXT(p->row->constant));
}

int option__blame(const struct option_parser *p, int ret)
{
	return ret ? error__prefix(p->err, "%s", p->name) : 0;
}
