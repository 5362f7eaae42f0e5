/* SPDX-License-Identifier: GPL-2.0-only */
/* Takes one request from each client and sends one reply, without ever waiting for a client. */
#pragma once

#include <sys/socket.h>

#include "base/cleanup.h"
#include "control/message.h"

struct server;
struct client;

/*
 * Must lead, now or later, to one call of client__reply(). The client and its request last until
 * then, even if it hangs up.
 */
typedef void server_handler(void *context, struct client *client,
			    const struct control_request *request);

/* Says who a client is, or why it is turned away. */
typedef int server_guard(int fd, struct ucred *peer, struct error *err);

/* listen_fd may be -1. With no guard, whoever can connect is served. It lasts for good. */
int server__new(struct server **server, int listen_fd, server_guard *guard, server_handler *handler,
		void *context, struct error *err);
/* Listens at another socket from now on. Returns 0 or a negative errno. */
int server__move(struct server *server, int listen_fd);
/* Gives a connection on which one request may follow another's reply, or a negative errno. */
int server__connect(struct server *server);

const struct ucred *client__peer(const struct client *client);
/* Sends err or, if that is NULL, result. It takes over the reference to result. */
void client__reply(struct client *client, json_t *result, const struct error *err);
