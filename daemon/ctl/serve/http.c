// SPDX-License-Identifier: GPL-2.0-only
#include "ctl/serve/http.h"

#include <arpa/inet.h>
#include <microhttpd.h>
#include <netdb.h>
#include <poll.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/address.h"

enum {
	MAX_CONNECTIONS = 128,
	MAX_REQUEST_SIZE = 32 * 1024, /* its address and headers */
	MAX_PARAMETERS = 64,
	IDLE_SECONDS = 30,
};

int http_server__listen(struct http_server *server, const char *address, struct error *err)
{
	uint8_t random[TOKEN_BYTES];
	char host[INET6_ADDRSTRLEN];
	union socket_address place;
	socklen_t size = sizeof(place);

	if (address__parse(address, true, &place, err)) {
		err->usage = true;
		return error__prefix(err, "--listen");
	}
	server->fd = address__listen(&place);
	if (server->fd < 0) {
		error__errno(err, -server->fd, "cannot listen at %s", address);
		return error__cure(err, "Give --listen an address of this host and a free port, or "
					"port 0 for any.");
	}
	if (getsockname(server->fd, &place.any, &size) ||
	    getnameinfo(&place.any, size, host, sizeof(host), server->port, sizeof(server->port),
			NI_NUMERICHOST | NI_NUMERICSERV) ||
	    gethostname(server->machine, sizeof(server->machine)) ||
	    getrandom(random, sizeof(random), 0) != sizeof(random))
		return error__errno(err, errno, "cannot make the server's address");

	snprintf(server->host, sizeof(server->host), strchr(host, ':') ? "[%s]" : "%s", host);
	server->any_address = !strcmp(host, "0.0.0.0") || !strcmp(host, "::");
	server->loopback = !strncmp(host, "127.", strlen("127.")) || !strcmp(host, "::1");
	for (size_t i = 0; i < sizeof(random); i++)
		snprintf(server->token + 2 * i, 3, "%02x", random[i]);
	snprintf(server->url, sizeof(server->url), "http://%s:%s/?token=%s",
		 server->any_address ? server->machine : server->host, server->port, server->token);
	return 0;
}

/* A name that anyone else controls could be pointed at us, and its pages would then be ours. */
static bool is_our_host(const struct http_server *server, const char *header)
{
	const char *colon = strrchr(header, ':'), *port = "80";
	char host[sizeof(server->machine)];
	union socket_address numeric;
	struct error ignored;

	if (colon && !strchr(colon, ']'))
		port = colon + 1;
	else
		colon = header + strlen(header);
	if (strcmp(port, server->port) != 0 ||
	    snprintf(host, sizeof(host), "%.*s", (int)(colon - header), header) >=
		    (int)sizeof(host))
		return false;
	if (!strcasecmp(host, "localhost"))
		return server->loopback || server->any_address;
	if (!server->any_address)
		return !strcmp(host, server->host);
	return !strcasecmp(host, server->machine) ||
	       !address__parse(header, true, &numeric, &ignored);
}

/* It takes as long however much of a guess is right. */
static bool is_token(const struct http_server *server, const char *guess)
{
	unsigned char difference = 0;

	if (!guess || strlen(guess) != strlen(server->token))
		return false;
	for (size_t i = 0; server->token[i]; i++)
		difference |= server->token[i] ^ guess[i];
	return !difference;
}

static const char *header_of(struct MHD_Connection *connection, const char *name)
{
	return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

/* Gives the status of a refusal, or 0. */
static unsigned int check(const struct http_server *server, struct MHD_Connection *connection,
			  const char *method, struct error *err)
{
	static const char bearer[] = "Bearer ", scheme[] = "http://";
	const char *host = header_of(connection, MHD_HTTP_HEADER_HOST);
	const char *origin = header_of(connection, MHD_HTTP_HEADER_ORIGIN);
	const char *given = header_of(connection, MHD_HTTP_HEADER_AUTHORIZATION);

	if (!host || !is_our_host(server, host) ||
	    (origin && (strncmp(origin, scheme, strlen(scheme)) != 0 ||
			strcasecmp(origin + strlen(scheme), host) != 0))) {
		error__set(err, EACCES, "the request is for another host, or from another site");
		error__cure(err, "Open the address that perfrecd-ctl serve printed. A tunnel must "
				 "keep the port's number.");
		return MHD_HTTP_FORBIDDEN;
	}
	if (given && !strncasecmp(given, bearer, strlen(bearer)))
		given += strlen(bearer);
	else
		given = MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "token");
	if (!is_token(server, given)) {
		error__set(err, EACCES, "the token is missing, or is not this server's");
		error__cure(err, "Open the whole address that perfrecd-ctl serve printed.");
		return MHD_HTTP_FORBIDDEN;
	}
	if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0) {
		error__set(err, EROFS, "this server only reads, and takes only GET");
		return MHD_HTTP_METHOD_NOT_ALLOWED;
	}
	if (MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, NULL, NULL) >
	    MAX_PARAMETERS) {
		error__set(err, E2BIG, "a request may have %d parameters", MAX_PARAMETERS);
		return MHD_HTTP_URI_TOO_LONG;
	}
	return 0;
}

static enum MHD_Result take_parameter(void *context, enum MHD_ValueKind kind, const char *name,
				      const char *value)
{
	struct http_request *request = context;

	(void)kind;
	if (*name && strcmp(name, "token") != 0) {
		request->parameters[2 * request->nr_parameters] = name;
		request->parameters[2 * request->nr_parameters++ + 1] = value ?: "";
	}
	return MHD_YES;
}

static unsigned int status_of(const struct error *err)
{
	if (err->usage)
		return MHD_HTTP_BAD_REQUEST;
	if (err->code == ENOSYS || err->code == ENODATA || err->code == ENOENT)
		return MHD_HTTP_NOT_FOUND;
	if (err->code == EBUSY || err->code == ETIMEDOUT)
		return MHD_HTTP_SERVICE_UNAVAILABLE;
	return err->code == ENOMEM ? MHD_HTTP_INTERNAL_SERVER_ERROR :
				     MHD_HTTP_UNPROCESSABLE_CONTENT;
}

/* JSON for a program; text for a person who has opened a wrong address. */
static void describe_error(const char *path, const struct error *err, struct http_reply *reply)
{
	autojson json_t *json = json_pack("{so}", "error", json__from_error(err));
	autofree char *text = json_dumps(json, JSON_COMPACT);
	bool api = !strncmp(path, "/api/", strlen("/api/"));

	close_fd(&reply->fd);
	buf__release(&reply->body);
	reply->type = api ? "application/json" : "text/plain; charset=utf-8";
	if (api)
		buf__printf(&reply->body, "%s\n", text ?: "{}");
	else
		buf__printf(&reply->body, "perfrecd: %s.\n%s\n", err->cause, err->cure);
}

static enum MHD_Result send_reply(struct MHD_Connection *connection, unsigned int status,
				  struct http_reply *reply)
{
	static const char *const headers[][2] = {
		{ MHD_HTTP_HEADER_CACHE_CONTROL, "no-store" },
		{ "Content-Security-Policy", "frame-ancestors 'none'" },
		{ "Cross-Origin-Resource-Policy", "same-origin" },
		{ "Referrer-Policy", "no-referrer" },
		{ "X-Content-Type-Options", "nosniff" },
	};
	struct MHD_Response *response;
	enum MHD_Result result;
	struct stat file;

	if (reply->body.failed || (reply->fd >= 0 && fstat(reply->fd, &file)))
		return MHD_NO;
	response = reply->fd >= 0 ?
			   MHD_create_response_from_fd64(file.st_size, reply->fd) :
			   MHD_create_response_from_buffer(reply->body.size, reply->body.data,
							   MHD_RESPMEM_MUST_COPY);
	if (!response)
		return MHD_NO;
	reply->fd = -1;
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, reply->type);
	for (size_t i = 0; i < ARRAY_SIZE(headers); i++)
		MHD_add_response_header(response, headers[i][0], headers[i][1]);
	result = MHD_queue_response(connection, status, response);
	MHD_destroy_response(response);
	return result;
}

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
			      const char *method, const char *version, const char *body,
			      size_t *body_size, void **state)
{
	const struct http_server *server = context;
	const char *parameters[2 * MAX_PARAMETERS];
	struct http_request request = {
		path, parameters, 0,
		MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd
	};
	struct http_reply reply = { .type = "application/json", .fd = -1 };
	struct error err = { 0 };
	unsigned int status = check(server, connection, method, &err);
	enum MHD_Result result;

	(void)version, (void)body, (void)body_size, (void)state;
	if (!status) {
		MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, take_parameter,
					  &request);
		status = server->handler(server->context, &request, &reply, &err) ?
				 status_of(&err) :
				 MHD_HTTP_OK;
	}
	if (status != MHD_HTTP_OK)
		describe_error(path, &err, &reply);
	result = send_reply(connection, status, &reply);
	close_fd(&reply.fd);
	buf__release(&reply.body);
	return result;
}

int http_server__start(struct http_server *server, struct error *err)
{
	if (MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION, 0, NULL,
			     NULL, answer, server, MHD_OPTION_LISTEN_SOCKET, server->fd,
			     MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
			     MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)MAX_REQUEST_SIZE,
			     MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END))
		return 0;
	return error__errno(err, errno ?: EIO, "cannot start the HTTP server");
}

bool http_request__abandoned(const struct http_request *request)
{
	return poll(&(struct pollfd){ request->socket, POLLRDHUP, 0 }, 1, 0) > 0;
}
