// SPDX-License-Identifier: GPL-2.0-only
/* Reads the list of --by. */
#include "analyze/profile/breakdown.h"

#define SEPARATORS ", \t\r\n"
/* These are short for label:KEY. */
#define BARE_LABELS " unit container pod workload "

int breakdown__column(const struct breakdown_options *options, const char *title)
{
	for (size_t i = 0; i < options->nr_columns; i++)
		if (!strcmp(options->columns[i].title, title))
			return i;
	return -1;
}

const char *breakdown__short_name(const struct breakdown_options *options, size_t column,
				  const char *name, char out[BUILD_ID_TEXT])
{
	enum dimension_id id = options->columns[column].id;

	if (breakdown__column(options, "function") < 0)
		return name;
	if (id != DIM_BUILD_ID)
		return id == DIM_BINARY || id == DIM_LINE ? basename(name) : name;
	snprintf(out, BUILD_ID_TEXT, "%.*s", BUILD_ID_SHORT, name);
	return out;
}

static int add_column(struct breakdown_options *options, enum dimension_id id, const char *label,
		      struct error *err)
{
	struct breakdown_column column = { .id = id };
	size_t at = options->nr_columns;

	snprintf(column.title, sizeof(column.title), "%s%s%s", dimensions[id].name,
		 *label ? ":" : "", label);
	if (breakdown__column(options, column.title) >= 0)
		return 0;
	if (options->nr_columns == MAX_COLUMNS)
		return error__usage(err, "a table can be summed by at most %d things", MAX_COLUMNS);
	for (; at && dimensions[options->columns[at - 1].id].place > dimensions[id].place; at--)
		options->columns[at] = options->columns[at - 1];
	options->columns[at] = column;
	options->nr_columns++;
	return 0;
}

static int refuse(const char *word, int length, struct error *err)
{
	autobuf struct buf choices = { 0 };

	for (int place = NR_DIMENSIONS; place--;) {
		int id = 0;

		while (dimensions[id].place != place)
			id++;
		buf__printf(&choices, "%.*s%s%s", (int)strcspn(dimensions[id].words + 1, " "),
			    dimensions[id].words + 1, id == DIM_LABELS ? "KEY" : "",
			    place > 1 ? ", " :
			    place     ? " and " :
					"");
	}
	error__usage(err, "cannot sum by '%.*s'", length, word);
	return error__cure(err, "Choose from %s. --event picks the weight.",
			   choices.failed ? "those in --help" : (char *)choices.data);
}

static int add_word(struct breakdown_options *options, const char *word, int length,
		    struct error *err)
{
	const char *colon = memchr(word, ':', length);
	int stem = colon ? (int)(colon + 1 - word) : length, id = 0, ret = 0;
	struct label label = { 0 };
	char spaced[64];

	snprintf(spaced, sizeof(spaced), " %.*s ", MIN(stem, 32), word);
	if (!colon && strcasestr(BARE_LABELS, spaced))
		return label__parse_key(word, length, &label, err) ?:
			       add_column(options, DIM_LABELS, label.key, err);
	while (!strcasestr(dimensions[id].words, spaced))
		if (++id == NR_DIMENSIONS)
			return refuse(word, length, err);
	if (colon)
		ret = label__parse_key(colon + 1, length - stem, &label, err);
	for (int each = 0; !ret && each < NR_DIMENSIONS; each++)
		if (each == id || dimensions[id].with & 1 << each)
			ret = add_column(options, each, label.key, err);
	return ret;
}

int breakdown__parse(struct breakdown_options *options, const char *list, struct error *err)
{
	options->nr_columns = 0;
	list += strspn(list, SEPARATORS);
	do {
		int length = strcspn(list, SEPARATORS), ret = add_word(options, list, length, err);

		if (ret)
			return ret;
		list += length;
	} while (*(list += strspn(list, SEPARATORS)));
	return 0;
}

unsigned int breakdown__profile_flags(const struct breakdown_options *options)
{
	unsigned int flags = 0;
	bool of_frame = false;

	for (size_t i = 0; i < options->nr_columns; i++) {
		enum dimension_id id = options->columns[i].id;

		flags |= 1 << id | dimensions[id].needs;
		of_frame |= dimensions[id].of_frame;
	}
	if (options->focus || flags & 1 << DIM_STACK)
		return flags | PROFILE_BY_FUNCTION;
	return flags | (options->children && of_frame ? PROFILE_TOTALS : PROFILE_LEAF_ONLY);
}
