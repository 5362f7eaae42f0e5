/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Starts a process that parses for this one. Its serve() has a socket for packets as its stdin, and
 * no other descriptor, and must not return. Both functions give 0 or a negative errno.
 */
#pragma once

#include <errno.h>
#include <string.h>
#include <sys/types.h>

/*
 * The helper is our own program run anew under that name, with none of our memory. So it is always
 * of our version, though an upgrade has replaced the file.
 */
int sandbox__exec(const char *name, pid_t *pid, int *socket);

/* Has a program that was run under that name serve, in place of its main(). */
#define DEFINE_HELPER(name, serve)                                   \
	__attribute__((constructor)) static void become_helper(void) \
	{                                                            \
		if (!strcmp(program_invocation_name, name))          \
			serve();                                     \
	}

/* This takes less memory, and is for a process that has not recorded anything yet. */
int sandbox__fork(void (*serve)(void), pid_t *pid, int *socket);
