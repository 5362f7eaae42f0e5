// SPDX-License-Identifier: GPL-2.0-only
#include "code/binaries/elf_reader.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "system/sandbox/fork.h"
#include "system/sandbox/sandbox.h"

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
	enum {
		ASK_ID,
		ASK_SHAPE,
		ASK_DEBUG,
		ASK_STAMP,
		ASK_SYMBOLS
	} kind;
	int fds[2]; /* the file, and for ASK_SYMBOLS where they go */
	struct build_id stamp;
	uint64_t limit;
};

struct elf_reply {
	struct elf_answer answer;
	struct elf_debug debug;
};

/* A question, with its descriptors beside it. */
struct fd_message {
	struct msghdr message;
	struct iovec data;
	struct elf_question question;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int[2]))];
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
	struct fd_message envelope;
	struct cmsghdr *rights = fd_message__init(&envelope);
	const struct elf_question *question = &envelope.question;
	autoclose int fd = -1, to = -1;
	struct elf_reply reply = { 0 };

	if (TEMP_FAILURE_RETRY(recvmsg(socket, &envelope.message, 0)) <= 0 ||
	    rights->cmsg_type != SCM_RIGHTS)
		return false;
	memcpy(&fd, CMSG_DATA(rights), sizeof(fd));
	if (question->kind == ASK_SYMBOLS) {
		memcpy(&to, CMSG_DATA(rights) + sizeof(fd), sizeof(to));
		reply.answer.result = elf_identity__write_symbols(fd, to, question->limit);
	} else if (question->kind == ASK_STAMP) {
		reply.answer.result = elf_identity__stamp(fd, &question->stamp);
	} else if (!elf_identity__build_id(fd, &reply.answer.id)) {
		reply.answer.result = -ENOEXEC;
	} else if (question->kind == ASK_SHAPE) {
		reply.answer.shape = elf_identity__shape(fd);
	} else if (question->kind == ASK_DEBUG) {
		reply.debug = elf_identity__debug(fd);
	}
	return send(socket, &reply, sizeof(reply), MSG_NOSIGNAL) > 0;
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
	*reader = (struct elf_reader){ .socket = -1,
				       .lock = PTHREAD_MUTEX_INITIALIZER,
				       .free = PTHREAD_COND_INITIALIZER };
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

static bool ask_once(struct elf_reader *reader, struct elf_question question,
		     struct elf_reply *reply, int patience_ms)
{
	size_t size = sizeof(int) * (question.kind == ASK_SYMBOLS ? 2 : 1);
	const struct elf_answer *answer = &reply->answer;
	struct fd_message envelope;
	struct cmsghdr *rights = fd_message__init(&envelope);

	*rights = (struct cmsghdr){ .cmsg_len = CMSG_LEN(size),
				    .cmsg_level = SOL_SOCKET,
				    .cmsg_type = SCM_RIGHTS };
	memcpy(CMSG_DATA(rights), question.fds, size);
	envelope.question = question;

	if (!reader->pid && sandbox__exec(NAME, &reader->pid, &reader->socket))
		return false;
	if (sendmsg(reader->socket, &envelope.message, MSG_NOSIGNAL | MSG_DONTWAIT) > 0 &&
	    is_readable(reader->socket, patience_ms) &&
	    recv(reader->socket, reply, sizeof(*reply), MSG_DONTWAIT) == sizeof(*reply) &&
	    answer->id.size <= BUILD_ID_MAX && answer->result <= 0 && answer->result >= -EHWPOISON)
		return true;
	elf_reader__stop(reader);
	return false;
}

static bool take_turn(struct elf_reader *reader)
{
	bool taken;

	pthread_mutex_lock(&reader->lock);
	while (reader->asked_at && clock__now(CLOCK_MONOTONIC) < reader->asked_at + TURN_PATIENCE) {
		struct timespec deadline = clock__timespec(reader->asked_at + TURN_PATIENCE);

		pthread_cond_clockwait(&reader->free, &reader->lock, CLOCK_MONOTONIC, &deadline);
	}
	taken = !reader->asked_at;
	if (taken)
		reader->asked_at = clock__now(CLOCK_MONOTONIC);
	pthread_mutex_unlock(&reader->lock);
	return taken;
}

static struct elf_reply ask(struct elf_reader *shared, struct elf_question question)
{
	struct elf_reader spare = { .socket = -1 }, *reader = take_turn(shared) ? shared : &spare;
	struct elf_reply reply;

	if (!ask_once(reader, question, &reply, FIRST_PATIENCE_MS) &&
	    !ask_once(reader, question, &reply, SECOND_PATIENCE_MS))
		reply = (struct elf_reply){ .answer.result = -ECHILD };
	elf_reader__stop(&spare);
	if (reader == shared) {
		pthread_mutex_lock(&shared->lock);
		shared->asked_at = 0;
		pthread_cond_broadcast(&shared->free);
		pthread_mutex_unlock(&shared->lock);
	}
	return reply;
}

int elf_reader__build_id(struct elf_reader *reader, int fd, struct build_id *id)
{
	struct elf_answer answer =
		ask(reader, (struct elf_question){ ASK_ID, .fds = { fd } }).answer;

	*id = answer.id;
	return answer.result;
}

int elf_reader__describe(struct elf_reader *reader, int fd, struct elf_answer *answer)
{
	*answer = ask(reader, (struct elf_question){ ASK_SHAPE, .fds = { fd } }).answer;
	return answer->result;
}

int elf_reader__debug(struct elf_reader *reader, int fd, struct build_id *id,
		      struct elf_debug *debug)
{
	struct elf_reply reply = ask(reader, (struct elf_question){ ASK_DEBUG, .fds = { fd } });

	*id = reply.answer.id;
	*debug = reply.debug;
	debug->link[NAME_MAX] = '\0';
	return reply.answer.result;
}

int elf_reader__stamp(struct elf_reader *reader, int fd, const struct build_id *id)
{
	return ask(reader, (struct elf_question){ ASK_STAMP, { fd }, .stamp = *id }).answer.result;
}

int elf_reader__write_symbols(struct elf_reader *reader, int fd, int to, uint64_t limit)
{
	return ask(reader, (struct elf_question){ ASK_SYMBOLS, { fd, to }, .limit = limit })
		.answer.result;
}
