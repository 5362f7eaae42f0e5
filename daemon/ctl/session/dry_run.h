/* SPDX-License-Identifier: GPL-2.0-only */
/* --dry-run: shows what a recording would open. */
#pragma once

#include "ctl/common/ctl.h"
#include "record/spec/options.h"

/* Plans with the caller's own rights, and prints the attrs and the fallbacks. */
int dry_run__print(const struct ctl *ctl, const struct options *options, struct error *err);
