// SPDX-License-Identifier: GPL-2.0-only
/* Runs the programs that have a network, each while the config has its section. */
#include "supervisor/companions.h"

#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "base/channel.h"
#include "base/clock.h"
#include "common/log.h"
#include "control/message.h"
#include "store/sent.h"
#include "supervisor/process/child.h"
#include "supervisor/process/programs.h"
#include "supervisor/socket/server.h"
#include "system/sandbox/sandbox.h"

#define STOP_PATIENCE (5 * SEC)

static struct companion {
	struct supervisor *sup;
	struct child_ops ops;
	struct child *child;
	struct timer timer;
	uint64_t launched_at;
	bool stopping;
	unsigned int failures, restarts;
	struct error error; /* of the last run */
} companions[NR_COMPANIONS];

static bool is_wanted(const struct companion *companion)
{
	return !companion->sup->exiting &&
	       companion_config__wants(&companion->sup->config->companions, companion - companions);
}

/* The metrics program confines itself, once it has its port. */
static int confine_uploader(const struct supervisor *sup, struct error *err)
{
	char own[PATH_MAX];

	snprintf(own, sizeof(own), "%s/" UPLOAD_DIR, sup->state_dir);
	mkdir(own, 0750);
	if (sandbox__keep_writes_to(own, err)) {
		error__prefix(err, "perfrecd-upload can change all that its user owns");
		log__print(LOG_NOTICE, NULL, "%s", err->cause);
	}
	return sandbox__keep_to_network(err);
}

static void become(const struct companion *companion, struct error *err)
{
	const struct supervisor *sup = companion->sup;
	const char *socket = sup->socket_path ? sup->socket_path : CONTROL_DEFAULT_SOCKET;
	const char *config = sup->config_path ? sup->config_path : CONF_DEFAULT_PATH;
	char path[PATH_MAX], fd[16];
	sigset_t none;

	/* A service manager is to hear from the supervisor alone. */
	unsetenv("NOTIFY_SOCKET");
	signal(SIGUSR2, SIG_IGN);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	snprintf(fd, sizeof(fd), "%d", CHILD_EXTRA_FD);
	if (companion == &companions[COMPANION_METRICS])
		setenv(CONTROL_STATUS_FD_VARIABLE, fd, true);
	else if (confine_uploader(sup, err))
		return;
	if (!program__find(companion->ops.title, path))
		execl(path, companion->ops.title, "--config", config, "--socket", socket,
		      "--state-dir", sup->state_dir, (char *)NULL);
	error__errno(err, errno, "cannot run '%s'", path);
	error__cure(err, "Install it with the daemon, or take its section out of the config.");
}

static int execute(void *context, int channel)
{
	autojson json_t *failure = NULL;
	struct error err;

	become(context, &err);
	failure = json__from_error(&err);
	channel__send(channel, failure);
	return -err.code;
}

static void note_failure(void *context, json_t *message)
{
	struct companion *companion = context;

	json__to_error(message, &companion->error);
}

static void launch(void *context);

static void ended(void *context, const struct error *why)
{
	struct companion *companion = context;

	companion->child = NULL;
	timer__cancel(&companion->timer);
	if (companion->stopping) {
		companion->stopping = false;
		launch(companion);
		return;
	}
	if (!companion->error.code && why)
		companion->error = *why;
	else if (!companion->error.code)
		error__set(&companion->error, ECHILD, "%s has exited", companion->ops.title);
	log__error(NULL, &companion->error);
	companion->restarts++;
	timer__set(&companion->timer, timer__back_off(companion->launched_at, &companion->failures),
		   launch, companion);
}

static int spawn(struct companion *companion, struct error *err)
{
	autoclose int status = -1;

	if (companion == &companions[COMPANION_METRICS]) {
		int ret = server__connect(companion->sup->status_server);

		if (ret < 0)
			return error__errno(err, -ret, "cannot start %s", companion->ops.title);
		status = ret;
	}
	return child__spawn_with(&companion->child, &companion->ops, ROLE_COMPANION, status,
				 companion, err);
}

static void launch(void *context)
{
	struct companion *companion = context;
	struct error err;

	timer__cancel(&companion->timer);
	companion->error = (struct error){ 0 };
	if (!is_wanted(companion))
		return;
	companion->launched_at = clock__now(CLOCK_MONOTONIC);
	if (spawn(companion, &err))
		ended(companion, &err);
}

static void kill_now(void *context)
{
	struct companion *companion = context;

	child__signal(companion->child, SIGKILL);
}

/* The next one starts only when this one has gone, and has left its port or its lock. */
static void stop(struct companion *companion)
{
	if (companion->stopping)
		return;
	companion->stopping = true;
	child__signal(companion->child, SIGTERM);
	timer__set(&companion->timer, STOP_PATIENCE, kill_now, companion);
}

void companions__restart(size_t which)
{
	if (companions[which].child)
		stop(&companions[which]);
}

static bool note_changes(const struct supervisor *sup, const struct config *old,
			 enum companion_kind companion, json_t *notes)
{
	const char *how = sup->no_companions ?
				  ", which takes effect through 'systemctl reload perfrecd'" :
				  "";
	bool changed = false;

	for (size_t i = 0; i < NR_COMPANION_SECTIONS; i++) {
		if (companion_sections[i].companion != companion ||
		    old->companions.sections[i].digest ==
			    sup->config->companions.sections[i].digest)
			continue;
		json_array_append_new(notes, json_sprintf("[%s] has changed%s.",
							  companion_sections[i].name, how));
		changed = true;
	}
	return changed;
}

void companions__update(struct supervisor *sup, const struct config *old, json_t *notes)
{
	for (size_t i = 0; i < NR_COMPANIONS; i++) {
		struct companion *companion = &companions[i];
		bool changed = old && note_changes(sup, old, i, notes);

		if (sup->no_companions)
			continue;
		companion->sup = sup;
		companion->ops =
			(struct child_ops){ companion_programs[i], execute, note_failure, ended };
		companion->failures = 0;
		if (!companion->child)
			launch(companion);
		else if (changed || sup->exiting)
			stop(companion);
	}
}

json_t *companions__status(const struct supervisor *sup)
{
	json_t *all = json_array();

	for (size_t i = 0; i < NR_COMPANIONS && !sup->no_companions; i++) {
		const struct companion *companion = &companions[i];

		if (!is_wanted(companion))
			continue;
		json_array_append_new(
			all,
			json_pack("{ss so* si so*}", "name", companion->ops.title, "pid",
				  companion->child ? json_integer(child__pid(companion->child)) :
						     NULL,
				  "restarts", (int)companion->restarts, "error",
				  companion->error.code ? json__text(companion->error.cause) :
							  NULL));
	}
	return all;
}
