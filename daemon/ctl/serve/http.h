/* SPDX-License-Identifier: GPL-2.0-only */
/* The explorer's HTTP server: it lets in only those who have the token, and gives each a thread. */
#pragma once

#include <netinet/in.h>

#include "analyze/query/query.h"
#include "base/json.h"

#define TOKEN_BYTES 16

struct http_request {
	const char *path;
	/* Its parameters but the token: a name, then its value, which may be "". */
	const char **parameters;
	size_t nr_parameters;
	int socket;
};

struct http_reply {
	const char *type;
	struct buf body;
	int fd; /* a file to send in place of the body, or -1 */
};

/* Several run at once. An error becomes the reply: -ENOSYS says that there is no such route. */
typedef int http_handler(void *context, const struct http_request *request,
			 struct http_reply *reply, struct error *err);

struct http_server {
	int fd;
	bool any_address, loopback;
	char host[INET6_ADDRSTRLEN + 2]; /* as in a URL */
	char port[sizeof("65535")];
	char machine[256];
	char token[2 * TOKEN_BYTES + 1];
	char url[512]; /* what to open in a browser */
	http_handler *handler;
	void *context;
};

/* address is ADDRESS:PORT, where port 0 is any that is free. */
int http_server__listen(struct http_server *server, const char *address, struct error *err);
/* From then on it serves, on threads of its own, until the process ends. */
int http_server__start(struct http_server *server, struct error *err);

/* Whether the client has given up. */
bool http_request__abandoned(const struct http_request *request);
