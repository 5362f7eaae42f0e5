// SPDX-License-Identifier: GPL-2.0-only
#include "supervisor/state_dir.h"

#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <utlist.h>

#include "base/clock.h"
#include "code/binaries/layout.h"
#include "common/log.h"
#include "supervisor/companions.h"
#include "supervisor/housekeeping.h"
#include "supervisor/lifecycle.h"
#include "supervisor/state_file.h"
#include "supervisor/upload_status.h"

#define LOCK_FILE SESSIONS_DIR "/.lock"
/* Lets `rm -r` finish, or a script put another directory there. */
#define QUIET_TIME (500 * MSEC)
#define RETRY_DELAY (2 * SEC)

enum {
	LOCK_TRIES = 200,
	LOCK_PAUSE_US = 10000
};

static struct {
	sd_event_source *events; /* NULL if inotify is not to be had */
	struct timer timer;
	state_dir_checked *checked;
} watch;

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
	io__join(sup->debug_dir, sup->state_dir, DEBUG_DIR_NAME);
	return hold(sup, LOCK_TRIES, err);
}

static bool leads_to(const struct supervisor *sup, const char *name, int fd)
{
	struct stat named, held;
	const char *path = PATH_IN(sup->state_dir, name);

	return fd >= 0 && !stat(path, &named) && !fstat(fd, &held) && named.st_dev == held.st_dev &&
	       named.st_ino == held.st_ino;
}

static void check_now(void *context)
{
	struct error logged;

	state_dir__check(context, &logged);
}

static int on_events(sd_event_source *source, int fd, uint32_t mask, void *context)
{
	char events[4096];

	(void)source, (void)mask;
	while (read(fd, events, sizeof(events)) > 0)
		;
	timer__set(&watch.timer, QUIET_TIME, check_now, context);
	return 0;
}

/* A directory that is held open reports no deletion of itself, but its entries go first. */
static void set_watches(struct supervisor *sup)
{
	autoclose int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	char *path = PATH_IN(sup->state_dir, SESSIONS_DIR), *above = path;

	watch.events = sd_event_source_disable_unref(watch.events);
	if (fd < 0 || inotify_add_watch(fd, path, IN_DELETE | IN_MOVE_SELF) < 0 ||
	    sd_event_add_io(timer__loop(), &watch.events, fd, EPOLLIN, on_events, sup) < 0)
		return;
	while (strcmp(above = dirname(above), "/") != 0)
		inotify_add_watch(fd, above, IN_MOVE_SELF);
	sd_event_source_set_io_fd_own(watch.events, true);
	fd = -1;
}

/* A worker holds the old directory open. A flight recorder's would lose its memory, so it stays. */
static void move_in(struct supervisor *sup)
{
	struct session *session;

	log__print(LOG_WARNING, NULL,
		   "the state directory '%s' was deleted or moved, and has been made anew",
		   sup->state_dir);
	upload_status__configure(sup);
	DL_FOREACH(sup->sessions, session)
		if (session->worker && !session->provisional && !session->options->overwrite)
			session__recycle(session);
	companions__restart(COMPANION_UPLOAD);
	housekeeping__request(sup);
}

static int renew(struct supervisor *sup, struct error *err)
{
	bool in_place =
		leads_to(sup, ".", sup->state_fd) && leads_to(sup, SESSIONS_DIR, sup->sessions_fd);

	if (in_place && leads_to(sup, LOCK_FILE, sup->lock_fd)) {
		state_file__save_all(sup, true);
		return 0;
	}
	/* First, since closing any descriptor of a file gives up the record lock on it. */
	close_fd(&sup->lock_fd);
	if (hold(sup, 1, err))
		return error__prefix(err, "sessions cannot be saved");
	set_watches(sup);
	state_file__save_all(sup, false);
	if (!in_place)
		move_in(sup);
	return 0;
}

int state_dir__check(struct supervisor *sup, struct error *err)
{
	int ret = renew(sup, err);

	if (ret && ret != -sup->state_error.code)
		log__error(NULL, err);
	sup->state_error = ret ? *err : (struct error){ 0 };
	if (ret || !watch.events)
		timer__set(&watch.timer, RETRY_DELAY, check_now, sup);
	watch.checked(sup);
	return ret;
}

void state_dir__watch(struct supervisor *sup, state_dir_checked *checked)
{
	watch.checked = checked;
	set_watches(sup);
	if (!watch.events)
		timer__set(&watch.timer, RETRY_DELAY, check_now, sup);
}
