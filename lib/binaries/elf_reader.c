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
#include "base/clock.h"
#include "sandbox/fork.h"
#include "sandbox/sandbox.h"

#define NAME "perfrecd-elf"

/* A child that has taken this long may hang in a file system, and is not waited for. */
#define TURN_PATIENCE (100 * MSEC)

/* An answer takes microseconds. The second wait is longer, in case it is the disk that is slow. */
enum {
	FIRST_PATIENCE_MS = 1000,
	SECOND_PATIENCE_MS = 10000,
	DEATH_PATIENCE_MS = 1000
};

struct elf_question {
	uint8_t wants_shape;
	struct build_id stamp; /* to give to the file, unless its size is 0 */
};

/* A question, with a descriptor beside it. */
struct fd_message {
	struct msghdr message;
	struct iovec data;
	struct elf_question question;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static struct cmsghdr *fd_message__init(struct fd_message *envelope)
{
	*envelope =
		(struct fd_message){ .data = { &envelope->question, sizeof(envelope->question) },
				     .message = { .msg_iov = &envelope->data,
						  .msg_iovlen = 1,
						  .msg_control = envelope->control,
						  .msg_controllen = sizeof(envelope->control) } };
	return (struct cmsghdr *)envelope->control;
}

static bool answer_one(int socket)
{
	struct elf_answer answer = { 0 };
	struct fd_message envelope;
	struct cmsghdr *rights = fd_message__init(&envelope);
	autoclose int fd = -1;

	if (TEMP_FAILURE_RETRY(recvmsg(socket, &envelope.message, 0)) <= 0 ||
	    rights->cmsg_type != SCM_RIGHTS)
		return false;
	memcpy(&fd, CMSG_DATA(rights), sizeof(fd));
	if (envelope.question.stamp.size)
		answer.result = elf_identity__stamp(fd, &envelope.question.stamp);
	else if (!elf_identity__build_id(fd, &answer.id))
		answer.result = -ENOEXEC;
	else if (envelope.question.wants_shape)
		answer.shape = elf_identity__shape(fd);
	return send(socket, &answer, sizeof(answer), MSG_NOSIGNAL) > 0;
}

static void serve(void)
{
	struct error err;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_NAME, NAME);
	if (sandbox__enter(NULL, &err))
		_exit(EXIT_FAILURE);
	while (answer_one(STDIN_FILENO))
		;
	_exit(EXIT_SUCCESS);
}

DEFINE_HELPER(NAME, serve)

int elf_reader__start(struct elf_reader *reader)
{
	*reader = (struct elf_reader){ .socket = -1, .lock = PTHREAD_MUTEX_INITIALIZER };
	return sandbox__fork(serve, &reader->pid, &reader->socket);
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

static bool ask_once(struct elf_reader *reader, int fd, struct elf_question question,
		     struct elf_answer *answer, int patience_ms)
{
	struct fd_message envelope;
	struct cmsghdr *rights = fd_message__init(&envelope);

	*rights = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof(fd)),
				    .cmsg_level = SOL_SOCKET,
				    .cmsg_type = SCM_RIGHTS };
	memcpy(CMSG_DATA(rights), &fd, sizeof(fd));
	envelope.question = question;

	if (!reader->pid && sandbox__exec(NAME, &reader->pid, &reader->socket))
		return false;
	if (sendmsg(reader->socket, &envelope.message, MSG_NOSIGNAL | MSG_DONTWAIT) > 0 &&
	    is_readable(reader->socket, patience_ms) &&
	    recv(reader->socket, answer, sizeof(*answer), MSG_DONTWAIT) == sizeof(*answer) &&
	    answer->id.size <= BUILD_ID_MAX && answer->result <= 0 && answer->result >= -EHWPOISON)
		return true;
	elf_reader__stop(reader);
	return false;
}

static int ask(struct elf_reader *reader, int fd, struct elf_question question,
	       struct elf_answer *answer)
{
	struct timespec deadline =
		clock__timespec((reader->asked_at ?: clock__now(CLOCK_MONOTONIC)) + TURN_PATIENCE);
	struct elf_reader spare = { .socket = -1 };

	if (pthread_mutex_clocklock(&reader->lock, CLOCK_MONOTONIC, &deadline))
		reader = &spare;
	reader->asked_at = clock__now(CLOCK_MONOTONIC);
	if (!ask_once(reader, fd, question, answer, FIRST_PATIENCE_MS) &&
	    !ask_once(reader, fd, question, answer, SECOND_PATIENCE_MS))
		*answer = (struct elf_answer){ .result = -ECHILD };
	reader->asked_at = 0;
	if (reader == &spare)
		elf_reader__stop(&spare);
	else
		pthread_mutex_unlock(&reader->lock);
	return answer->result;
}

int elf_reader__build_id(struct elf_reader *reader, int fd, struct build_id *id)
{
	struct elf_answer answer;

	ask(reader, fd, (struct elf_question){ 0 }, &answer);
	*id = answer.id;
	return answer.result;
}

int elf_reader__describe(struct elf_reader *reader, int fd, struct elf_answer *answer)
{
	return ask(reader, fd, (struct elf_question){ .wants_shape = true }, answer);
}

int elf_reader__stamp(struct elf_reader *reader, int fd, const struct build_id *id)
{
	return ask(reader, fd, (struct elf_question){ .stamp = *id }, &(struct elf_answer){ 0 });
}
