// SPDX-License-Identifier: GPL-2.0-only
#include "ctl/question/table.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>

#include "analyze/profile/levels.h"
#include "analyze/profile/ratios.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

/* One long C++ name must not push every row's binary off the screen. */
#define WIDEST_PADDING 48
#define DIGITS "0123456789"
/* A spreadsheet keeps no more digits of a number. */
#define MOST_EXACT_DIGITS 15

static void add_cell(struct table *table, enum cell_kind kind, const char *text)
{
	size_t room = strlen("\\xNN") * strlen(text) + 1;
	char *cell = buf__reserve(&table->cells, 1 + room);

	table->nr_cells++;
	if (!cell)
		return;
	*cell = (char)kind;
	table->cells.size += 1 + strlen(text__printable(cell + 1, room, text)) + 1;
}

void table__add(struct table *table, enum cell_kind kind, const char *title, const char *fmt, ...)
{
	char text[2048];
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	if (table->nr_columns)
		add_cell(table, kind, text);
	else
		add_cell(table, kind == CELL_NUMBER ? CELL_TITLE : kind, title);
}

void table__share(struct table *table, const char *title, double share, bool with_sign)
{
	if (table->csv)
		table__add(table, CELL_NUMBER, title, "%.9f", share);
	else
		table__add(table, CELL_NUMBER, title, with_sign ? "%+.2f%%" : "%.2f%%",
			   100 * share);
}

/* The titles of CSV are for programs, so only the overview tells of its estimates. */
static void add_title(struct table *table, const char *prefix, bool estimate, const char *name,
		      const char *unit)
{
	char title[2048];

	snprintf(title, sizeof(title), "%s%s%s%s", prefix, estimate && !table->csv ? "~" : "", name,
		 unit);
	add_cell(table, CELL_TITLE, title);
}

void table__ratio(struct table *table, const char *name, bool estimate, double ratio)
{
	if (!table->nr_columns)
		add_title(table, "", estimate, name, "");
	else if (isnan(ratio))
		add_cell(table, CELL_NUMBER, table->csv ? "" : "-");
	else
		table__add(table, CELL_NUMBER, name, "%.*f", table->csv ? 6 : 2, ratio);
}

const char *metric__text(double value, bool csv, char out[32])
{
	if (isnan(value))
		return csv ? "" : "-";
	snprintf(out, 32, csv ? "%.9g" : value != 0 && fabs(value) < 0.1 ? "%.2g" : "%.2f", value);
	return out;
}

void table__metrics(struct table *table, const char *prefix, const struct profile *profile,
		    unsigned int split, struct portion portion)
{
	char title[512], text[32];

	for (const struct profile_metric *metric = profile->metrics;
	     metric < profile->metrics + profile->nr_metrics; metric++) {
		snprintf(title, sizeof(title), "%s%s", prefix, metric->title);
		if (metric__splits(metric, split))
			table__add(table, CELL_NUMBER, title, "%s",
				   metric__text(metric__of(metric, portion), table->csv, text));
	}
	snprintf(title, sizeof(title), "%sbound", prefix);
	if (profile__has_bounds(profile))
		table__add(table, CELL_TEXT, title, "%s",
			   profile__bound(profile, portion) ?:
				   table->csv		    ? "" :
							      "-");
}

void table__weight(struct table *table, const char *prefix, const struct profile_member *member,
		   uint64_t weight)
{
	bool is_time = !strcmp(member->unit, "nanoseconds");
	const char *unit = table->csv ? "(ns)" : "(ms)";

	if (member__is_bytes(member))
		unit = table->csv ? "(bytes)" : "";
	else if (!is_time)
		unit = "";
	if (!table->nr_columns)
		add_title(table, prefix, member->read, member->name, unit);
	else if (member__is_bytes(member) && !table->csv)
		add_cell(table, CELL_NUMBER, SIZE_TEXT(weight));
	else if (is_time && !table->csv)
		table__add(table, CELL_NUMBER, member->name, "%.1f", (double)weight / MSEC);
	else
		table__add(table, CELL_NUMBER, member->name, "%" PRIu64, weight);
}

void table__time(struct table *table, const char *title, const struct profile *profile,
		 uint64_t time)
{
	char text[WHEN_TEXT];

	table__add(table, table->nr_columns ? CELL_NUMBER : CELL_TEXT, title, "%s",
		   time__text(profile, time, table->csv, text));
}

void table__names(struct table *table, const struct breakdown_options *columns,
		  const struct breakdown_row *row)
{
	char text[BUILD_ID_TEXT];

	for (size_t i = 0; i < columns->nr_columns; i++) {
		const struct breakdown_column *column = &columns->columns[i];
		const char *name = (table->nr_columns ? row->names[i] : column->title) ?: "";

		if (!table->csv)
			name = breakdown__short_name(columns, i, name, text);
		add_cell(table, dimensions[column->id].numeric ? CELL_TITLE : CELL_TEXT, name);
	}
}

void table__end_row(struct table *table)
{
	table->nr_columns = table->nr_columns ?: table->nr_cells;
}

/* A spreadsheet runs =cmd() as a formula, and makes 1.1 of 1.10, 7 of 007 and a date of 3-4. */
static bool spreadsheet_would_change(const char *text)
{
	const char *start = text + strspn(text, " ");
	size_t digits = strspn(text, DIGITS);

	if (!*start)
		return false;
	if (!text[digits])
		return digits > MOST_EXACT_DIGITS || (digits > 1 && *text == '0');
	return strchr("=+-@'", *start) || !strcasecmp(start, "true") ||
	       !strcasecmp(start, "false") ||
	       (strpbrk(start, DIGITS) && !start[strspn(start, DIGITS " .,:/-+eE%$()")]);
}

/* As RFC 4180 has it. Text is always quoted, since some take a semicolon for the separator. */
static void print_csv_cell(const char *cell)
{
	const char *text = cell + 1;

	if (*cell == CELL_NUMBER) {
		fputs(text, stdout);
		return;
	}
	fputs(spreadsheet_would_change(text) ? "\"'" : "\"", stdout);
	for (; *text; text++) {
		if (*text == '"')
			putchar('"');
		putchar(*text);
	}
	putchar('"');
}

/* How many columns of a terminal a text takes, for the most part. */
static int text_width(const char *text)
{
	int count = 0;

	for (; *text; text++)
		count += (*text & 0xc0) != 0x80;
	return count;
}

int table__print(const struct table *table, struct error *err)
{
	autofree int *widths = calloc(table->nr_columns, sizeof(*widths));
	const char *cell = (const char *)table->cells.data;

	if (!widths || table->cells.failed)
		return error__oom(err);
	for (size_t i = 0; i < table->nr_cells; i++, cell += strlen(cell) + 1) {
		int *width = &widths[i % table->nr_columns], wanted = text_width(cell + 1);

		*width = MAX(*width, MIN(wanted, WIDEST_PADDING));
	}
	cell = (const char *)table->cells.data;
	for (size_t i = 0; i < table->nr_cells; i++, cell += strlen(cell) + 1) {
		int padding = MAX(widths[i % table->nr_columns] - text_width(cell + 1), 0);
		bool last = (i + 1) % table->nr_columns == 0, right = *cell != CELL_TEXT;

		if (table->csv) {
			print_csv_cell(cell);
			putchar(last ? '\n' : ',');
		} else {
			printf("%*s%s%*s%s", right ? padding : 0, "", cell + 1,
			       right || last ? 0 : padding, "", last ? "\n" : "  ");
		}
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

	for (size_t i = 0; i < columns->nr_columns; i++) {
		const char *name = row->names[i];

		json_object_set_new(object, columns->columns[i].title,
				    dimensions[columns->columns[i].id].numeric && *name != '[' ?
					    json_integer(strtol(name, NULL, 10)) :
					    json__text(name));
	}
	return object;
}

json_t *metrics__json(const struct profile *profile, struct portion portion)
{
	json_t *values = profile->nr_metrics ? json_object() : NULL;
	json_t *bound = profile__has_bounds(profile) ?
				json_pack("s?", profile__bound(profile, portion)) :
				NULL;

	for (size_t i = 0; i < profile->nr_metrics; i++) {
		autojson json_t *name = json__text(profile->metrics[i].ratio.name);

		json_object_set_new(values, json_string_value(name),
				    json_real(metric__of(&profile->metrics[i], portion)) ?:
					    json_null());
	}
	return json_pack("{s:o*, s:o*}", "metrics", values, "bound", bound);
}

json_t *row__figures_json(const struct breakdown_row *row, size_t side,
			  const struct profile *profile)
{
	json_t *values = json_object(), *shares = json_object(), *rates = json_object(), *figures;
	const struct profile_ratio *ratios = profile->ratios;

	for (size_t i = 0; i < profile->nr_members; i++) {
		autojson json_t *name = json__text(profile->members[i].name);
		uint64_t weight = row__weight(row, side, i);

		json_object_set_new(values, json_string_value(name), json_integer(weight));
		json_object_set_new(shares, json_string_value(name),
				    json_real(share_of(weight, profile->members[i].total)));
	}
	/* Jansson gives NULL for a NAN. */
	for (size_t i = 0; i < profile->nr_ratios; i++)
		json_object_set_new(rates, ratios[i].name,
				    json_real(ratio__of(&ratios[i], row->sums[side])) ?:
											json_null());
	figures = json_pack("{s:I, s:o, s:o, s:o}", "samples", (json_int_t)row__samples(row, side),
			    "values", values, "shares", shares, "ratios", rates);
	json_object_update_new(figures, metrics__json(profile, row__portion(row, side, profile)));
	return figures;
}

json_t *time__json(const struct profile *profile, uint64_t time)
{
	return profile->has_clock ? json_string(WHEN_UTC(time)) : json_real((double)time / SEC);
}

const char *time__text(const struct profile *profile, uint64_t time, bool csv, char out[WHEN_TEXT])
{
	if (profile->has_clock)
		return (csv ? when__format_utc : when__format)(out, time);
	snprintf(out, WHEN_TEXT, "%.3f", (double)time / SEC);
	return out;
}
