// SPDX-License-Identifier: GPL-2.0-only
#include "record/recorder/stages/table_process.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/io.h"
#include "code/unwind/maker.h"
#include "system/sandbox/fork.h"
#include "system/sandbox/sandbox.h"

#define NAME "perfrecd-unwind"
#define MAX_CPU_SECONDS 10
#define MAX_SECONDS 60

enum {
	JOB_BINARY,
	JOB_ANSWER, /* the writing end of a pipe */
	NR_JOB_FDS
};

struct job_message {
	struct msghdr header;
	struct iovec data;
	char byte;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(NR_JOB_FDS * sizeof(int))];
};

/* The table follows it. */
struct job_answer {
	uint32_t size;
	int32_t error;
	char cause[120];
};

static struct cmsghdr *job_message__init(struct job_message *message)
{
	*message = (struct job_message){ .data = { &message->byte, 1 },
					 .header = { .msg_iov = &message->data,
						     .msg_iovlen = 1,
						     .msg_control = message->control,
						     .msg_controllen = sizeof(message->control) } };
	return (struct cmsghdr *)message->control;
}

static void do_job(const int fds[NR_JOB_FDS])
{
	struct job_answer answer = { 0 };
	struct buf block = { 0 };
	struct error err;

	close(STDIN_FILENO);
	alarm(MAX_SECONDS);
	setrlimit(RLIMIT_CPU, &(struct rlimit){ MAX_CPU_SECONDS, MAX_CPU_SECONDS });
	if (sandbox__enter(NULL, &err) || unwind_table__make(fds[JOB_BINARY], -1, &block, &err)) {
		answer.error = err.code;
		memcpy(answer.cause, err.cause, strnlen(err.cause, sizeof(answer.cause)));
	} else {
		answer.size = block.size;
	}
	_exit(io__write(fds[JOB_ANSWER], &answer, sizeof(answer)) ||
	      io__write(fds[JOB_ANSWER], block.data, answer.size));
}

static void serve(void)
{
	sigset_t blocked;

	prctl(PR_SET_NAME, NAME);
	if (cap_set_proc(cap_init()))
		_exit(EXIT_FAILURE);
	/* It ends with its socket, so that the last samples before a Ctrl-C get their tables too.
	 */
	sigfillset(&blocked);
	sigdelset(&blocked, SIGALRM);
	sigprocmask(SIG_SETMASK, &blocked, NULL);
	signal(SIGALRM, SIG_DFL);
	signal(SIGCHLD, SIG_IGN);

	for (;;) {
		struct job_message message;
		struct cmsghdr *rights = job_message__init(&message);
		int fds[NR_JOB_FDS];

		if (recvmsg(STDIN_FILENO, &message.header, 0) <= 0 ||
		    rights->cmsg_len != CMSG_LEN(sizeof(fds)))
			_exit(EXIT_SUCCESS);
		memcpy(fds, CMSG_DATA(rights), sizeof(fds));
		if (!fork())
			do_job(fds);
		close(fds[JOB_BINARY]);
		close(fds[JOB_ANSWER]);
	}
}

DEFINE_HELPER(NAME, serve)

int table_process__start(struct table_process *process)
{
	*process = (struct table_process){ .socket = -1, .lock = PTHREAD_MUTEX_INITIALIZER };
	return sandbox__fork(serve, &process->pid, &process->socket);
}

void table_process__stop(struct table_process *process)
{
	if (!process->pid)
		return;
	close_fd(&process->socket);
	kill(process->pid, SIGKILL);
	waitpid(TAKE(process->pid, 0), NULL, 0);
}

/* Returns the descriptor from which to read the answer. */
static int submit(struct table_process *process, int binary)
{
	autoclose int from = -1, to = -1;
	struct job_message message;
	struct cmsghdr *rights = job_message__init(&message);
	int ends[2], ret = 0;

	if (pipe2(ends, O_CLOEXEC))
		return -errno;
	from = ends[0];
	to = ends[1];
	*rights = (struct cmsghdr){ .cmsg_len = CMSG_LEN(NR_JOB_FDS * sizeof(int)),
				    .cmsg_level = SOL_SOCKET,
				    .cmsg_type = SCM_RIGHTS };
	memcpy(CMSG_DATA(rights), (int[]){ binary, to }, NR_JOB_FDS * sizeof(int));

	pthread_mutex_lock(&process->lock);
	if (sendmsg(process->socket, &message.header, MSG_NOSIGNAL | MSG_DONTWAIT) < 0) {
		table_process__stop(process);
		ret = sandbox__exec(NAME, &process->pid, &process->socket);
		if (!ret && sendmsg(process->socket, &message.header, MSG_NOSIGNAL) < 0)
			ret = -errno;
	}
	pthread_mutex_unlock(&process->lock);
	return ret ?: TAKE_FD(from);
}

static bool read_by(int fd, void *data, size_t size, uint64_t deadline)
{
	for (size_t done = 0; done < size;) {
		uint64_t now = clock__now(CLOCK_MONOTONIC);
		ssize_t got;

		if (now >= deadline ||
		    TEMP_FAILURE_RETRY(poll(&(struct pollfd){ fd, POLLIN, 0 }, 1,
					    (deadline - now) / MSEC)) <= 0 ||
		    (got = read(fd, (char *)data + done, size - done)) <= 0)
			return false;
		done += got;
	}
	return true;
}

static int no_answer(struct error *err)
{
	return error__set(
		err, ECHILD,
		"perfrecd-unwind died over it, or took more than %d s of CPU or %d s in all",
		MAX_CPU_SECONDS, MAX_SECONDS);
}

int table_process__make(struct table_process *process, int binary, struct unwind_table **table,
			struct error *err)
{
	uint64_t deadline = clock__now(CLOCK_MONOTONIC) + MAX_SECONDS * SEC;
	autoclose int from = submit(process, binary);
	autofree void *block = NULL;
	struct job_answer answer;
	int ret;

	if (from < 0)
		return error__errno(err, -from, "cannot start perfrecd-unwind");
	if (!read_by(from, &answer, sizeof(answer), deadline) || answer.error < 0 ||
	    answer.size > UNWIND_TABLE_MAX_SIZE)
		return no_answer(err);
	if (answer.error)
		return error__set(err, answer.error, "%.*s", (int)sizeof(answer.cause),
				  answer.cause);
	block = malloc(answer.size + 1);
	if (!block)
		return error__oom(err);
	if (!read_by(from, block, answer.size, deadline))
		return no_answer(err);
	ret = unwind_table__adopt(TAKE_PTR(block), answer.size, table);
	return ret ? error__errno(err, -ret, "its table is unusable") : 0;
}
