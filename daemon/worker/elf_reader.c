// SPDX-License-Identifier: GPL-2.0-only
#include "worker/elf_reader.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "host/notes.h"
#include "sandbox/sandbox.h"

/* One byte, with a descriptor beside it. */
struct parcel {
	struct msghdr message;
	struct iovec data;
	char byte;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static struct cmsghdr *parcel__init(struct parcel *parcel)
{
	*parcel = (struct parcel){ .data = { &parcel->byte, 1 },
				   .message = { .msg_iov = &parcel->data,
						.msg_iovlen = 1,
						.msg_control = parcel->control,
						.msg_controllen = sizeof(parcel->control) } };
	return (struct cmsghdr *)parcel->control;
}

static bool answer_one(int socket)
{
	struct build_id id = { 0 };
	struct parcel parcel;
	struct cmsghdr *rights = parcel__init(&parcel);
	autoclose int fd = -1;

	if (TEMP_FAILURE_RETRY(recvmsg(socket, &parcel.message, 0)) <= 0 ||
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

int elf_reader__start(struct elf_reader *reader)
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
	*reader = (struct elf_reader){ pid, TAKE_FD(ours), PTHREAD_MUTEX_INITIALIZER };
	return 0;
}

void elf_reader__stop(struct elf_reader *reader)
{
	if (!reader->pid)
		return;
	close_fd(&reader->socket);
	waitpid(TAKE(reader->pid, 0), NULL, 0);
}

int elf_reader__build_id(struct elf_reader *reader, int fd, struct build_id *id)
{
	struct parcel parcel;
	struct cmsghdr *rights = parcel__init(&parcel);
	bool answered;

	*rights = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof(fd)),
				    .cmsg_level = SOL_SOCKET,
				    .cmsg_type = SCM_RIGHTS };
	memcpy(CMSG_DATA(rights), &fd, sizeof(fd));

	pthread_mutex_lock(&reader->lock);
	answered = sendmsg(reader->socket, &parcel.message, MSG_NOSIGNAL) > 0 &&
		   TEMP_FAILURE_RETRY(recv(reader->socket, id, sizeof(*id), 0)) == sizeof(*id);
	pthread_mutex_unlock(&reader->lock);
	if (answered && id->size <= BUILD_ID_MAX)
		return 0;
	*id = (struct build_id){ 0 };
	return -ECHILD;
}
