// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/fleet/relay.h"

#include <poll.h>
#include <sys/socket.h>

#include "analyze/fleet/address.h"
#include "system/sandbox/sandbox.h"

#define PATIENCE_MS 100

static int relay_has_gone(struct error *err)
{
	return error__set(err, ECOMM, "perfrecd-relay has ended before the reply did");
}

static int receive(const struct fleet_link *link, int fd, void *data, size_t size,
		   struct error *err)
{
	for (size_t done = 0; done < size;) {
		ssize_t more;

		if (observer__progress(link->context, "Asking the fleet", 0, 0, err))
			return -err->code;
		if (poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, PATIENCE_MS) <= 0)
			continue;
		more = TEMP_FAILURE_RETRY(recv(fd, (char *)data + done, size - done, 0));
		if (more <= 0)
			return relay_has_gone(err);
		done += more;
	}
	return 0;
}

static int read_reply(const struct fleet_link *link, int fd, struct fleet_reply *reply,
		      struct error *err)
{
	autofree char *piece = malloc(RELAY_PIECE_MAX);
	int ret = piece ? 0 : error__oom(err);
	struct error outcome;
	uint32_t size = 0;

	while (!ret && !(ret = receive(link, fd, &size, sizeof(size), err)) && size) {
		ret = size > RELAY_PIECE_MAX ? relay_has_gone(err) :
					       receive(link, fd, piece, size, err);
		ret = ret ?: fleet_reply__feed(reply, piece, size, err);
	}
	ret = ret ?: receive(link, fd, &outcome, sizeof(outcome), err);
	if (ret || !outcome.code)
		return ret;
	error__set(err, abs(outcome.code % 4096) ?: ECOMM, "%.*s", (int)sizeof(outcome.cause) - 1,
		   outcome.cause);
	return error__cure(err, "%.*s", (int)sizeof(outcome.cure) - 1, outcome.cure);
}

static int run(const struct fleet_link *link, const char *sql, struct fleet_reply *reply,
	       struct error *err)
{
	char request[sizeof(RELAY_REQUEST) + URL_TEXT];
	size_t size = strlen(sql) + 1;
	autoclose int fd = -1;
	ssize_t sent;
	int ret;

	snprintf(request, sizeof(request), RELAY_REQUEST "%s", URL_WITH(FLEET_SCHEME, &link->url));
	ret = sandbox__ask(request, &fd);
	if (ret) {
		error__errno(err, -ret, "cannot run perfrecd-relay");
		return error__cure(err, "It is installed with perfrecd-ctl, in libexec/perfrecd.");
	}
	/* If it has stopped listening, its reply says why. */
	while (size && (sent = TEMP_FAILURE_RETRY(send(fd, sql, size, MSG_NOSIGNAL))) > 0) {
		sql += sent;
		size -= sent;
	}
	return read_reply(link, fd, reply, err);
}

int fleet_link__by_relay(struct fleet_link *link, const char *address,
			 const struct observer *observer, struct error *err)
{
	*link = (struct fleet_link){ .run = run, .context = observer, .retries = FLEET_RETRIES };
	return fleet__parse_address(address, &link->url, err);
}
