// SPDX-License-Identifier: GPL-2.0-only
#include "ctl/question/chart.h"

#include <math.h>
#include <time.h>

#include "analyze/profile/levels.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

#define HEIGHT 5
#define EIGHTHS 8
/* Of the two figures before the bars. */
#define MARGIN 15
#define DAY (86400 * SEC)

struct chart {
	const struct series *series;
	size_t slots_each, nr_columns;
	const char *const *blocks; /* from none to eight eighths, and then for a gap */
};

static const char *const *choose_blocks(void)
{
	static const char *const blocks[] = { " ",	"\u2581", "\u2582", "\u2583", "\u2584",
					      "\u2585", "\u2586", "\u2587", "\u2588", "\u00b7" };
	static const char *const ascii[] = { " ", "_", "_", "-", "-", "=", "=", "#", "#", "." };
	static const char *const names[] = { "LC_ALL", "LC_CTYPE", "LANG" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const char *locale = getenv(names[i]);

		if (locale && *locale)
			return strcasestr(locale, "utf") ? blocks : ascii;
	}
	return ascii;
}

/* first is the first slot's number, and each next one lies stride further on. */
static uint64_t column_sum(const struct chart *chart, const uint64_t *first, size_t stride,
			   size_t column)
{
	size_t end = MIN((column + 1) * chart->slots_each, chart->series->nr_slots);
	uint64_t sum = 0;

	for (size_t slot = column * chart->slots_each; slot < end; slot++)
		sum += first[slot * stride];
	return sum;
}

static uint64_t weight_in(const struct chart *chart, const uint64_t *sums, size_t column)
{
	const struct series *series = chart->series;
	size_t width = profile__nr_columns(series->profile), first = column * chart->slots_each;
	size_t last = MIN(first + chart->slots_each, series->nr_slots) - 1;

	if (!member__is_level(series->profile->members))
		return column_sum(chart, sums + 1, width, column);
	while (last > first && !series->recorded[last])
		last--;
	return sums[last * width + 1];
}

/* For each nanosecond recorded, so that a column at the edge of a gap is no dip. */
static double rate_in(const struct chart *chart, const uint64_t *sums, size_t column)
{
	uint64_t recorded = column_sum(chart, chart->series->recorded, 1, column);

	if (member__is_level(chart->series->profile->members))
		return (double)weight_in(chart, sums, column);
	/* In a sliver of time, one sample would tower over all the rest. */
	return share_of(weight_in(chart, sums, column), MAX(recorded, chart->series->step / 2));
}

static double highest_rate(const struct chart *chart, const uint64_t *sums)
{
	double highest = 0;

	for (size_t column = 0; column < chart->nr_columns; column++)
		highest = fmax(highest, rate_in(chart, sums, column));
	return highest;
}

/* One line of bars that are so many lines high, counted from the bottom. */
static void print_bars(const struct chart *chart, const uint64_t *sums, long height, long line)
{
	double highest = highest_rate(chart, sums);

	for (size_t column = 0; column < chart->nr_columns; column++) {
		double rate = rate_in(chart, sums, column);
		long eighths =
			rate > 0 ? lround(rate / highest * (double)height * EIGHTHS) ?: 1 : 0;

		eighths = MIN(MAX(eighths - line * EIGHTHS, 0), EIGHTHS);
		if (!line && !eighths && !column_sum(chart, chart->series->recorded, 1, column))
			eighths = EIGHTHS + 1;
		fputs(chart->blocks[eighths], stdout);
	}
}

static void print_whole(const struct chart *chart)
{
	const struct profile_member *member = chart->series->profile->members;
	double highest = highest_rate(chart, chart->series->totals);
	bool is_time = !strcmp(member->unit, "nanoseconds");

	printf("%s, in %s; a column is %s\n", PRINTABLE(member->name),
	       member__is_level(member) ? "bytes" :
	       member__is_bytes(member) ? "bytes a second" :
	       is_time			? "seconds a second" :
					  "events a second",
	       SPAN_TEXT(chart->slots_each * chart->series->step));
	for (long line = HEIGHT; line-- > 0;) {
		if (line == HEIGHT - 1 && member__is_bytes(member))
			printf("%*s |", MARGIN - 1,
			       SIZE_TEXT((uint64_t)(member__is_level(member) ? highest :
									       highest * SEC)));
		else if (line == HEIGHT - 1 || !line)
			printf("%*.4g |", MARGIN - 1,
			       !line   ? 0 :
			       is_time ? highest :
					 highest * SEC);
		else
			printf("%*s|", MARGIN, "");
		print_bars(chart, chart->series->totals, HEIGHT, line);
		puts("|");
	}
	if (!chart->series->profile->quality.counts[QUALITY_LOST])
		return;
	printf("%*s |", MARGIN - 1, "lost");
	for (size_t column = 0; column < chart->nr_columns; column++)
		putchar(column_sum(chart, chart->series->lost, 1, column) ? '!' : ' ');
	puts("|");
}

static void print_kills(const struct chart *chart)
{
	const struct strings *kills = &chart->series->profile->kills;
	char marks[CHART_WIDTH];

	memset(marks, ' ', sizeof(marks));
	for (size_t i = 0; i < kills->count; i++)
		marks[MIN((kill__read(kills->items[i]).time - chart->series->start) /
				  (chart->slots_each * chart->series->step),
			  chart->nr_columns - 1)] = 'X';
	if (kills->count)
		printf("%*s |%.*s|\n", MARGIN - 1, "killed", (int)chart->nr_columns, marks);
}

static int format_tick(const struct chart *chart, size_t column, char *out, size_t size)
{
	const struct series *series = chart->series;
	uint64_t since = column * chart->slots_each * series->step, time = series->start + since;
	time_t seconds = (time_t)(time / SEC);
	struct tm local;

	if (!series->profile->has_clock || !localtime_r(&seconds, &local))
		return snprintf(out, size, "%gs", (double)since / SEC);
	if (series->step >= DAY)
		return (int)strftime(out, size, "%F", &local);
	if (range__length(&series->profile->range) > DAY)
		return (int)strftime(out, size, "%m-%d %H:%M", &local);
	if (series->step % (60 * SEC) == 0)
		return (int)strftime(out, size, "%H:%M", &local);
	if (series->step % SEC == 0)
		return (int)strftime(out, size, "%T", &local);
	return snprintf(out, size, "%02d:%02d:%06.3f", local.tm_hour, local.tm_min,
			local.tm_sec + (double)(time % SEC) / SEC);
}

static void print_axis(const struct chart *chart)
{
	char tick[64];

	printf("%7s%7s  ", "share", "peak");
	for (size_t column = 0, used = 0; column < chart->nr_columns;) {
		int length = format_tick(chart, column, tick, sizeof(tick));

		printf("%*s^%s", (int)(column - used), "", tick);
		used = column + 1 + length;
		column += length < 9 ? 10 : 15;
	}
	putchar('\n');
}

static void print_line(const struct chart *chart, const struct breakdown_options *by,
		       const struct chart_line *line)
{
	const struct series *series = chart->series;
	char text[BUILD_ID_TEXT];
	double peak = 0;

	for (size_t column = 0; column < chart->nr_columns; column++)
		peak = fmax(peak, share_of(weight_in(chart, line->sums, column),
					   weight_in(chart, series->totals, column)));
	printf("%6.1f%%%6.1f%% |",
	       100 * share_of(row__weight(line->row, 0, 0), series->profile->members->total),
	       100 * peak);
	print_bars(chart, line->sums, 1, 0);
	putchar('|');
	for (size_t i = 0; i < by->nr_columns; i++) {
		const char *name = breakdown__short_name(by, i, line->row->names[i], text);

		if (!i || strcmp(name, OTHER_NAME) != 0)
			printf("%s%s", i ? "  " : " ", PRINTABLE(name));
	}
	putchar('\n');
}

/* Of the totals. sums is room for a column's. */
static double metric_in(const struct chart *chart, const struct profile_metric *metric,
			size_t column, uint64_t *sums)
{
	const struct series *series = chart->series;
	size_t width = profile__nr_columns(series->profile);

	for (size_t i = 0; i < width; i++)
		sums[i] = column_sum(chart, series->totals + i, width, column);
	return metric__of(
		metric,
		(struct portion){ sums, 0, column_sum(chart, series->recorded, 1, column) });
}

static void print_metric(const struct chart *chart, const struct profile_metric *metric)
{
	autofree uint64_t *sums =
		calloc(profile__nr_columns(chart->series->profile), sizeof(*sums));
	double values[CHART_WIDTH] = { 0 }, peak = NAN;

	for (size_t column = 0; sums && column < chart->nr_columns; column++)
		peak = fmax(peak, values[column] = metric_in(chart, metric, column, sums));
	if (isnan(peak))
		return;
	printf(peak < 1e3 ? "%7.2f%7.2f |" :
	       peak < 1e6 ? "%7.0f%7.0f |" :
			    "%7.0e%7.0e |",
	       metric->whole, peak);
	for (size_t column = 0; column < chart->nr_columns; column++)
		fputs(chart->blocks[values[column] > 0 ?
					    lround(values[column] / peak * EIGHTHS) ?: 1 :
					    0],
		      stdout);
	printf("| %s\n", PRINTABLE(metric->title));
}

void chart__print(const struct series *series, const struct breakdown_options *by,
		  const struct chart_line *lines, size_t nr_lines)
{
	size_t slots_each = howmany(series->nr_slots, CHART_WIDTH), gap = 0;
	const struct chart chart = { series, slots_each, howmany(series->nr_slots, slots_each),
				     choose_blocks() };

	print_whole(&chart);
	print_kills(&chart);
	print_axis(&chart);
	for (size_t i = 0; i < nr_lines; i++)
		print_line(&chart, by, &lines[i]);
	if (series->profile->nr_metrics)
		printf("%7s%7s\n", "metric", "peak");
	for (size_t i = 0; i < series->profile->nr_metrics; i++)
		print_metric(&chart, &series->profile->metrics[i]);
	fputs("Each line is drawn to its own scale.", stdout);
	while (gap < chart.nr_columns && column_sum(&chart, series->recorded, 1, gap))
		gap++;
	if (gap < chart.nr_columns)
		printf(" Where there is a '%s', nothing was recorded.", chart.blocks[EIGHTHS + 1]);
	putchar('\n');
}
