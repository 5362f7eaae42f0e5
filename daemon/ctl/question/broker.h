/* SPDX-License-Identifier: GPL-2.0-only */
/* What a confined verb may have done on the network: ask debuginfod, and the fleets that it named.
 */
#pragma once

#include "ctl/common/ctl.h"

/* Before the sandbox is entered. Gives usage errors. */
int ctl__allow_fleet(const struct ctl *ctl, const char *address, struct error *err);
/* For a broker's answer() hook. */
int ctl__broker_answer(void *unused, const char *request, int *fd);
