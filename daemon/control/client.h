/* SPDX-License-Identifier: GPL-2.0-only */
/* Asks the daemon. Wherever a socket is taken, NULL is the default one. */
#pragma once

#include <limits.h>

#include "base/buf.h"
#include "control/message.h"

/* Sends {"verb": verb, "name": name} with the members of more. name and more may be NULL. */
int control__call(const char *socket, const char *verb, const char *name, json_t *more,
		  json_t **result, struct error *err);

/* The status of all sessions with their services, for a caller that can wait only so long. */
int control__status(const char *socket, time_t seconds, json_t **result, struct error *err);

/* A connection that the supervisor has given us, and that lasts. Zero it, and set fd. */
struct control_link {
	int fd;
	bool asked;	  /* a reply is still to come */
	struct buf reply; /* as much of it as has come */
};

/* As control__status(). After any error but -ETIMEDOUT or -ESHUTDOWN, the link is of no use. */
int control__status_over(struct control_link *link, time_t seconds, json_t **result,
			 struct error *err);

struct control_paths {
	char directory[PATH_MAX]; /* the session's files */
	char debug_dir[PATH_MAX]; /* saved binaries; it may not exist */
};

/*
 * Finds a session's files in the daemon's state directory or, if no daemon answers, in the
 * default one. -ENOENT if there is no such session.
 */
int control__locate(const char *socket, const char *name, struct control_paths *paths,
		    struct error *err);
