/* SPDX-License-Identifier: GPL-2.0-only */
/* The CMD of `start` and `record`: forked as the caller, and held until its events are open. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct command {
	pid_t pid;
	int gate; /* our end of a socket that the child waits on, and that its exec closes */
	const char *name;
};

/* With divert_stdout, what the command prints goes to stderr, as our stdout carries data. */
int command__hold(struct command *command, char *const *argv, bool divert_stdout,
		  struct error *err);
/* Lets it exec, and waits until it has. */
int command__release(struct command *command, struct error *err);
/* Ends a command that is still held; does nothing to one that was released. */
void command__abandon(struct command *command);
