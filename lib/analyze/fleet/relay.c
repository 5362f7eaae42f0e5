// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/fleet/relay.h"

#include <poll.h>

#include "analyze/fleet/link.h"
#include "system/sandbox/sandbox.h"

#define PATIENCE_MS 100

bool relay__send(int fd, const void *data, size_t size)
{
	for (size_t at = 0; at < size; at += RELAY_PIECE_MAX)
		if (packet__send(fd,
				 PACKET((const char *)data + at, MIN(size - at, RELAY_PIECE_MAX))))
			return false;
	return true;
}

/* Gives the size of the next packet. */
static int receive(const struct fleet_link *link, int fd, void *data, size_t size,
		   struct error *err)
{
	int ret;

	do {
		if (observer__progress(link->context, "Asking the fleet", 0, 0, err))
			return -err->code;
	} while (poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, PATIENCE_MS) <= 0);
	ret = (int)packet__receive(fd, PACKET(data, size));
	return ret < 0 ? error__set(err, ECOMM, "perfrecd-relay has ended before the reply did") :
			 ret;
}

static int read_reply(const struct fleet_link *link, int fd, struct fleet_reply *reply,
		      struct error *err)
{
	autofree char *piece = malloc(RELAY_PIECE_MAX);
	int ret = piece ? 0 : error__oom(err);
	struct error outcome = { .code = ECOMM };

	while (!ret && (ret = receive(link, fd, piece, RELAY_PIECE_MAX, err)) > 0)
		ret = fleet_reply__feed(reply, piece, ret, err);
	ret = ret ?: receive(link, fd, &outcome, sizeof(outcome), err);
	if (ret < 0 || !outcome.code)
		return MIN(ret, 0);
	error__set(err, abs(outcome.code % 4096) ?: ECOMM, "%.*s", (int)sizeof(outcome.cause) - 1,
		   outcome.cause);
	return error__cure(err, "%.*s", (int)sizeof(outcome.cure) - 1, outcome.cure);
}

static int run(const struct fleet_link *link, const char *sql, struct fleet_reply *reply,
	       struct error *err)
{
	char request[sizeof(RELAY_REQUEST) + URL_TEXT];
	autoclose int fd = -1;
	int ret;

	snprintf(request, sizeof(request), RELAY_REQUEST "%s", URL_WITH(FLEET_SCHEME, &link->url));
	ret = sandbox__ask(request, &fd);
	if (ret) {
		error__errno(err, -ret, "cannot run perfrecd-relay");
		return error__cure(err, "It is installed with perfrecd-ctl, in libexec/perfrecd.");
	}
	/* If it has stopped listening, its reply says why. */
	relay__send(fd, sql, strlen(sql) + 1);
	return read_reply(link, fd, reply, err);
}

int fleet_link__by_relay(struct fleet_link *link, const char *address,
			 const struct observer *observer, struct error *err)
{
	*link = (struct fleet_link){ .run = run, .context = observer, .retries = FLEET_RETRIES };
	return fleet__parse_address(address, &link->url, err);
}
