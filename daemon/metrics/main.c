// SPDX-License-Identifier: GPL-2.0-only
/* perfrecd-metrics. It has one thread, which waits for the daemon but never for a client. */
#include <microhttpd.h>
#include <netdb.h>
#include <string.h>

#include "base/clock.h"
#include "base/units.h"
#include "common/log.h"
#include "common/program.h"
#include "config/companion_config.h"
#include "control/client.h"
#include "metrics/page.h"
#include "system/sandbox/sandbox.h"

/* However many clients ask, the daemon's workers are woken no more often than this. */
#define PAGE_LIFE (250 * MSEC)

enum {
	MAX_CLIENTS = 256,
	IDLE_SECONDS = 10,
	/* More than the daemon waits for a worker, and less than Prometheus waits for us. */
	DAEMON_SECONDS = 4,
	ADDRESS_TEXT = 64
};

struct http {
	const char *socket;
	struct control_link link; /* in its place, unless its fd is -1 */
	bool link_broken;
	struct MHD_Response *page;
	uint64_t page_expiry;
	bool daemon_silent, ready;
	struct MHD_Connection *clients[MAX_CLIENTS]; /* oldest first */
	size_t nr_clients;
};

static struct MHD_Response *new_response(const void *body, size_t size, const char *type)
{
	struct MHD_Response *response =
		MHD_create_response_from_buffer(size, (void *)body, MHD_RESPMEM_MUST_COPY);

	if (response)
		MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
	return response;
}

/* A session that a client has started is that client's affair, and must not hold up a rollout. */
static bool is_ready(const json_t *status)
{
	const json_t *session;
	size_t i;

	json_array_foreach(json_object_get(status, "sessions"), i, session) {
		const char *state = json__string(session, "state");

		if (!strcmp(json__string(session, "origin"), "config") &&
		    (!strcmp(state, "failed") || !strcmp(state, "starting") ||
		     json_object_get(session, "stale")))
			return false;
	}
	return status;
}

static void renew_page(struct http *http)
{
	autojson json_t *status = NULL;
	autobuf struct buf text = { 0 };
	bool linked = http->link.fd >= 0;
	struct error err;
	int ret = linked ? control__status_over(&http->link, DAEMON_SECONDS, &status, &err) :
			   control__status(http->socket, DAEMON_SECONDS, &status, &err);

	if (ret && !http->daemon_silent)
		log__error(NULL, &err);
	http->link_broken = linked && ret && ret != -ETIMEDOUT && ret != -ESHUTDOWN;
	http->daemon_silent = !status;
	http->ready = is_ready(status);
	page__write(&text, status, time(NULL));
	MHD_destroy_response(http->page);
	http->page = text.failed ? NULL : new_response(text.data, text.size, PAGE_CONTENT_TYPE);
	http->page_expiry = clock__now(CLOCK_MONOTONIC) + PAGE_LIFE;
}

static enum MHD_Result say(struct MHD_Connection *connection, unsigned int code, const char *text)
{
	struct MHD_Response *response = new_response(text, strlen(text), "text/plain");
	enum MHD_Result result;

	if (!response)
		return MHD_NO;
	MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
	result = MHD_queue_response(connection, code, response);
	MHD_destroy_response(response);
	return result;
}

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *url,
			      const char *method, const char *version, const char *body,
			      size_t *body_size, void **request)
{
	static const char refusal[] = "Only GET /metrics, /livez and /readyz are served here.\n";
	bool live = !strcmp(url, "/livez"), ready = !strcmp(url, "/readyz");
	struct http *http = context;

	(void)version, (void)body, (void)body_size, (void)request;
	if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
		return say(connection, MHD_HTTP_METHOD_NOT_ALLOWED, refusal);
	if (!live && !ready && strcmp(url, "/metrics") != 0)
		return say(connection, MHD_HTTP_NOT_FOUND, refusal);
	if (clock__now(CLOCK_MONOTONIC) >= http->page_expiry)
		renew_page(http);
	if ((live && http->daemon_silent) || (ready && !http->ready))
		return say(connection, MHD_HTTP_SERVICE_UNAVAILABLE, "See perfrecd-ctl status.\n");
	if (live || ready)
		return say(connection, MHD_HTTP_OK, "ok\n");
	return http->page ? MHD_queue_response(connection, MHD_HTTP_OK, http->page) : MHD_NO;
}

/* The oldest connection makes way, so that clients that never finish cannot lock others out. */
static void on_connection(void *context, struct MHD_Connection *connection, void **state,
			  enum MHD_ConnectionNotificationCode code)
{
	bool started = code == MHD_CONNECTION_NOTIFY_STARTED;
	struct MHD_Connection *leaving = connection;
	struct http *http = context;
	size_t kept = 0;

	(void)state;
	if (started && http->nr_clients == MAX_CLIENTS) {
		leaving = http->clients[0];
		shutdown(MHD_get_connection_info(leaving, MHD_CONNECTION_INFO_CONNECTION_FD)
				 ->connect_fd,
			 SHUT_RDWR);
	}
	for (size_t i = 0; i < http->nr_clients; i++)
		if (http->clients[i] != leaving)
			http->clients[kept++] = http->clients[i];
	if (started)
		http->clients[kept++] = connection;
	http->nr_clients = kept;
}

static int listen_at(const union socket_address *address, struct error *err)
{
	char host[INET6_ADDRSTRLEN] = "", port[sizeof("65535")] = "", text[ADDRESS_TEXT];
	int fd = address__listen(address);

	getnameinfo(&address->any, sizeof(*address), host, sizeof(host), port, sizeof(port),
		    NI_NUMERICHOST | NI_NUMERICSERV);
	snprintf(text, sizeof(text), strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
	if (fd < 0) {
		error__errno(err, -fd, "cannot serve metrics at %s", text);
		return error__cure(err,
				   "Set listen in [metrics] to a free port from 1024 up, on an "
				   "address of this host.");
	}
	log__print(LOG_INFO, NULL, "serving metrics at http://%s/metrics", text);
	return fd;
}

/* Serves until it fails. With a connection from the supervisor, it gives up all else. */
static int serve(const struct program_options *options, struct error *err)
{
	const char *link = getenv(CONTROL_STATUS_FD_VARIABLE);
	struct http http = { .socket = options->socket };
	struct companion_config config;
	struct MHD_Daemon *server;
	uint64_t link_fd = 0;
	int fd;

	if (companion_config__read(&config, COMPANION_METRICS, options->config, NULL, err))
		return -err->code;
	if (!companion_config__wants(&config, COMPANION_METRICS))
		return 0;
	if (link && units__parse_number(link, 0, INT_MAX, &link_fd, err))
		return error__prefix(err, CONTROL_STATUS_FD_VARIABLE);
	http.link.fd = link ? (int)link_fd : -1;
	fd = listen_at(&config.metrics_address, err);
	if (fd < 0)
		return fd;
	server = MHD_start_daemon(
		MHD_USE_EPOLL, 0, NULL, NULL, answer, &http, MHD_OPTION_LISTEN_SOCKET, fd,
		MHD_OPTION_CONNECTION_LIMIT, 2 * MAX_CLIENTS, MHD_OPTION_CONNECTION_TIMEOUT,
		IDLE_SECONDS, MHD_OPTION_NOTIFY_CONNECTION, on_connection, &http, MHD_OPTION_END);
	if (!link || !sandbox__enter(NULL, err)) {
		while (server && !http.link_broken && MHD_run_wait(server, -1) == MHD_YES)
			;
		if (http.link_broken)
			error__set(err, ECONNRESET, "the connection to the daemon has broken");
		else
			error__errno(err, errno ? errno : EIO, "the HTTP server has failed");
	}
	buf__release(&http.link.reply);
	MHD_stop_daemon(server);
	MHD_destroy_response(http.page);
	return -err->code;
}

int main(int argc, char **argv)
{
	static const struct program program = {
		"perfrecd-metrics", "Serves the figures of perfrecd's status to Prometheus.",
		COMPANION_NOTES("[metrics]"), .run = serve
	};

	return program__main(&program, argc, argv);
}
