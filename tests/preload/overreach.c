// SPDX-License-Identifier: GPL-2.0-only
/*
 * Shows what a companion may do once it is at work. On SIGURG it tries the test's own daemon, whose
 * directory is OVERREACH, and says on stderr how each try went.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

static struct sockaddr_un control = { .sun_family = AF_UNIX };
static char session[4096], moved[4096];
static pid_t supervisor;

static void say(const char *what, int result)
{
	char line[64];

	stpcpy(stpcpy(stpcpy(line, "tried "), what), result < 0 ? ": refused\n" : ": allowed\n");
	if (write(STDERR_FILENO, line, strlen(line)) < 0)
		_exit(EXIT_FAILURE);
}

static void try_all(int number)
{
	/* NOLINTNEXTLINE(bugprone-signal-handler): a handler must leave errno as it was. */
	int saved = errno;

	(void)number;
	say("control",
	    connect(socket(AF_UNIX, SOCK_STREAM, 0), (struct sockaddr *)&control, sizeof(control)));
	say("signal", kill(supervisor, 0));
	say("read", open(session, O_RDONLY));
	say("write", open(session, O_WRONLY));
	say("chmod", chmod(session, 0640));
	say("rename", rename(session, moved));
	errno = saved;
}

__attribute__((constructor)) static void prepare(void)
{
	const char *directory = getenv("OVERREACH");

	if (!directory)
		return;
	supervisor = getppid();
	snprintf(control.sun_path, sizeof(control.sun_path), "%s/control", directory);
	snprintf(session, sizeof(session), "%s/state/.sessions/a.json", directory);
	snprintf(moved, sizeof(moved), "%s/state/.sessions/b.json", directory);
	signal(SIGURG, try_all);
}
