// SPDX-License-Identifier: GPL-2.0-only
#include "supervisor/socket/server.h"

#include <fcntl.h>
#include <string.h>
#include <utlist.h>

#include "base/buf.h"
#include "base/clock.h"
#include "supervisor/process/timer.h"

#define MAX_CONNECTIONS 256
#define READ_STEP 16384
/* For a client to send its request, and again to take its reply. */
#define CLIENT_PATIENCE (10 * SEC)
#define ACCEPT_PAUSE (100 * MSEC)

enum phase {
	READING,
	SERVING,
	WRITING
};

struct client {
	struct server *server;
	struct client *prev, *next;
	int fd; /* -1 once it has hung up */
	sd_event_source *io;
	struct timer patience;
	struct ucred peer;
	bool lasting; /* it may ask again, and take its time */
	enum phase phase;
	struct buf line; /* the request, then the reply */
	size_t sent;
	struct control_request request;
};

struct server {
	sd_event_source *io;
	struct timer pause;
	struct client *clients; /* oldest first */
	unsigned int nr_connections;
	server_guard *guard;
	server_handler *handler;
	void *context;
};

static void disconnect(struct client *client)
{
	client->io = sd_event_source_disable_unref(client->io);
	timer__cancel(&client->patience);
	buf__release(&client->line);
	client->server->nr_connections -= client->fd >= 0;
	close_fd(&client->fd);
}

static void client__free(void *context)
{
	struct client *client = context;

	disconnect(client);
	DL_DELETE(client->server->clients, client);
	json_decref(client->request.json);
	free(client);
}

const struct ucred *client__peer(const struct client *client)
{
	return &client->peer;
}

static void await_request(struct client *client)
{
	json_decref(client->request.json);
	client->request = (struct control_request){ 0 };
	client->line.size = client->sent = 0;
	client->phase = READING;
	sd_event_source_set_io_events(client->io, EPOLLIN);
}

static void write_some(struct client *client)
{
	ssize_t n = send(client->fd, client->line.data + client->sent,
			 client->line.size - client->sent, MSG_NOSIGNAL);

	if (n > 0)
		client->sent += n;
	if (client->sent == client->line.size && client->lasting)
		await_request(client);
	else if (client->sent == client->line.size || (n < 0 && errno != EAGAIN))
		client__free(client);
}

void client__reply(struct client *client, json_t *result, const struct error *err)
{
	autojson json_t *taken = result;
	autojson json_t *reply = err ? json_pack("{so}", "error", json__from_error(err)) :
				       json_pack("{sO}", "result", taken);
	autofree char *text = reply ? json_dumps(reply, JSON_COMPACT) : NULL;

	client->line.size = 0;
	if (text)
		buf__printf(&client->line, "%s\n", text);
	if (client->fd < 0 || !text || client->line.failed) {
		client__free(client);
		return;
	}
	client->phase = WRITING;
	sd_event_source_set_io_events(client->io, EPOLLOUT);
	if (!client->lasting)
		timer__set(&client->patience, CLIENT_PATIENCE, client__free, client);
	write_some(client);
}

static void dispatch(struct client *client, size_t size)
{
	struct error err;

	if (size > CONTROL_REQUEST_MAX) {
		error__set(&err, E2BIG, "a request may hold %d KiB", CONTROL_REQUEST_MAX >> 10);
		client__reply(client, NULL, &err);
		return;
	}
	if (control__parse_request((const char *)client->line.data, size, &client->request, &err)) {
		client__reply(client, NULL, &err);
		return;
	}
	/* A hang-up is reported whatever the events. */
	client->phase = SERVING;
	sd_event_source_set_io_events(client->io, 0);
	timer__cancel(&client->patience);
	client->server->handler(client->server->context, client, &client->request);
}

static void read_some(struct client *client)
{
	uint8_t *end = buf__reserve(&client->line, READ_STEP), *newline;
	ssize_t n = end ? recv(client->fd, end, READ_STEP, 0) : 0;

	if (n < 0 && errno == EAGAIN)
		return;
	if (!end || n < 0 || (!n && !client->line.size)) {
		client__free(client);
		return;
	}
	client->line.size += n;
	newline = memchr(end, '\n', n);
	if (newline)
		dispatch(client, newline - client->line.data);
	else if (!n || client->line.size > CONTROL_REQUEST_MAX)
		dispatch(client, client->line.size);
}

static int on_client(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct client *client = context;

	(void)source, (void)fd, (void)events;
	if (client->phase == READING)
		read_some(client);
	else if (client->phase == WRITING)
		write_some(client);
	else
		disconnect(client);
	return 0;
}

/* Idle connections, however many, must not keep out a client that has something to say. */
static int make_room(struct server *server, const struct client *newcomer, struct error *err)
{
	struct client *client;

	if (server->nr_connections <= MAX_CONNECTIONS)
		return 0;
	DL_FOREACH(server->clients, client) {
		if (client->phase != SERVING && !client->lasting && client != newcomer) {
			client__free(client);
			return 0;
		}
	}
	error__set(err, EBUSY, "the daemon is serving %d requests already", MAX_CONNECTIONS);
	return error__cure(err, "Try again in a moment.");
}

/* It takes over fd, even if it fails. */
static struct client *add_client(struct server *server, int fd)
{
	struct client *client = calloc(1, sizeof(*client));

	if (!client) {
		close(fd);
		return NULL;
	}
	client->server = server;
	client->fd = fd;
	DL_APPEND(server->clients, client);
	server->nr_connections++;
	if (sd_event_add_io(timer__loop(), &client->io, fd, EPOLLIN, on_client, client) >= 0)
		return client;
	client__free(client);
	return NULL;
}

int server__connect(struct server *server)
{
	autoclose int theirs = -1;
	struct client *client;
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair))
		return -errno;
	theirs = pair[1];
	fcntl(pair[0], F_SETFL, O_NONBLOCK);
	client = add_client(server, pair[0]);
	if (!client)
		return -ENOMEM;
	client->lasting = true;
	return TAKE_FD(theirs);
}

static void greet(struct server *server, int fd)
{
	struct client *client = add_client(server, fd);
	struct error err;

	if (!client)
		return;
	if ((server->guard && server->guard(fd, &client->peer, &err)) ||
	    make_room(server, client, &err)) {
		client__reply(client, NULL, &err);
	} else {
		timer__set(&client->patience, CLIENT_PATIENCE, client__free, client);
		read_some(client);
	}
}

static void accept_again(void *context)
{
	const struct server *server = context;

	sd_event_source_set_enabled(server->io, SD_EVENT_ON);
}

static int on_connection(sd_event_source *source, int listen_fd, uint32_t events, void *context)
{
	int fd = accept4(listen_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	struct server *server = context;

	(void)events;
	if (fd >= 0) {
		greet(server, fd);
	} else if (errno != EAGAIN && errno != ECONNABORTED) {
		/* Out of descriptors or memory, the socket stays readable and would spin us. */
		sd_event_source_set_enabled(source, SD_EVENT_OFF);
		timer__set(&server->pause, ACCEPT_PAUSE, accept_again, server);
	}
	return 0;
}

int server__new(struct server **out, int listen_fd, server_guard *guard, server_handler *handler,
		void *context, struct error *err)
{
	autofree struct server *server = calloc(1, sizeof(*server));
	int ret = 0;

	if (!server)
		return error__oom(err);
	server->guard = guard;
	server->handler = handler;
	server->context = context;
	if (listen_fd >= 0)
		ret = sd_event_add_io(timer__loop(), &server->io, listen_fd, EPOLLIN, on_connection,
				      server);
	if (ret < 0)
		return error__errno(err, -ret, "cannot watch the socket");
	*out = TAKE_PTR(server);
	return 0;
}

int server__move(struct server *server, int listen_fd)
{
	return sd_event_source_set_io_fd(server->io, listen_fd) < 0 ? -EIO : 0;
}
