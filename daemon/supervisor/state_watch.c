// SPDX-License-Identifier: GPL-2.0-only
/* Makes the state directory anew when it has been deleted or moved. */
#include "supervisor/state_watch.h"

#include <libgen.h>
#include <string.h>
#include <sys/inotify.h>
#include <utlist.h>

#include "base/clock.h"
#include "common/log.h"
#include "supervisor/companions.h"
#include "supervisor/housekeeping.h"
#include "supervisor/lifecycle.h"
#include "supervisor/state_dir.h"
#include "supervisor/state_file.h"
#include "supervisor/upload_status.h"

/* Lets `rm -r` finish, or a script put another directory there. */
#define SETTLING (500 * MSEC)
#define RETRY_DELAY (2 * SEC)

static struct {
	sd_event_source *events; /* NULL if inotify is not to be had */
	struct timer timer;
	state_watch_checked *checked;
} watch;

static void check_now(void *context)
{
	struct error logged;

	state_watch__check(context, &logged);
}

static int on_events(sd_event_source *source, int fd, uint32_t mask, void *context)
{
	char events[4096];

	(void)source, (void)mask;
	while (read(fd, events, sizeof(events)) > 0)
		;
	timer__set(&watch.timer, SETTLING, check_now, context);
	return 0;
}

/* A directory that is held open reports no deletion of itself, but its entries go first. */
static void set_watches(struct supervisor *sup)
{
	autoclose int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	char path[PATH_MAX], *above = path;

	watch.events = sd_event_source_disable_unref(watch.events);
	snprintf(path, sizeof(path), "%s/" SESSIONS_DIR, sup->state_dir);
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
	bool in_place = state_dir__is_in_place(sup);

	if (in_place && state_dir__is_locked(sup)) {
		state_file__save_all(sup, true);
		return 0;
	}
	if (state_dir__reopen(sup, err))
		return error__prefix(err, "sessions cannot be saved");
	set_watches(sup);
	state_file__save_all(sup, false);
	if (!in_place)
		move_in(sup);
	return 0;
}

int state_watch__check(struct supervisor *sup, struct error *err)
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

void state_watch__start(struct supervisor *sup, state_watch_checked *checked)
{
	watch.checked = checked;
	set_watches(sup);
	if (!watch.events)
		timer__set(&watch.timer, RETRY_DELAY, check_now, sup);
}
