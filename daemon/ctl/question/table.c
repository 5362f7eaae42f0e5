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

struct table_options table__defaults(void)
{
	struct table_options options = { 0 };
	struct error ignored;

	breakdown__parse(&options.breakdown, "function", &ignored);
	return options;
}

int table__option(struct table_options *options, struct query *query, int option, char **argv,
		  struct error *err)
{
	uint64_t limit;

	switch (option) {
	case 's':
		return breakdown__parse(&options->breakdown, optarg, err);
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

void table__end_row(struct table *table, const struct breakdown_options *columns,
		    const struct breakdown_row *row)
{
	for (size_t i = 0; i < columns->nr_columns; i++) {
		const struct breakdown_column *column = &columns->columns[i];
		const char *name = (row ? row->names[i] : column->title) ?: "";

		/* Beside a function, the file's name is enough. */
		if ((!strcmp(column->title, "binary") || !strcmp(column->title, "line")) &&
		    breakdown__column(columns, "function") >= 0)
			name = basename(name);
		add_cell(table, column->key->numeric ? '>' : '<', name);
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

json_t *row__names_json(const struct breakdown_options *columns, const struct breakdown_row *row)
{
	json_t *object = json_object();

	for (size_t i = 0; i < columns->nr_columns; i++)
		json_object_set_new(object, columns->columns[i].title,
				    columns->columns[i].key->numeric ?
					    json_integer(strtol(row->names[i], NULL, 10)) :
					    json__text(row->names[i]));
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
