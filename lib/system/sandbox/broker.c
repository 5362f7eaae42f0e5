// SPDX-License-Identifier: GPL-2.0-only
#include "system/sandbox/broker.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/cleanup.h"

/* In place of open()'s flags: the text is for the answer() hook. */
#define ASK (-1)

struct broker_request {
	int flags;
	char text[PATH_MAX];
};

union rights {
	struct cmsghdr header;
	char room[CMSG_SPACE(sizeof(int))];
};

static int channel = -1;
static pid_t broker_pid;
static pthread_mutex_t channel_lock = PTHREAD_MUTEX_INITIALIZER;

/* A descriptor goes along unless it is negative. */
static bool send_with_fd(int socket, void *data, size_t size, int fd)
{
	union rights rights = { .room = { 0 } };
	struct iovec part = { data, size };
	struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1 };

	if (fd >= 0) {
		rights.header.cmsg_len = CMSG_LEN(sizeof(fd));
		rights.header.cmsg_level = SOL_SOCKET;
		rights.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&rights.header), &fd, sizeof(fd));
		message.msg_control = &rights;
		message.msg_controllen = sizeof(rights);
	}
	return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) > 0;
}

/* Gives 0, -EPIPE once the other side is gone, or -EMFILE if a descriptor found no room. */
static int receive_with_fd(int socket, void *data, size_t size, int *fd)
{
	union rights rights = { .room = { 0 } };
	struct iovec part = { data, size };
	struct msghdr message = { .msg_iov = &part,
				  .msg_iovlen = 1,
				  .msg_control = &rights,
				  .msg_controllen = CMSG_LEN(sizeof(*fd)) };

	if (TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC)) <= 0)
		return -EPIPE;
	if (message.msg_controllen && rights.header.cmsg_type == SCM_RIGHTS)
		memcpy(fd, CMSG_DATA(&rights.header), sizeof(*fd));
	return message.msg_flags & MSG_CTRUNC ? -EMFILE : 0;
}

/* Not every file system has O_TMPFILE. The name is gone before the parser can write. */
static int open_nameless(const char *folder)
{
	const char *chosen = getenv("TMPDIR") ?: "/tmp";
	char path[PATH_MAX + sizeof("/perfrecd-XXXXXX")];
	autoclose int fd = -1;

	if (strcmp(folder, chosen) != 0 && strcmp(folder, "/tmp") != 0 &&
	    strcmp(folder, "/var/tmp") != 0)
		return -EROFS;
	snprintf(path, sizeof(path), "%s/perfrecd-XXXXXX", folder);
	fd = mkostemp(path, O_CLOEXEC);
	return fd < 0 || unlink(path) ? -errno : TAKE_FD(fd);
}

/* Even opening a device can act on it. A link is left for O_NOFOLLOW to refuse. */
static bool may_be_read(mode_t mode)
{
	return S_ISREG(mode) || S_ISDIR(mode) || S_ISFIFO(mode) || S_ISLNK(mode);
}

static int open_to_read(int dir, const char *path, int flags)
{
	autoclose int fd = -1;
	struct stat status;

	if (flags & (O_ACCMODE | O_CREAT | O_TRUNC))
		return -EROFS;
	flags &= O_PATH | O_DIRECTORY | O_NOFOLLOW;
	if (fstatat(dir, path, &status, flags & O_NOFOLLOW ? AT_SYMLINK_NOFOLLOW : 0))
		return -errno;
	if (!(flags & O_PATH) && !may_be_read(status.st_mode))
		return -ENODEV;
	fd = openat(dir, path, flags | O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (fd < 0 || fstat(fd, &status))
		return -errno;
	return flags & O_PATH || may_be_read(status.st_mode) ? TAKE_FD(fd) : -ENODEV;
}

static bool may_be_written(const struct broker *broker, const char *path)
{
	size_t length = broker->writable ? strlen(broker->writable) : 0;

	return length && !strncmp(path, broker->writable, length) && !strchr(path + length, '/');
}

static int open_to_write(const char *path, int flags)
{
	autoclose int fd = -1;
	struct stat status;

	if (!lstat(path, &status) && !S_ISREG(status.st_mode))
		return -EPERM;
	fd = open(path, (flags & (O_CREAT | O_EXCL)) | O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
		  0666);
	if (fd < 0 || fstat(fd, &status))
		return -errno;
	return S_ISREG(status.st_mode) ? TAKE_FD(fd) : -EPERM;
}

static bool serve_one(int socket, const struct broker *broker)
{
	struct broker_request request = { 0 };
	autoclose int dir = -1, fd = -1;
	int ret = receive_with_fd(socket, &request, sizeof(request) - 1, &dir);

	if (ret)
		return false;
	if (request.flags == ASK)
		ret = broker->answer ? broker->answer(broker->context, request.text, &fd) : -EINVAL;
	else if ((request.flags & O_TMPFILE) == O_TMPFILE)
		ret = fd = open_nameless(request.text);
	else if (request.flags & O_ACCMODE && may_be_written(broker, request.text))
		ret = fd = open_to_write(request.text, request.flags);
	else
		ret = fd = open_to_read(dir < 0 ? AT_FDCWD : dir, request.text, request.flags);
	ret = MIN(ret, 0);
	return send_with_fd(socket, &ret, sizeof(ret), fd);
}

static void serve(int socket, const struct broker *broker)
{
	sigset_t signals;

	/* A Ctrl-C reaches the whole group, and the parser may still have to clean up. */
	sigfillset(&signals);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	prctl(PR_SET_NAME, "perfrecd-broker");
	while (serve_one(socket, broker))
		;
	if (broker->finish)
		broker->finish(broker->context);
	_exit(EXIT_SUCCESS);
}

static void stop(void)
{
	close_fd(&channel);
	TEMP_FAILURE_RETRY(waitpid(broker_pid, NULL, 0));
}

int broker__start(const struct broker *broker)
{
	autoclose int ours = -1, theirs = -1;
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair))
		return -errno;
	ours = pair[0];
	theirs = pair[1];
	broker_pid = fork();
	if (broker_pid < 0)
		return -errno;
	if (!broker_pid) {
		close_fd(&ours);
		serve(theirs, broker);
	}
	channel = TAKE_FD(ours);
	return atexit(stop) ? -ENOMEM : 0;
}

static int exchange(int flags, const char *text, int dir, int *fd)
{
	struct broker_request request = { .flags = flags };
	size_t length = strlen(text);
	int ret = -EPIPE, result = 0;

	if (length >= sizeof(request.text))
		return -ENAMETOOLONG;
	memcpy(request.text, text, length + 1);
	pthread_mutex_lock(&channel_lock);
	if (send_with_fd(channel, &request, offsetof(struct broker_request, text) + length, dir))
		ret = receive_with_fd(channel, &result, sizeof(result), fd);
	pthread_mutex_unlock(&channel_lock);
	return ret ?: result;
}

int broker__open(int dir, const char *path, int flags)
{
	int fd = -1;

	return exchange(flags & INT_MAX, path, dir, &fd) ?: fd;
}

int broker__ask(const char *request, int *fd)
{
	autoclose int unwanted = -1;

	return exchange(ASK, request, -1, fd ?: &unwanted);
}
