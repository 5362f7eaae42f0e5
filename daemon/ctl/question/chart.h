/* SPDX-License-Identifier: GPL-2.0-only */
/* Draws a series in a terminal: the whole as bars, and below it a line for each row. */
#pragma once

#include "analyze/series/series.h"

/* More slots than this share the columns. */
#define CHART_WIDTH 62

struct chart_line {
	const struct breakdown_row *row;
	const uint64_t *sums; /* for all the slots, laid out as the series' totals are */
};

void chart__print(const struct series *series, const struct breakdown_options *by,
		  const struct chart_line *lines, size_t nr_lines);
