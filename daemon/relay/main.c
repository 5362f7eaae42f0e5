// SPDX-License-Identifier: GPL-2.0-only
/* perfrecd-relay URL KEYS-FILE CA-FILE: takes one statement to ClickHouse. See fleet/relay.h. */
#include "analyze/fleet/relay.h"

#include <poll.h>
#include <signal.h>
#include <sys/resource.h>

#include "analyze/fleet/link.h"
#include "analyze/fleet/request.h"
#include "config/login_file.h"

/* A server says nothing until it has summed everything. */
#define PATIENCE_SECONDS 300

static bool pass_on(void *context, const void *data, size_t size)
{
	(void)context;
	return relay__send(STDIN_FILENO, data, size);
}

static bool is_awaited(void *context)
{
	(void)context;
	return poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLRDHUP }, 1, 0) <= 0;
}

static int relay(char **words, struct error *err)
{
	static char statement[RELAY_STATEMENT_MAX];
	static struct http_client client;
	static struct url url;
	size_t size = 0;

	while (!size || statement[size - 1]) {
		ssize_t more = packet__receive(STDIN_FILENO,
					       PACKET(statement + size, sizeof(statement) - size));

		if (more <= 0)
			return error__set(err, E2BIG, "the question's filters are too long");
		size += more;
	}
	client = (struct http_client){ &url, words[2], .patience = PATIENCE_SECONDS };
	if (fleet__parse_address(words[0], &url, err) ||
	    login__load(&client.login, words[1], NULL, NULL, err))
		return -err->code;
	return fleet__post(&client,
			   &(struct http_call){ .body = { statement, .size = size - 1 },
						.take = pass_on,
						.goes_on = is_awaited },
			   err);
}

int main(int argc, char **argv)
{
	struct error err = { 0 };

	if (argc != 4) {
		fputs("perfrecd-relay is for perfrecd-ctl to run, when it asks a fleet.\n", stderr);
		return 2;
	}
	signal(SIGPIPE, SIG_IGN);
	/* A core dump would hold the keys. */
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	if (!relay(argv + 1, &err))
		err.code = 0;
	return packet__send(STDIN_FILENO, PACKET(NULL, 0)) ||
	       packet__send(STDIN_FILENO, PACKET(&err, sizeof(err)));
}
