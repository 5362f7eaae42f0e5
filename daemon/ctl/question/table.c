// SPDX-License-Identifier: GPL-2.0-only
#include "ctl/question/table.h"

#include <inttypes.h>
#include <stdarg.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

#define DEFAULT_ROWS 25
/* One long C++ name must not push every row's binary off the screen. */
#define WIDEST_PADDING 48

static const char *const key_names[NR_BREAKDOWN_KEYS] = {
	[BY_HOST] = "host",	    [BY_CGROUP] = "cgroup", [BY_COMM] = "comm", [BY_PID] = "pid",
	[BY_FUNCTION] = "function", [BY_BINARY] = "binary", [BY_PMU] = "pmu",
};

static int parse_keys(const char *list, unsigned int *keys, struct error *err)
{
	static const struct {
		const char *words;
		unsigned int keys;
	} choices[] = {
		{ " function functions symbol sym ", 1 << BY_FUNCTION | 1 << BY_BINARY },
		{ " binary binaries dso ", 1 << BY_BINARY },
		{ " process processes pid ", 1 << BY_COMM | 1 << BY_PID },
		{ " comm command ", 1 << BY_COMM },
		{ " cgroup cgroups ", 1 << BY_CGROUP },
		{ " host hosts ", 1 << BY_HOST },
		{ " pmu pmus ", 1 << BY_PMU },
	};

	*keys = 0;
	list += strspn(list, ", ");
	do {
		int length = strcspn(list, ", ");
		size_t i = 0;
		char word[64];

		snprintf(word, sizeof(word), " %.*s ", MIN(length, 32), list);
		while (i < ARRAY_SIZE(choices) && !strcasestr(choices[i].words, word))
			i++;
		if (i == ARRAY_SIZE(choices)) {
			error__usage(err, "cannot sum by '%.*s'", length, list);
			return error__cure(err, "Choose from function, binary, process, comm, "
						"cgroup, host and pmu. --event picks the weight.");
		}
		*keys |= choices[i].keys;
		list += length;
	} while (*(list += strspn(list, ", ")));
	return 0;
}

int table__option(struct table_options *options, struct query *query, int option, char **argv,
		  struct error *err)
{
	uint64_t limit;

	switch (option) {
	case 's':
		return parse_keys(optarg, &options->breakdown.keys, err);
	case 'n':
		if (units__parse_number(optarg, 0, UINT32_MAX, &limit, err))
			return error__prefix(err, "--limit");
		options->limit = limit ?: SIZE_MAX;
		return 0;
	case OPTION_CHILDREN:
	case OPTION_NO_CHILDREN:
		options->breakdown.children = option == OPTION_CHILDREN;
		return 0;
	default:
		return ctl__query_option(query, option, argv, err);
	}
}

size_t table__rows(const struct table_options *options, const struct breakdown *breakdown,
		   bool json)
{
	size_t limit = options->limit ?: json ? SIZE_MAX : DEFAULT_ROWS;

	return MIN(limit, breakdown->nr_rows);
}

static void add_cell(struct table *table, char alignment, const char *text)
{
	const char *safe = PRINTABLE(text);

	buf__add(&table->cells, &alignment, 1);
	buf__add(&table->cells, safe, strlen(safe) + 1);
	table->nr_cells++;
}

void table__number(struct table *table, const char *fmt, ...)
{
	char text[1024];
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	add_cell(table, '>', text);
}

static bool is_time(const struct profile_member *member)
{
	return !strcmp(member->unit, "nanoseconds");
}

void table__member_title(struct table *table, const char *prefix,
			 const struct profile_member *member)
{
	table__number(table, "%s%s%s", prefix, member->name, is_time(member) ? "(ms)" : "");
}

void table__weight(struct table *table, const struct profile_member *member, uint64_t weight)
{
	if (is_time(member))
		table__number(table, "%.1f", (double)weight / MSEC);
	else
		table__number(table, "%" PRIu64, weight);
}

void table__end_row(struct table *table, unsigned int keys, const struct breakdown_row *row)
{
	for (size_t key = 0; key < NR_BREAKDOWN_KEYS; key++) {
		const char *name = row ? row->names[key] : key_names[key];

		if (!(keys & 1 << key))
			continue;
		name = name ?: "";
		/* Beside a function, the file's name is enough. */
		if (key == BY_BINARY && keys & 1 << BY_FUNCTION)
			name = basename(name);
		add_cell(table, key == BY_PID ? '>' : '<', name);
	}
	table->nr_columns = table->nr_columns ?: table->nr_cells;
}

static int characters(const char *text)
{
	int count = 0;

	for (; *text; text++)
		count += (*text & 0xc0) != 0x80;
	return count;
}

int table__print(const struct table *table, FILE *out, struct error *err)
{
	autofree int *widths = calloc(table->nr_columns, sizeof(*widths));
	const char *cell = (const char *)table->cells.data;

	if (!widths || table->cells.failed)
		return error__oom(err);
	for (size_t i = 0; i < table->nr_cells; i++, cell += strlen(cell) + 1) {
		int *width = &widths[i % table->nr_columns], wanted = characters(cell + 1);

		*width = MAX(*width, MIN(wanted, WIDEST_PADDING));
	}
	cell = (const char *)table->cells.data;
	for (size_t i = 0; i < table->nr_cells; i++, cell += strlen(cell) + 1) {
		int padding = MAX(widths[i % table->nr_columns] - characters(cell + 1), 0);
		bool last = (i + 1) % table->nr_columns == 0, right = *cell == '>';

		fprintf(out, "%*s%s%*s%s", right ? padding : 0, "", cell + 1,
			right || last ? 0 : padding, "", last ? "\n" : "  ");
	}
	return 0;
}

void table__release(struct table *table)
{
	buf__release(&table->cells);
}

json_t *row__names_json(const struct breakdown_row *row)
{
	json_t *object = json_object();

	for (size_t key = 0; key < NR_BREAKDOWN_KEYS; key++)
		if (row->names[key])
			json_object_set_new(
				object, key_names[key],
				key == BY_PID ? json_integer(strtol(row->names[key], NULL, 10)) :
						json__text(row->names[key]));
	return object;
}

json_t *row__figures_json(const struct breakdown_row *row, size_t side,
			  const struct profile *profile)
{
	json_t *values = json_object(), *shares = json_object(), *rates = json_object();
	struct profile_ratio ratios[MAX_RATIOS];
	size_t nr_ratios = profile__ratios(profile, ratios);

	for (size_t i = 0; i < profile->nr_members; i++) {
		autojson json_t *name = json__text(profile->members[i].name);
		uint64_t weight = row__weight(row, side, i);

		json_object_set_new(values, json_string_value(name), json_integer(weight));
		json_object_set_new(shares, json_string_value(name),
				    json_real(share_of(weight, profile->members[i].total)));
	}
	for (const struct profile_ratio *ratio = ratios; ratio < ratios + nr_ratios; ratio++) {
		uint64_t over = row__weight(row, side, ratio->over);
		uint64_t under = row__weight(row, side, ratio->under);

		json_object_set_new(rates, ratio->name,
				    under ? json_real(ratio->scale * share_of(over, under)) :
					    json_null());
	}
	return json_pack("{s:I, s:o, s:o, s:o}", "samples", (json_int_t)row__samples(row, side),
			 "values", values, "shares", shares, "ratios", rates);
}
