// SPDX-License-Identifier: GPL-2.0-only
/* Makes, opens and locks the state directory. */
#include "supervisor/state_dir.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/io.h"
#include "code/binaries/layout.h"
#include "control/message.h"
#include "store/store.h"

#define LOCK_FILE SESSIONS_DIR "/.lock"

enum {
	LOCK_TRIES = 200,
	LOCK_PAUSE_US = 10000
};

static int explain(int code, const char *path, struct error *err)
{
	error__errno(err, code, "cannot use the state directory '%s'", path);
	return error__cure(err, "%s",
			   code == EROFS ? "Under systemd, make the directory and name it in "
					   "ReadWritePaths= with 'systemctl edit perfrecd'." :
					   "Run as root, or name another with --state-dir.");
}

/*
 * A record lock belongs to its process alone, whereas a flock() lives on in each child until that
 * gets a CPU and closes it.
 */
static int try_lock(int fd)
{
	if (!fcntl(fd, F_SETLK, &(struct flock){ .l_type = F_WRLCK }))
		return 0;
	return errno == EACCES ? -EAGAIN : -errno;
}

static int hold(struct supervisor *sup, int tries, struct error *err)
{
	autoclose int state = -1, sessions = -1, lock = -1;
	const char *path = sup->state_dir;
	int ret = io__make_directory(path);

	if (ret)
		return explain(-ret, path, err);
	if ((state = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 ||
	    (mkdirat(state, SESSIONS_DIR, 0750) && errno != EEXIST) ||
	    (sessions = openat(state, SESSIONS_DIR, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 ||
	    faccessat(sessions, ".", W_OK, AT_EACCESS) ||
	    (lock = openat(state, LOCK_FILE, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600)) <
		    0)
		return explain(errno, path, err);
	while ((ret = try_lock(lock)) == -EAGAIN && --tries)
		usleep(LOCK_PAUSE_US);
	if (ret == -EAGAIN) {
		error__set(err, EBUSY, "another perfrecd is already using '%s'", path);
		return error__cure(err, "Stop it, or name another with --state-dir.");
	}
	if (ret)
		return error__errno(err, -ret, "cannot lock '%s'", path);
	close_fd(&sup->state_fd);
	close_fd(&sup->sessions_fd);
	sup->state_fd = TAKE_FD(state);
	sup->sessions_fd = TAKE_FD(sessions);
	sup->lock_fd = TAKE_FD(lock);
	return 0;
}

int state_dir__open(struct supervisor *sup, const char *path, struct error *err)
{
	int ret = io__make_directory(path);

	sup->state_fd = sup->sessions_fd = sup->lock_fd = -1;
	if (ret)
		return explain(-ret, path, err);
	sup->state_dir = realpath(path, NULL);
	if (!sup->state_dir)
		return explain(errno, path, err);
	if (strlen(sup->state_dir) > PATH_MAX / 2)
		return explain(ENAMETOOLONG, path, err);
	if (asprintf(&sup->debug_dir, "%s/" DEBUG_DIR_NAME, sup->state_dir) < 0) {
		sup->debug_dir = NULL;
		return error__oom(err);
	}
	return hold(sup, LOCK_TRIES, err);
}

int state_dir__reopen(struct supervisor *sup, struct error *err)
{
	/* First, since closing any descriptor of a file gives up the record lock on it. */
	close_fd(&sup->lock_fd);
	return hold(sup, 1, err);
}

static bool leads_to(const struct supervisor *sup, const char *name, int fd)
{
	struct stat named, held;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", sup->state_dir, name);
	return fd >= 0 && !stat(path, &named) && !fstat(fd, &held) && named.st_dev == held.st_dev &&
	       named.st_ino == held.st_ino;
}

bool state_dir__is_in_place(const struct supervisor *sup)
{
	return leads_to(sup, ".", sup->state_fd) && leads_to(sup, SESSIONS_DIR, sup->sessions_fd);
}

bool state_dir__is_locked(const struct supervisor *sup)
{
	return leads_to(sup, LOCK_FILE, sup->lock_fd);
}
