// SPDX-License-Identifier: GPL-2.0-only
/* The options of every question. */
#include <stddef.h>

#include "analyze/query/waits.h"
#include "base/clock.h"
#include "base/units.h"
#include "ctl/question/question.h"

#define SPACE " \t\r\n"
#define MAX_FILTER_ITEMS 4096

static int set_time(struct option_parser *p)
{
	const struct question *question = p->target;

	return when__parse(p->value, question->now, p->field, p->err);
}

static int set_step(struct option_parser *p)
{
	uint64_t *step = p->field;
	int ret = option__blame(p, units__parse_span(p->value, step, p->err));

	if (!ret && (*step < MSEC || *step > UINT64_C(3660) * 86400 * SEC))
		return error__usage(p->err, "--step must be from 1ms to ten years");
	return ret;
}

static int set_limit(struct option_parser *p)
{
	uint64_t limit = 0;
	int ret = units__parse_number(p->value, 0, UINT32_MAX, &limit, p->err);

	*(size_t *)p->field = limit ?: SIZE_MAX;
	return option__blame(p, ret);
}

static int set_percent(struct option_parser *p)
{
	char *end;
	double percent = strtod(p->value, &end);

	if (end == p->value || end[strspn(end, SPACE "%")] || !(percent > 0 && percent <= 100))
		return error__usage(p->err,
				    "%s takes points of share, above 0 and up to 100, not '%s'",
				    p->name, p->value);
	*(double *)p->field = percent / 100;
	return 0;
}

static int set_keys(struct option_parser *p)
{
	return breakdown__parse(p->field, p->value, p->err);
}

static int set_focus(struct option_parser *p)
{
	struct breakdown_options *by = p->field;

	if (by->focus)
		return error__usage(p->err, "give --callers or --callees once");
	if (!p->value[strspn(p->value, SPACE)])
		return error__usage(p->err, "%s needs a function's name", p->name);
	by->focus = p->value;
	by->callees = p->row->constant;
	return 0;
}

static int add_item(struct option_parser *p, struct strings *strings, const char *text,
		    size_t length)
{
	autofree char *item = NULL;

	if (strings->count == MAX_FILTER_ITEMS)
		return error__usage(p->err, "%s takes at most %d items", p->name, MAX_FILTER_ITEMS);
	item = strndup(text, length);
	return !item || strings__add(strings, item) < 0 ? error__oom(p->err) : 0;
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

static int split_list(struct option_parser *p, struct strings *strings)
{
	const char *list = p->value + strspn(p->value, SPACE ",");
	int ret = *list ? 0 : error__usage(p->err, "a filter was given an empty list");

	while (!ret && *list) {
		size_t length = item_length(list, (char)p->row->constant), kept = length;

		while (strchr(SPACE, list[kept - 1]))
			kept--;
		ret = add_item(p, strings, list, kept);
		list += length + strspn(list + length, SPACE ",");
	}
	return ret;
}

static int add_list(struct option_parser *p)
{
	return split_list(p, p->field);
}

/* A name may itself hold a comma, or end in a space. */
static int add_names(struct option_parser *p)
{
	return add_item(p, p->field, p->value, strlen(p->value)) ?: add_list(p);
}

/* The pieces of pair<int, int> match nothing, but one such as "*>" might match much. */
static int add_functions(struct option_parser *p)
{
	if (strchr(p->value, ',') && strpbrk(p->value, "<(["))
		return add_item(p, p->field, p->value, strlen(p->value));
	return add_list(p);
}

static int add_pids(struct option_parser *p)
{
	struct strings items = { 0 };
	int ret = split_list(p, &items);

	for (size_t i = 0; !ret && i < items.count; i++) {
		uint64_t number;
		char pid[16];

		if (units__parse_number(items.items[i], 0, INT32_MAX, &number, p->err))
			ret = error__prefix(p->err, "--pid");
		else if (snprintf(pid, sizeof(pid), "%d", (int)number) &&
			 strings__add(p->field, pid) < 0)
			ret = error__oom(p->err);
	}
	strings__release(&items);
	return ret;
}

static int add_label(struct option_parser *p)
{
	struct label label;
	char pair[sizeof(label)];

	if (label__parse(p->value, &label, p->err))
		return -p->err->code;
	return add_item(p, p->field, pair,
			snprintf(pair, sizeof(pair), "%s=%s", label.key, label.value));
}

static int add_waits(struct option_parser *p)
{
	return filter__add_waits(p->field, p->value, p->err);
}

static int leave_out_idle(struct option_parser *p)
{
	return filter__leave_out_idle(p->field, p->err);
}

int question__add_debug_dir(struct option_parser *p)
{
	struct query *query = p->field;

	if (access(p->value, X_OK))
		return error__errno(p->err, errno, "cannot use --buildid-dir %s", p->value);
	return strings__add(&query->debug_dirs, p->value) < 0 ? error__oom(p->err) : 0;
}

static int refuse_path(const struct option_parser *p)
{
	const struct question *question = p->target;

	return question->remote ? error__usage(p->err, "no request may name a path") : 0;
}

static int add_debug_dir(struct option_parser *p)
{
	return refuse_path(p) ?: question__add_debug_dir(p);
}

static int set_output(struct option_parser *p)
{
	return refuse_path(p) ?: option__set_text(p);
}

#define AT(member) offsetof(struct question, member)

const struct option_row filter_options[] = {
	{ "-S, --since TIME", set_time, AT(query.range.since), 0,
	  "from then on: 14:02, '2026-03-01 14:02:30', yesterday,\n"
	  "'10m ago', -1h or ISO 8601; local time unless it has a zone" },
	{ "-U, --until TIME", set_time, AT(query.range.until), 0, "up to then" },
	{ "-p, --pid LIST", add_pids, AT(query.filter.lists[DIM_PID]), 0, "only these processes" },
	{ "--comm LIST", add_names, AT(query.filter.lists[DIM_COMM]), 0,
	  "only threads with these names" },
	{ "-G, --cgroup LIST", add_list, AT(query.filter.lists[DIM_CGROUP]), 0,
	  "only these cgroups, and those below them" },
	{ "--host LIST", add_list, AT(query.filter.lists[DIM_HOST]), 0,
	  "only the files of these hosts" },
	{ "--label KEY=VALUE", add_label, AT(query.filter.lists[DIM_LABELS]), 0,
	  "only samples with this label; repeatable" },
	{ "--function GLOB", add_functions, AT(query.filter.lists[DIM_FUNCTION]), 0,
	  "only samples with such a function on their stack" },
	{ "--wait LIST", add_waits, AT(query.filter), 0,
	  "only these kinds of wait: run-queue, lock, disk, network,\n"
	  "sleep, child, other, idle; or running" },
	{ "--no-idle", leave_out_idle, AT(query.filter), 0,
	  "leave out waits for work, as in epoll_wait" },
	{ "-e, --event LIST", add_list, AT(query.filter.events), '/',
	  "only these events; the first is the weight. With --off-cpu,\n"
	  "offcpu-time is the waits, and wall is those and CPU time.\n"
	  "With --memory, memory-held is the level at the range's end" },
	{ "--inline", option__set_flag, AT(query.with_inlined), true,
	  "show inlined functions as frames of their own" },
	{ "--buildid-dir DIR", add_debug_dir, AT(query), 0, "look for saved binaries here too" },
	{ "--no-history", option__set_flag, AT(query.no_history), true,
	  "read only the raw files, and no summaries" },
	{ 0 },
};

const struct option_row base_options[] = {
	{ "--base-since TIME", set_time, AT(base.range.since), 0,
	  "the range to compare with; if neither is given, the same range" },
	{ "--base-until TIME", set_time, AT(base.range.until), 0,
	  "of BASE or, with one source, as long a time just before --since" },
	{ "--base-label KEY=VALUE", add_label, AT(base.filter.lists[DIM_LABELS]), 0,
	  "the base has this filter in place of the other side's" },
	{ "--base-pid LIST", add_pids, AT(base.filter.lists[DIM_PID]), 0, "likewise" },
	{ "--base-comm LIST", add_names, AT(base.filter.lists[DIM_COMM]), 0, "likewise" },
	{ "--base-cgroup LIST", add_list, AT(base.filter.lists[DIM_CGROUP]), 0, "likewise" },
	{ "--base-host LIST", add_list, AT(base.filter.lists[DIM_HOST]), 0, "likewise" },
	{ "--base-function GLOB", add_functions, AT(base.filter.lists[DIM_FUNCTION]), 0,
	  "likewise" },
	{ "--base-wait LIST", add_waits, AT(base.filter), 0, NULL },
	{ "--base-no-idle", leave_out_idle, AT(base.filter), 0, NULL },
	{ "--base-alone", option__set_flag, AT(base_alone), true,
	  "the base has no filters but those" },
	{ "-o, --output FILE", set_output, AT(output), 0,
	  "also write the difference as a flame graph, in HTML" },
	{ 0 },
};

const struct option_row table_options[] = {
	{ "-s, --by LIST", set_keys, AT(by), 0,
	  "function (the default), line, address, binary, build-id, process,\n"
	  "thread, comm, cgroup, host, cpu, pmu, wait, stack or label:KEY,\n"
	  "for which unit, container, pod and workload need no label:" },
	{ "--sort LIST", set_keys, AT(by), 0, NULL },
	{ "-n, --limit ROWS", set_limit, AT(limit), 0, "show this many rows; 0 for all" },
	{ "--children", option__set_flag, AT(by.children), true,
	  "count a sample for every function on its stack" },
	{ "--no-children", option__set_flag, AT(by.children), false, NULL },
	/* Here and in other tables: abbreviations that a filter's name would make ambiguous. */
	{ "--l ROWS", set_limit, AT(limit), 0, NULL },
	{ "--n", option__set_flag, AT(by.children), false, NULL },
	{ "--no", option__set_flag, AT(by.children), false, NULL },
	{ "--no-", option__set_flag, AT(by.children), false, NULL },
	{ 0 },
};

const struct option_row calls_options[] = {
	{ "--callers FUNCTION", set_focus, AT(by), false, "the rows are those that called it" },
	{ "--callees FUNCTION", set_focus, AT(by), true, "the rows are those that it called" },
	{ 0 },
};

const struct option_row csv_options[] = {
	{ "--csv", option__set_flag, AT(csv), true, "print the table as CSV" },
	{ 0 },
};

const struct option_row timeline_options[] = {
	{ "--step TIME", set_step, AT(query.step), 0,
	  "the length of a slot; by default about 60 fill the range" },
	{ 0 },
};

const struct option_row changes_options[] = {
	{ "--step TIME", set_step, AT(query.step), 0,
	  "the length of a slot (1m for ten minutes to two days)" },
	{ "--min-change POINTS", set_percent, AT(least_change), 0,
	  "the least change of share to tell of (1; 0.1 if it doubles)" },
	{ 0 },
};

const struct option_row export_options[] = {
	{ "-f, --format FORMAT", option__set_text, AT(format), 0,
	  "perf, pipe, samply, folded, pprof or html; by default OUT's\n"
	  "ending tells: .data, .pipe, .folded, .pb.gz or .html" },
	{ "--f FORMAT", option__set_text, AT(format), 0, NULL },
	{ "-o, --output OUT", set_output, AT(output), 0,
	  "the file to write; - is stdout, the default" },
	{ "--title TEXT", option__set_text, AT(title), 0, "the heading of the page" },
	{ 0 },
};

int question__parse(struct question *question, int count, char *const *words, struct error *err)
{
	struct option_parser parser = { question->type->options, question, .err = err };
	const char **sources =
		reallocarray(question->sources, question->nr_sources + count + 1, sizeof(*sources));

	if (!sources)
		return error__oom(err);
	question->sources = sources;
	count = option__parse(&parser, count, words, (char **)sources + question->nr_sources);
	if (count < 0)
		return count;
	question->nr_sources += count;
	return question->type->validate ? question->type->validate(question, err) : 0;
}
