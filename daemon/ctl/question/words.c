// SPDX-License-Identifier: GPL-2.0-only
/* The options of every question. getopt() is of no use here, as its state is global. */
#include <stddef.h>

#include "analyze/query/waits.h"
#include "base/clock.h"
#include "base/units.h"
#include "ctl/question/question.h"

#define SPACE " \t\r\n"
#define BASE_PREFIX "base-"
#define MAX_FILTER_ITEMS 4096

struct question_option;

/* One option with its value, and the side of a diff that it is for. */
struct given {
	const struct question_option *option;
	struct question *question;
	struct query *query;
	const char *value;
	struct error *err;
};

struct question_option {
	const char *name;
	char letter;
	unsigned int groups; /* with OPTIONS_BASE beside OPTIONS_FILTER, there is --base-NAME too */
	bool takes_value;
	int (*set)(const struct given *given);
	size_t offset; /* in the query for OPTIONS_FILTER, and else in the question */
	int constant;
};

static void *field(const struct given *given)
{
	void *holder =
		given->option->groups & OPTIONS_FILTER ? (void *)given->query : given->question;

	return (char *)holder + given->option->offset;
}

static int set_flag(const struct given *given)
{
	*(bool *)field(given) = given->option->constant;
	return 0;
}

static int set_text(const struct given *given)
{
	*(const char **)field(given) = given->value;
	return 0;
}

static int set_time(const struct given *given)
{
	return when__parse(given->value, given->question->now, field(given), given->err);
}

static int blame(const struct given *given, int ret)
{
	return ret ? error__prefix(given->err, "--%s", given->option->name) : 0;
}

static int set_span(const struct given *given)
{
	return units__parse_span(given->value, field(given), given->err);
}

static int set_step(const struct given *given)
{
	uint64_t *step = &given->query->step;
	int ret = blame(given, units__parse_span(given->value, step, given->err));

	if (!ret && (*step < MSEC || *step > UINT64_C(3660) * 86400 * SEC))
		return error__usage(given->err, "--step must be from 1ms to ten years");
	return ret;
}

static int set_count(const struct given *given)
{
	return units__parse_number(given->value, 1, UINT32_MAX, field(given), given->err);
}

static int set_limit(const struct given *given)
{
	uint64_t limit = 0;
	int ret = units__parse_number(given->value, 0, UINT32_MAX, &limit, given->err);

	given->question->limit = limit ?: SIZE_MAX;
	return blame(given, ret);
}

static int set_percent(const struct given *given)
{
	char *end;
	double percent = strtod(given->value, &end);

	if (end == given->value || end[strspn(end, SPACE "%")] || !(percent > 0 && percent <= 100))
		return error__usage(given->err,
				    "--%s takes points of share, above 0 and up to 100, not '%s'",
				    given->option->name, given->value);
	*(double *)field(given) = percent / 100;
	return 0;
}

static int set_keys(const struct given *given)
{
	return breakdown__parse(&given->question->by, given->value, given->err);
}

static int set_focus(const struct given *given)
{
	struct breakdown_options *by = &given->question->by;

	if (by->focus)
		return error__usage(given->err, "give --callers or --callees once");
	if (!given->value[strspn(given->value, SPACE)])
		return error__usage(given->err, "--%s needs a function's name",
				    given->option->name);
	by->focus = given->value;
	by->callees = given->option->constant;
	return 0;
}

static int add_item(const struct given *given, struct strings *strings, const char *text,
		    size_t length)
{
	autofree char *item = NULL;

	if (strings->count == MAX_FILTER_ITEMS)
		return error__usage(given->err, "--%s takes at most %d items", given->option->name,
				    MAX_FILTER_ITEMS);
	item = strndup(text, length);
	return !item || strings__add(strings, item) < 0 ? error__oom(given->err) : 0;
}

/* The length of a list's first item. The commas of pmu/a=1,b=2/ do not end an event. */
static size_t item_length(const char *list, char bracket)
{
	bool inside = false;
	size_t length;

	for (length = 0; list[length] && (list[length] != ',' || inside); length++)
		inside ^= list[length] == bracket;
	return length;
}

static int split_list(const struct given *given, struct strings *strings)
{
	const char *list = given->value + strspn(given->value, SPACE ",");
	int ret = *list ? 0 : error__usage(given->err, "a filter was given an empty list");

	while (!ret && *list) {
		size_t length = item_length(list, (char)given->option->constant), kept = length;

		while (strchr(SPACE, list[kept - 1]))
			kept--;
		ret = add_item(given, strings, list, kept);
		list += length + strspn(list + length, SPACE ",");
	}
	return ret;
}

static int add_list(const struct given *given)
{
	return split_list(given, field(given));
}

/* A name may itself hold a comma, or end in a space. */
static int add_names(const struct given *given)
{
	return add_item(given, field(given), given->value, strlen(given->value)) ?: add_list(given);
}

/* The pieces of pair<int, int> match nothing, but one such as "*>" might match much. */
static int add_functions(const struct given *given)
{
	if (strchr(given->value, ',') && strpbrk(given->value, "<(["))
		return add_item(given, field(given), given->value, strlen(given->value));
	return add_list(given);
}

static int add_pids(const struct given *given)
{
	struct strings items = { 0 };
	int ret = split_list(given, &items);

	for (size_t i = 0; !ret && i < items.count; i++) {
		uint64_t number;
		char pid[16];

		if (units__parse_number(items.items[i], 0, INT32_MAX, &number, given->err))
			ret = error__prefix(given->err, "--pid");
		else if (snprintf(pid, sizeof(pid), "%d", (int)number) &&
			 strings__add(field(given), pid) < 0)
			ret = error__oom(given->err);
	}
	strings__release(&items);
	return ret;
}

static int add_label(const struct given *given)
{
	struct label label;
	char pair[sizeof(label)];

	if (label__parse(given->value, &label, given->err))
		return -given->err->code;
	return add_item(given, field(given), pair,
			snprintf(pair, sizeof(pair), "%s=%s", label.key, label.value));
}

static int add_waits(const struct given *given)
{
	return filter__add_waits(&given->query->filter, given->value, given->err);
}

static int leave_out_idle(const struct given *given)
{
	return filter__leave_out_idle(&given->query->filter, given->err);
}

int question__add_debug_dir(struct query *query, const char *path, struct error *err)
{
	if (access(path, X_OK))
		return error__errno(err, errno, "cannot use --buildid-dir %s", path);
	query->prefers_files = true;
	return strings__add(&query->debug_dirs, path) < 0 ? error__oom(err) : 0;
}

static int add_debug_dir(const struct given *given)
{
	return question__add_debug_dir(given->query, given->value, given->err);
}

#define BOTH_SIDES (OPTIONS_FILTER | OPTIONS_BASE)
#define QUERY(member) offsetof(struct query, member)
#define AT(member) offsetof(struct question, member)

static const struct question_option options[] = {
	{ "since", 'S', BOTH_SIDES, true, set_time, QUERY(range.since), 0 },
	{ "until", 'U', BOTH_SIDES, true, set_time, QUERY(range.until), 0 },
	{ "pid", 'p', BOTH_SIDES, true, add_pids, QUERY(filter.lists[DIM_PID]), 0 },
	{ "comm", 0, BOTH_SIDES, true, add_names, QUERY(filter.lists[DIM_COMM]), 0 },
	{ "cgroup", 'G', BOTH_SIDES, true, add_list, QUERY(filter.lists[DIM_CGROUP]), 0 },
	{ "host", 0, BOTH_SIDES, true, add_list, QUERY(filter.lists[DIM_HOST]), 0 },
	{ "event", 'e', OPTIONS_FILTER, true, add_list, QUERY(filter.events), '/' },
	{ "buildid-dir", 0, OPTIONS_FILTER, true, add_debug_dir, 0, 0 },
	{ "by", 's', OPTIONS_TABLE, true, set_keys, 0, 0 },
	{ "sort", 0, OPTIONS_TABLE, true, set_keys, 0, 0 },
	{ "limit", 'n', OPTIONS_TABLE, true, set_limit, 0, 0 },
	{ "children", 0, OPTIONS_TABLE, false, set_flag, AT(by.children), true },
	{ "no-children", 0, OPTIONS_TABLE, false, set_flag, AT(by.children), false },
	{ "output", 'o', OPTIONS_OUTPUT, true, set_text, AT(output), 0 },
	{ "format", 'f', OPTIONS_EXPORT, true, set_text, AT(format), 0 },
	{ "title", 0, OPTIONS_EXPORT, true, set_text, AT(title), 0 },
	{ "window", 'w', OPTIONS_TOP, true, set_span, AT(window), 0 },
	{ "delay", 'd', OPTIONS_TOP, true, set_span, AT(delay), 0 },
	{ "count", 'c', OPTIONS_TOP, true, set_count, AT(count), 0 },

	/* The beginning of a name means one of these only if it means none of those above. */
	{ "label", 0, BOTH_SIDES, true, add_label, QUERY(filter.lists[DIM_LABELS]), 0 },
	{ "function", 0, BOTH_SIDES, true, add_functions, QUERY(filter.lists[DIM_FUNCTION]), 0 },
	{ "wait", 0, BOTH_SIDES, true, add_waits, 0, 0 },
	{ "no-idle", 0, BOTH_SIDES, false, leave_out_idle, 0, 0 },
	{ "inline", 0, OPTIONS_FILTER, false, set_flag, QUERY(with_inlined), true },
	{ "no-history", 0, OPTIONS_FILTER, false, set_flag, QUERY(no_history), true },
	{ "csv", 0, OPTIONS_CSV, false, set_flag, AT(csv), true },
	{ "callers", 0, OPTIONS_CALLS, true, set_focus, 0, false },
	{ "callees", 0, OPTIONS_CALLS, true, set_focus, 0, true },
	{ "base-alone", 0, OPTIONS_BASE, false, set_flag, AT(base_alone), true },
	{ "step", 0, OPTIONS_STEP, true, set_step, 0, 0 },
	{ "min-change", 0, OPTIONS_CHANGES, true, set_percent, AT(least_change), 0 },
};

/* Takes a whole name, or a beginning that only one name has. */
static bool find_long(struct given *given, const char *name, size_t length)
{
	struct question *question = given->question;
	unsigned int groups = question->type->options;
	bool later = false, ambiguous = false;

	for (size_t i = 0; i < 2 * ARRAY_SIZE(options); i++) {
		const struct question_option *option = &options[i / 2];
		bool of_base = i % 2;
		char whole[64];

		if (!later && option->set == add_label) {
			later = true;
			length = given->option ? SIZE_MAX : length;
		}
		if (!(option->groups & groups) ||
		    (of_base && (option->groups != BOTH_SIDES || !(groups & OPTIONS_BASE))))
			continue;
		snprintf(whole, sizeof(whole), "%s%s", of_base ? BASE_PREFIX : "", option->name);
		if (length > strlen(whole) || strncmp(whole, name, length) != 0)
			continue;
		ambiguous = given->option;
		given->option = option;
		given->query = of_base ? &question->base : &question->query;
		if (!whole[length])
			return true;
	}
	return given->option && !ambiguous;
}

/* Gives 1 if it took the next word as its value, 0, or an error. */
static int apply(struct given *given, const char *word, const char *next)
{
	bool takes_next = given->option->takes_value && !given->value;

	if (given->question->remote &&
	    (given->option->set == add_debug_dir || given->option->groups == OPTIONS_OUTPUT))
		return error__usage(given->err, "no request may name a path");
	if (takes_next && !next)
		return error__usage(given->err, "option '%s' needs a value", word);
	given->value = takes_next ? next : given->value;
	return given->option->set(given) ?: takes_next;
}

static int read_long(struct question *question, const char *word, const char *next,
		     struct error *err)
{
	struct given given = { .question = question, .err = err };
	size_t length = strcspn(word, "=");

	given.value = word[length] ? word + length + 1 : NULL;
	if (!find_long(&given, word + 2, length - 2))
		return error__usage(err, "unknown option '%s'", word);
	if (given.value && !given.option->takes_value)
		return error__usage(err, "option '--%s' takes no value", given.option->name);
	return apply(&given, word, next);
}

/* Every option that has a letter takes a value. */
static int read_letter(struct question *question, const char *word, const char *next,
		       struct error *err)
{
	struct given given = { options, question, &question->query, word[2] ? word + 2 : NULL,
			       err };

	for (; given.option < options + ARRAY_SIZE(options); given.option++)
		if (given.option->letter == word[1] &&
		    given.option->groups & question->type->options)
			return apply(&given, word, next);
	return error__usage(err, "unknown option '-%c'", word[1]);
}

int question__parse(struct question *question, int count, char *const *words, struct error *err)
{
	bool only_sources = false;

	for (int i = 0; i < count; i++) {
		const char *word = words[i];
		int taken = 0;

		if (only_sources || word[0] != '-' || !word[1]) {
			if (!ARRAY_APPEND(question->sources, question->nr_sources))
				return error__oom(err);
			question->sources[question->nr_sources - 1] = word;
		} else if (!strcmp(word, "--")) {
			only_sources = true;
		} else {
			taken = (word[1] == '-' ? read_long : read_letter)(
				question, word, i + 1 < count ? words[i + 1] : NULL, err);
		}
		if (taken < 0)
			return taken;
		i += taken;
	}
	return question->type->validate ? question->type->validate(question, err) : 0;
}
