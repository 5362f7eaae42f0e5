/* SPDX-License-Identifier: GPL-2.0-only */
/* The [metrics] section of the config. */
#pragma once

#include "base/address.h"
#include "config/conf_section.h"

#define METRICS_DEFAULT_PORT 9477

struct config_metrics {
	union socket_address address;
};

int config_metrics__parse(struct config_metrics *config, const struct conf_section *section,
			  const char *path, struct error *err);
int config_metrics__check(const struct conf_section *section, const char *path, struct error *err);
