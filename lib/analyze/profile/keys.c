// SPDX-License-Identifier: GPL-2.0-only
/* What a table can be summed by. */
#include "analyze/profile/breakdown.h"
#include "analyze/query/waits.h"

#define SEPARATORS ", \t\r\n"
#define NO_LABEL "[none]"

static const char *host_of(const struct breakdown_item *item)
{
	return item->key->host;
}

static const char *pmu_of(const struct breakdown_item *item)
{
	return item->key->pmu;
}

static const char *label_of(const struct breakdown_item *item)
{
	struct label label;

	if (!*labels__get(item->key->labels, item->argument, &label))
		return NO_LABEL;
	buf__printf(item->scratch, "%s", label.value);
	return (char *)item->scratch->data;
}

static const char *wait_of(const struct breakdown_item *item)
{
	struct label label;

	if (!*labels__get(item->key->labels, WAIT_LABEL, &label))
		return WAIT_NONE_NAME;
	buf__printf(item->scratch, "%s", label.value);
	return (char *)item->scratch->data;
}

static const char *cgroup_of(const struct breakdown_item *item)
{
	return item->key->cgroup;
}

static const char *comm_of(const struct breakdown_item *item)
{
	return item->key->comm;
}

static const char *pid_of(const struct breakdown_item *item)
{
	buf__printf(item->scratch, "%d", item->key->pid);
	return (char *)item->scratch->data;
}

static const char *tid_of(const struct breakdown_item *item)
{
	buf__printf(item->scratch, "%d", item->key->tid);
	return (char *)item->scratch->data;
}

static const char *function_of(const struct breakdown_item *item)
{
	return item->frame->function;
}

static const char *line_of(const struct breakdown_item *item)
{
	if (!*item->frame->file)
		return UNKNOWN_NAME;
	buf__printf(item->scratch, "%s:%u", item->frame->file, item->frame->line);
	return (char *)item->scratch->data;
}

static const char *binary_of(const struct breakdown_item *item)
{
	return item->frame->binary;
}

/* The innermost function, and then the callers in user space. */
static const char *stack_of(const struct breakdown_item *item)
{
	for (uint32_t i = 0; i < item->stack->depth; i++) {
		const struct location *frame = &item->profile->frames[item->stack->frames[i]];

		if (!i || frame->kind != LOCATION_KERNEL)
			buf__printf(item->scratch, "%s%s", i ? " < " : "",
				    *frame->function ? frame->function : UNKNOWN_NAME);
	}
	return (char *)item->scratch->data;
}

/* In the order of a table's columns. A word that ends in a colon takes a label's key. */
static const struct breakdown_key keys[] = {
	{ "host", " host hosts ", .flags = PROFILE_BY_HOST, .text = host_of },
	{ "pmu", " pmu pmus ", .flags = PROFILE_BY_PMU, .text = pmu_of },
	{ "label:", " label: labels: ", .flags = PROFILE_BY_LABELS, .text = label_of },
	{ "cgroup", " cgroup cgroups ", .flags = PROFILE_BY_CGROUP, .text = cgroup_of },
	{ "comm", " comm command ", .flags = PROFILE_BY_COMM, .text = comm_of },
	{ "pid", " process processes pid ", "comm", PROFILE_BY_PID, .numeric = true,
	  .text = pid_of },
	{ "tid", " thread threads tid ", "pid", PROFILE_BY_TID, .numeric = true, .text = tid_of },
	{ "wait", " wait waits ", .flags = PROFILE_BY_LABELS, .text = wait_of },
	{ "line", " line lines srcline ", "function", PROFILE_BY_LINE, .of_frame = true,
	  .text = line_of },
	{ "function", " function functions symbol sym ", "binary", PROFILE_BY_FUNCTION,
	  .of_frame = true, .text = function_of },
	{ "binary", " binary binaries dso ", .flags = PROFILE_BY_BINARY, .of_frame = true,
	  .text = binary_of },
	{ "stack", " stack stacks ", .flags = PROFILE_BY_FUNCTION | PROFILE_BY_BINARY,
	  .text = stack_of },
};

int breakdown__column(const struct breakdown_options *options, const char *title)
{
	for (size_t i = 0; i < options->nr_columns; i++)
		if (!strcmp(options->columns[i].title, title))
			return i;
	return -1;
}

static int add_column(struct breakdown_options *options, const struct breakdown_key *key,
		      const char *argument, struct error *err)
{
	struct breakdown_column column = { .key = key };
	size_t place = options->nr_columns;

	snprintf(column.title, sizeof(column.title), "%s%s", key->name, argument);
	if (breakdown__column(options, column.title) >= 0)
		return 0;
	if (options->nr_columns == MAX_COLUMNS)
		return error__usage(err, "a table can be summed by at most %d things", MAX_COLUMNS);
	for (; place && options->columns[place - 1].key > key; place--)
		options->columns[place] = options->columns[place - 1];
	options->columns[place] = column;
	options->nr_columns++;
	return 0;
}

static const struct breakdown_key *companion(const struct breakdown_key *key)
{
	for (size_t i = 0; key->with && i < ARRAY_SIZE(keys); i++)
		if (!strcmp(keys[i].name, key->with))
			return &keys[i];
	return NULL;
}

static int refuse(const char *word, int length, struct error *err)
{
	autobuf struct buf choices = { 0 };

	for (size_t i = ARRAY_SIZE(keys); i-- > 0;) {
		const char *first = keys[i].words + 1;

		buf__printf(&choices, "%.*s%s%s", (int)strcspn(first, " "), first,
			    strchr(keys[i].name, ':') ? "KEY" : "",
			    i > 1 ? ", " :
			    i	  ? " and " :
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
	int stem = colon ? (int)(colon + 1 - word) : length, ret = 0;
	const struct breakdown_key *key = keys;
	struct label label = { 0 };
	char spaced[64];

	snprintf(spaced, sizeof(spaced), " %.*s ", MIN(stem, 32), word);
	while (!strcasestr(key->words, spaced))
		if (++key == keys + ARRAY_SIZE(keys))
			return refuse(word, length, err);
	if (colon)
		ret = label__parse_key(colon + 1, length - stem, &label, err);
	for (; !ret && key; key = companion(key))
		ret = add_column(options, key, label.key, err);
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
		flags |= options->columns[i].key->flags;
		of_frame |= options->columns[i].key->of_frame;
	}
	if (options->focus || breakdown__column(options, "stack") >= 0)
		return flags | PROFILE_BY_FUNCTION;
	return flags | (options->children && of_frame ? PROFILE_TOTALS : PROFILE_LEAF_ONLY);
}
