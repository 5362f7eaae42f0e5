// SPDX-License-Identifier: GPL-2.0-only
#include "supervisor/socket/listener.h"

#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/io.h"
#include "control/message.h"

#define ANSWER_PATIENCE (250 * MSEC)

static int adopt(struct listener *listener, int fd, const char *name, struct error *err)
{
	int *slot = strcmp(name, "status") ? &listener->fd : &listener->status_fd;

	if (!strcmp(name, HANDOVER_FD_NAME)) {
		listener->handover_fd = fd;
		return 0;
	}
	if (*slot >= 0 || sd_is_socket_unix(fd, SOCK_STREAM, 1, NULL, 0) <= 0 ||
	    fcntl(fd, F_SETFL, O_NONBLOCK))
		return error__set(
			err, EINVAL,
			"systemd must pass one listening Unix stream socket, and may pass "
			"another with the name 'status'");
	*slot = fd;
	return 0;
}

static int adopt_all(struct listener *listener, struct error *err)
{
	autofree char **names = NULL;
	int count = sd_listen_fds_with_names(true, &names), ret = 0;

	for (int i = 0; i < count; i++) {
		if (!ret)
			ret = adopt(listener, SD_LISTEN_FDS_START + i, names[i], err);
		free(names[i]);
	}
	return ret;
}

static bool has_ended(pid_t pid)
{
	autoclose int fd = pidfd_open(pid, 0);

	return fd < 0 ? errno == ESRCH : io__is_readable(fd, 0);
}

/*
 * A dead daemon's socket still takes connections while a child that it had just forked holds it.
 * Unlike a server that has gone into the background, that child never accepts one.
 */
static bool is_served(int probe)
{
	struct ucred maker;
	char byte;

	if (getsockopt(probe, SOL_SOCKET, SO_PEERCRED, &maker, &(socklen_t){ sizeof(maker) }) ||
	    !has_ended(maker.pid))
		return true;
	shutdown(probe, SHUT_WR);
	io__is_readable(probe, ANSWER_PATIENCE);
	return recv(probe, &byte, 1, 0) >= 0;
}

/* Removes the socket of a daemon that has died, and nothing else. */
static int clear_the_way(const struct sockaddr_un *address, struct error *err)
{
	autoclose int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	const char *path = address->sun_path;
	struct stat st;
	int code;

	if (lstat(path, &st))
		return 0;
	code = connect(probe, (const struct sockaddr *)address, sizeof(*address)) ? errno : 0;
	if (!S_ISSOCK(st.st_mode))
		error__set(err, EEXIST, "'%s' exists and is not a socket", path);
	else if (code == EAGAIN || (!code && is_served(probe)))
		error__set(err, EADDRINUSE, "another daemon is already listening at '%s'", path);
	else if ((code && code != ECONNREFUSED) || unlink(path))
		error__errno(err, errno, "cannot replace '%s'", path);
	else
		return 0;
	return error__cure(err, "Name another path with --socket.");
}

/* Returns the socket, or a negative errno. */
static int listen_at(const struct sockaddr_un *address)
{
	autoclose int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct sockaddr_un copy = *address;
	int ret = fd < 0 ? -errno : io__make_directory(dirname(copy.sun_path));
	mode_t mask = umask(0117);

	if (!ret &&
	    (bind(fd, (const struct sockaddr *)address, sizeof(*address)) || listen(fd, SOMAXCONN)))
		ret = -errno;
	umask(mask);
	return ret ? ret : TAKE_FD(fd);
}

int listener__open(struct listener *listener, const char *path, struct error *err)
{
	struct sockaddr_un address;
	int fd;

	*listener = (struct listener){ .fd = -1, .status_fd = -1, .handover_fd = -1 };
	if (adopt_all(listener, err))
		return -err->code;
	if (listener->fd >= 0)
		return 0;
	if (!path)
		path = CONTROL_DEFAULT_SOCKET;
	if (control__address(path, &address, err) || clear_the_way(&address, err))
		return -err->code;
	fd = listen_at(&address);
	if (fd < 0) {
		error__errno(err, -fd, "cannot listen at '%s'", path);
		return error__cure(err, "Run as root, or name another path with --socket.");
	}
	listener->fd = fd;
	listener->own_path = path;
	return 0;
}

int listener__bind_anew(const struct listener *listener)
{
	struct sockaddr_un address;
	struct error already_checked;

	if (!listener->own_path || !access(listener->own_path, F_OK) ||
	    control__address(listener->own_path, &address, &already_checked))
		return -1;
	return listen_at(&address);
}
