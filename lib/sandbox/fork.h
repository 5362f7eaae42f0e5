/* SPDX-License-Identifier: GPL-2.0-only */
/* Starts a process that parses for this one. */
#pragma once

#include <sys/types.h>

/*
 * In the child, serve() has a socket for packets as its stdin, and no other descriptor. It must not
 * return. Gives 0 or a negative errno.
 */
int sandbox__fork(void (*serve)(void), pid_t *pid, int *socket);
