/* SPDX-License-Identifier: GPL-2.0-only */
/* Where a server listens. */
#pragma once

#include <netinet/in.h>

#include "base/error.h"

union socket_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

union socket_address address__loopback(uint16_t port);
/* "[ADDRESS:]PORT". With any_port, port 0 asks for one that is free. */
int address__parse(const char *text, bool any_port, union socket_address *address,
		   struct error *err);
/* Gives a socket that does not block, or a negative errno. */
int address__listen(const union socket_address *address);
