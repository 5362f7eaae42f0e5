// SPDX-License-Identifier: GPL-2.0-only
#include "ctl/session/command.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"

static void wait_then_exec(int gate, char *const *argv, bool divert_stdout)
{
	char go;
	int code;

	if (TEMP_FAILURE_RETRY(read(gate, &go, 1)) != 1)
		_exit(EXIT_FAILURE);
	if (divert_stdout)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	execvp(argv[0], argv);
	code = errno;
	send(gate, &code, sizeof(code), MSG_NOSIGNAL);
	_exit(127);
}

int command__hold(struct command *command, char *const *argv, bool divert_stdout, struct error *err)
{
	autoclose int ours = -1, theirs = -1;
	int pair[2];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair))
		return error__errno(err, errno, "cannot start '%s'", argv[0]);
	ours = pair[0];
	theirs = pair[1];

	pid = fork();
	if (pid < 0)
		return error__errno(err, errno, "cannot start '%s'", argv[0]);
	if (!pid) {
		close_fd(&ours);
		wait_then_exec(theirs, argv, divert_stdout);
	}
	*command = (struct command){ .pid = pid, .gate = TAKE_FD(ours), .name = argv[0] };
	return 0;
}

int command__release(struct command *command, struct error *err)
{
	autoclose int gate = TAKE_FD(command->gate);
	int code;

	if (send(gate, "", 1, MSG_NOSIGNAL) < 0)
		code = errno;
	else if (TEMP_FAILURE_RETRY(read(gate, &code, sizeof(code))) != sizeof(code))
		return 0;
	error__errno(err, code, "cannot run '%s'", command->name);
	return error__cure(err, "Check its name, your PATH, and that the file is executable.");
}

void command__abandon(struct command *command)
{
	if (!command->pid || command->gate < 0)
		return;
	close_fd(&command->gate);
	kill(command->pid, SIGKILL);
	waitpid(command->pid, NULL, 0);
}
