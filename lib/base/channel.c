// SPDX-License-Identifier: GPL-2.0-only
#include "base/channel.h"

#include <string.h>
#include <sys/socket.h>

#include "base/cleanup.h"

int channel__send(int fd, const json_t *message)
{
	autofree char *text = json_dumps(message, JSON_COMPACT);

	if (!text)
		return -ENOMEM;
	return TEMP_FAILURE_RETRY(send(fd, text, strlen(text), MSG_NOSIGNAL)) < 0 ? -errno : 0;
}

int channel__receive(int fd, json_t **message)
{
	ssize_t size = recv(fd, NULL, 0, MSG_PEEK | MSG_TRUNC | MSG_DONTWAIT);
	autofree char *text = NULL;

	/* A peer that closed with requests unread shows as a reset, ahead of its last words. */
	if (size < 0 && errno == ECONNRESET)
		size = recv(fd, NULL, 0, MSG_PEEK | MSG_TRUNC | MSG_DONTWAIT);
	if (size <= 0)
		return size ? -errno : -EPIPE;
	text = malloc(size);
	if (!text)
		return -ENOMEM;
	if (recv(fd, text, size, MSG_DONTWAIT) < 0)
		return -errno;
	*message = json_loadb(text, size, 0, NULL);
	return *message ? 0 : -EBADMSG;
}
