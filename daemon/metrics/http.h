/* SPDX-License-Identifier: GPL-2.0-only */
/* Serves /metrics. */
#pragma once

#include "base/address.h"

/*
 * Returns only on failure. It asks over link_fd, and gives up all else. If that is -1, it asks at
 * the socket.
 */
int http__serve(const union socket_address *address, const char *socket, int link_fd,
		struct error *err);
