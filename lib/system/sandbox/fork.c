// SPDX-License-Identifier: GPL-2.0-only
#include "system/sandbox/fork.h"

#include <fnmatch.h>
#include <sys/socket.h>

#include "base/cleanup.h"

#define MAX_VARIABLES 16

/* Returns 0 in the child, as fork() does. */
static pid_t fork_with_socket(pid_t *pid, int *socket)
{
	autoclose int ours = -1, theirs = -1;
	int pair[2];
	pid_t child;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair))
		return -errno;
	ours = pair[0];
	theirs = pair[1];
	child = fork();
	if (child < 0)
		return -errno;
	if (child) {
		*pid = child;
		*socket = TAKE_FD(ours);
		return child;
	}
	if (dup2(theirs, STDIN_FILENO) < 0)
		_exit(EXIT_FAILURE);
	closefrom(STDIN_FILENO + 1);
	ours = theirs = -1;
	return 0;
}

int sandbox__fork(void (*serve)(void), pid_t *pid, int *socket)
{
	pid_t child = fork_with_socket(pid, socket);

	if (!child)
		serve();
	return MIN(child, 0);
}

int sandbox__exec(const char *name, pid_t *pid, int *socket)
{
	char *variables[MAX_VARIABLES + 1] = { 0 };
	size_t nr = 0;
	pid_t child;

	/* The rest of the environment may hold secrets. */
	for (char **each = environ; *each && nr < MAX_VARIABLES; each++)
		if (!fnmatch("@(LD_*|*SAN_OPTIONS|PERFRECD_NO_SANDBOX)=*", *each, FNM_EXTMATCH))
			variables[nr++] = *each;
	child = fork_with_socket(pid, socket);
	if (child)
		return MIN(child, 0);
	execle("/proc/self/exe", name, NULL, variables);
	_exit(EXIT_FAILURE);
}
