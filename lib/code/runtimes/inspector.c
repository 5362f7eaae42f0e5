// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/inspector.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "code/runtimes/inspect.h"
#include "system/sandbox/fork.h"
#include "system/sandbox/sandbox.h"

#define NAME "perfrecd-memory"
/* An answer takes microseconds. For this long, a ring at the usual rate has room. */
#define PATIENCE (200 * MSEC)
#define HANG_PATIENCE (5 * SEC)
#define RESTART_INTERVAL SEC

union passed_fds {
	struct cmsghdr header;
	char room[CMSG_SPACE(NR_ATTACH_FDS * sizeof(int))];
};

static bool serve_one(int socket, void *data, struct buf *answer)
{
	struct inquiry inquiry;
	struct iovec parts[] = { { &inquiry, sizeof(inquiry) }, { data, MAX_INQUIRY_DATA } };
	union passed_fds passed = { 0 };
	struct msghdr message = { .msg_iov = parts,
				  .msg_iovlen = ARRAY_SIZE(parts),
				  .msg_control = &passed,
				  .msg_controllen = sizeof(passed) };
	ssize_t size = TEMP_FAILURE_RETRY(recvmsg(socket, &message, 0));
	int fds[NR_ATTACH_FDS] = { -1, -1 };

	if (size < (ssize_t)sizeof(inquiry))
		return false;
	if (passed.header.cmsg_type == SCM_RIGHTS)
		memcpy(fds, CMSG_DATA(&passed.header), passed.header.cmsg_len - CMSG_LEN(0));
	answer->size = 0;
	inspect(&inquiry, data, size - sizeof(inquiry), fds, answer);
	/* A message of no bytes could not be told from the end. */
	buf__add_zeros(answer, 1);
	return !answer->failed &&
	       send(socket, answer->data, MIN(answer->size, MAX_ANSWER + 1), MSG_NOSIGNAL) > 0;
}

static void serve(void)
{
	void *data = malloc(MAX_INQUIRY_DATA);
	struct buf answer = { 0 };
	struct error err;

	if (!data)
		_exit(EXIT_FAILURE);
	prctl(PR_SET_NAME, NAME);
	/* It holds other processes' memory. */
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	if (sandbox__enter(NULL, &err))
		_exit(EXIT_FAILURE);
	while (serve_one(STDIN_FILENO, data, &answer))
		;
	_exit(EXIT_SUCCESS);
}

DEFINE_HELPER(NAME, serve)

static int start(struct inspector *inspector, uint64_t now)
{
	if (now < inspector->next_start)
		return -ECHILD;
	inspector->next_start = inspector->life ? now + RESTART_INTERVAL : 0;
	inspector->answer = inspector->answer ?: malloc(MAX_ANSWER + 1);
	return inspector->answer ? sandbox__exec(NAME, &inspector->pid, &inspector->socket) :
				   -ENOMEM;
}

/* One that hangs in the kernel may be slow to die, and is then left to whoever outlives us. */
static int end(struct inspector *inspector)
{
	struct pollfd closed = { inspector->socket, 0, 0 };

	kill(inspector->pid, SIGKILL);
	waitpid(inspector->pid, NULL, poll(&closed, 1, PATIENCE / MSEC) > 0 ? 0 : WNOHANG);
	close_fd(&inspector->socket);
	inspector->pid = 0;
	inspector->late_since = 0;
	inspector->life++;
	return -ECHILD;
}

static int receive(struct inspector *inspector, uint64_t patience, struct answer *answer)
{
	struct pollfd ready = { inspector->socket, POLLIN, 0 };
	ssize_t size;

	if (TEMP_FAILURE_RETRY(poll(&ready, 1, patience / MSEC)) <= 0)
		return -ETIMEDOUT;
	size = recv(inspector->socket, inspector->answer, MAX_ANSWER + 1, MSG_DONTWAIT);
	if (size <= 0)
		return end(inspector);
	inspector->late_since = 0;
	*answer = (struct answer){ inspector->answer, size - 1 };
	return 0;
}

int inspector__ask(struct inspector *inspector, const struct inquiry *inquiry, const void *data,
		   size_t size, const int *fds, struct answer *answer)
{
	struct iovec parts[] = { { (void *)inquiry, sizeof(*inquiry) },
				 { (void *)data, MIN(size, MAX_INQUIRY_DATA) } };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts) };
	union passed_fds passed = { .header = { CMSG_LEN(NR_ATTACH_FDS * sizeof(int)), SOL_SOCKET,
						SCM_RIGHTS } };
	uint64_t now = clock__now(CLOCK_MONOTONIC);
	int ret = inspector->pid ? 0 : start(inspector, now);

	if (!ret && inspector->late_since)
		ret = receive(inspector, 0, answer);
	if (ret == -ETIMEDOUT && now - inspector->late_since > HANG_PATIENCE)
		return end(inspector);
	if (ret)
		return ret;
	if (fds) {
		memcpy(CMSG_DATA(&passed.header), fds, NR_ATTACH_FDS * sizeof(int));
		message.msg_control = &passed;
		message.msg_controllen = sizeof(passed);
	}
	if (sendmsg(inspector->socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT) < 0)
		return end(inspector);
	inspector->late_since = now;
	return receive(inspector, PATIENCE, answer);
}

void inspector__stop(struct inspector *inspector)
{
	if (inspector->pid)
		end(inspector);
	free(TAKE_PTR(inspector->answer));
}
