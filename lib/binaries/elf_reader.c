// SPDX-License-Identifier: GPL-2.0-only
#include "binaries/elf_reader.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "host/notes.h"
#include "sandbox/sandbox.h"

/* An answer takes microseconds. The second wait is longer, in case it is the disk that is slow. */
enum {
	FIRST_PATIENCE_MS = 1000,
	SECOND_PATIENCE_MS = 10000,
	DEATH_PATIENCE_MS = 1000
};

/* One byte, with a descriptor beside it. */
struct fd_message {
	struct msghdr message;
	struct iovec data;
	char byte;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static struct cmsghdr *fd_message__init(struct fd_message *envelope)
{
	*envelope =
		(struct fd_message){ .data = { &envelope->byte, 1 },
				     .message = { .msg_iov = &envelope->data,
						  .msg_iovlen = 1,
						  .msg_control = envelope->control,
						  .msg_controllen = sizeof(envelope->control) } };
	return (struct cmsghdr *)envelope->control;
}

static bool answer_one(int socket)
{
	struct build_id id = { 0 };
	struct fd_message envelope;
	struct cmsghdr *rights = fd_message__init(&envelope);
	autoclose int fd = -1;

	if (TEMP_FAILURE_RETRY(recvmsg(socket, &envelope.message, 0)) <= 0 ||
	    rights->cmsg_type != SCM_RIGHTS)
		return false;
	memcpy(&fd, CMSG_DATA(rights), sizeof(fd));
	notes__elf_build_id(fd, &id);
	return send(socket, &id, sizeof(id), MSG_NOSIGNAL) > 0;
}

static void serve(int socket)
{
	struct error err;

	if (dup2(socket, STDIN_FILENO) < 0)
		_exit(EXIT_FAILURE);
	closefrom(STDIN_FILENO + 1);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_NAME, "perfrecd-elf");
	if (sandbox__enter(NULL, &err))
		_exit(EXIT_FAILURE);
	while (answer_one(STDIN_FILENO))
		;
	_exit(EXIT_SUCCESS);
}

static int spawn(struct elf_reader *reader)
{
	autoclose int ours = -1, theirs = -1;
	int pair[2];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair))
		return -errno;
	ours = pair[0];
	theirs = pair[1];
	pid = fork();
	if (pid < 0)
		return -errno;
	if (!pid)
		serve(theirs);
	reader->pid = pid;
	reader->socket = TAKE_FD(ours);
	return 0;
}

int elf_reader__start(struct elf_reader *reader)
{
	*reader = (struct elf_reader){ 0, -1, PTHREAD_MUTEX_INITIALIZER };
	return spawn(reader);
}

static bool is_readable(int fd, int patience_ms)
{
	return TEMP_FAILURE_RETRY(poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, patience_ms)) > 0;
}

void elf_reader__stop(struct elf_reader *reader)
{
	autoclose int death = -1;

	if (!reader->pid)
		return;
	close_fd(&reader->socket);
	death = pidfd_open(reader->pid, 0);
	kill(reader->pid, SIGKILL);
	/* One that is stuck in a file system dies only when that lets go. */
	is_readable(death, DEATH_PATIENCE_MS);
	waitpid(TAKE(reader->pid, 0), NULL, WNOHANG);
}

static bool ask(struct elf_reader *reader, int fd, struct build_id *id, int patience_ms)
{
	struct fd_message envelope;
	struct cmsghdr *rights = fd_message__init(&envelope);

	*rights = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof(fd)),
				    .cmsg_level = SOL_SOCKET,
				    .cmsg_type = SCM_RIGHTS };
	memcpy(CMSG_DATA(rights), &fd, sizeof(fd));

	if (!reader->pid && spawn(reader))
		return false;
	if (sendmsg(reader->socket, &envelope.message, MSG_NOSIGNAL | MSG_DONTWAIT) > 0 &&
	    is_readable(reader->socket, patience_ms) &&
	    recv(reader->socket, id, sizeof(*id), MSG_DONTWAIT) == sizeof(*id) &&
	    id->size <= BUILD_ID_MAX)
		return true;
	elf_reader__stop(reader);
	return false;
}

int elf_reader__build_id(struct elf_reader *reader, int fd, struct build_id *id)
{
	bool answered;

	pthread_mutex_lock(&reader->lock);
	answered =
		ask(reader, fd, id, FIRST_PATIENCE_MS) || ask(reader, fd, id, SECOND_PATIENCE_MS);
	pthread_mutex_unlock(&reader->lock);
	if (answered)
		return 0;
	*id = (struct build_id){ 0 };
	return -ECHILD;
}
