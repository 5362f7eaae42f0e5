/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns one of perf's metrics into a formula over this machine's events alone. */
#pragma once

#include "record/plan/catalog.h"
#include "record/spec/options.h"

/*
 * Writes the formula, in its unit. Its names are events as -e takes them, which may not exist;
 * DURATION_NAME; and facts that this machine does not tell, which begin with '#'.
 */
int metric_formula__write(const struct vendor_metric *metric, struct catalog *catalog,
			  const struct options *options, struct buf *out, struct error *err);
/* "%" for every percentage. */
const char *metric_formula__unit(const struct vendor_metric *metric);
