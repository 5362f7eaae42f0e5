/* SPDX-License-Identifier: GPL-2.0-only */
/* Summaries to a fleet's tables. */
#pragma once

#include "upload/outlet.h"

extern const struct outlet_type clickhouse_outlet;
