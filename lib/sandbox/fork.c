// SPDX-License-Identifier: GPL-2.0-only
#include "sandbox/fork.h"

#include <sys/socket.h>

#include "base/cleanup.h"

int sandbox__fork(void (*serve)(void), pid_t *pid, int *socket)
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
	if (!child) {
		if (dup2(theirs, STDIN_FILENO) < 0)
			_exit(EXIT_FAILURE);
		closefrom(STDIN_FILENO + 1);
		serve();
	}
	*pid = child;
	*socket = TAKE_FD(ours);
	return 0;
}
