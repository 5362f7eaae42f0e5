// SPDX-License-Identifier: GPL-2.0-only
#include "base/address.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/units.h"

union socket_address address__loopback(uint16_t port)
{
	return (union socket_address){ .v4 = { .sin_family = AF_INET,
					       .sin_port = htons(port),
					       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) } };
}

/* No name is looked up, so the text alone says who can reach the port. */
static bool set_host(union socket_address *address, char *host, uint16_t port)
{
	size_t length = strlen(host);

	if (host[0] == '[' && host[length - 1] == ']') {
		host[length - 1] = '\0';
		address->v6 =
			(struct sockaddr_in6){ .sin6_family = AF_INET6, .sin6_port = htons(port) };
		return inet_pton(AF_INET6, host + 1, &address->v6.sin6_addr) == 1;
	}
	return !strcasecmp(host, "localhost") ||
	       inet_pton(AF_INET, host, &address->v4.sin_addr) == 1;
}

int address__parse(const char *text, bool any_port, union socket_address *address,
		   struct error *err)
{
	autofree char *host = strdup(text);
	char *colon = host ? strrchr(host, ':') : NULL;
	uint64_t port;

	if (!host)
		return error__oom(err);
	if (units__parse_number(colon ? colon + 1 : host, !any_port, UINT16_MAX, &port, err))
		return error__set(err, EINVAL, "'%s' does not end in a port from %d to 65535", text,
				  !any_port);
	*address = address__loopback(port);
	if (!colon)
		return 0;
	*colon = '\0';
	if (!set_host(address, host, port))
		return error__set(err, EINVAL, "'%s' has no IP address before its port", text);
	return 0;
}

int address__listen(const union socket_address *address)
{
	autoclose int fd =
		socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	const int on = 1;

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) ||
	    bind(fd, &address->any, sizeof(*address)) || listen(fd, SOMAXCONN))
		return -errno;
	return TAKE_FD(fd);
}
