/* SPDX-License-Identifier: GPL-2.0-only */
/* The metrics over generic events, which every CPU has. */
#pragma once

#include "system/host/vendor.h"

/* Adds those whose names the table lacks. Gives 0 or -ENOMEM. */
int common_metrics__add(struct vendor *vendor);
bool metric__is_common(const struct vendor_metric *metric);
