// SPDX-License-Identifier: GPL-2.0-only
#include "system/sandbox/broker.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "system/sandbox/packet.h"

/* In place of open()'s flags: the text is for the answer() hook. */
#define ASK (-1)

struct broker_request {
	int flags;
	char text[PATH_MAX];
};

static int channel = -1;
static pid_t broker_pid;
static pthread_mutex_t channel_lock = PTHREAD_MUTEX_INITIALIZER;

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

static bool serve_one(const struct broker *broker)
{
	struct broker_request request = { 0 };
	struct packet packet = { { { &request, sizeof(request) - 1 } }, .nr_fds = 1 };
	int ret = (int)packet__receive(channel, &packet);
	autoclose int dir = packet.fds[0], fd = -1;

	if (ret < 0)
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
	return !packet__send(channel,
			     &(struct packet){ { { &ret, sizeof(ret) } }, fd >= 0, { fd } });
}

static void serve(const struct broker *broker)
{
	sigset_t signals;

	/* A Ctrl-C reaches the whole group, and the parser may still have to clean up. */
	sigfillset(&signals);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	prctl(PR_SET_NAME, "perfrecd-broker");
	while (serve_one(broker))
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
	broker_pid = packet__fork(&channel);
	if (broker_pid < 0)
		return broker_pid;
	if (!broker_pid)
		serve(broker);
	return atexit(stop) ? -ENOMEM : 0;
}

static int exchange(int flags, const char *text, int dir, int *fd)
{
	size_t length = strlen(text);
	int ret = -EPIPE, result = 0;
	struct packet request = { { { &flags, sizeof(flags) }, { (void *)text, length } },
				  dir >= 0,
				  { dir } };
	struct packet answer = { { { &result, sizeof(result) } }, 1, { -1 } };

	if (length >= PATH_MAX)
		return -ENAMETOOLONG;
	pthread_mutex_lock(&channel_lock);
	if (!packet__send(channel, &request))
		ret = (int)packet__receive(channel, &answer);
	pthread_mutex_unlock(&channel_lock);
	*fd = answer.fds[0];
	return ret < 0 ? ret : result;
}

int broker__open(int dir, const char *path, int flags)
{
	int fd = -1;

	return exchange(flags & INT_MAX, path, dir, &fd) ?: fd;
}

int sandbox__ask(const char *request, int *fd)
{
	autoclose int unwanted = -1;

	return exchange(ASK, request, -1, fd ?: &unwanted);
}
