/* SPDX-License-Identifier: GPL-2.0-only */
/* Makes a fleet's tables on one server, or brings them up to date. */
#pragma once

#include <stdio.h>

#include "analyze/fleet/link.h"

#define FLEET_DEFAULT_KEEP_DAYS 90
#define FLEET_MAX_KEEP_DAYS 3660

struct fleet_setup {
	const char *cluster; /* a plain name, or NULL */
	uint64_t keep_days;  /* 0 to leave it as it is; it is then set */
	FILE *script;	     /* if set, statements that change anything go here instead */

	char server_version[64];
	bool has_ttl;	  /* if not, only a setup deletes what has expired */
	uint64_t expired; /* partitions that it has deleted */
};

int fleet__set_up(const struct fleet_link *link, struct fleet_setup *setup, struct error *err);
