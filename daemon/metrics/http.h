/* SPDX-License-Identifier: GPL-2.0-only */
/* Serves /metrics. */
#pragma once

#include "config/config_metrics.h"

/*
 * Returns only on failure. It asks over link_fd, and gives up all else. If that is -1, it asks at
 * the socket, for which NULL is the default.
 */
int http__serve(const struct config_metrics *config, const char *socket, int link_fd,
		struct error *err);
