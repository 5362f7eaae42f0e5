// SPDX-License-Identifier: GPL-2.0-only
/* Runs the programs that have a network, each while the config has its section. */
#include "supervisor/companions.h"

#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "common/log.h"
#include "control/message.h"
#include "store/sent.h"
#include "supervisor/process/child.h"
#include "supervisor/socket/server.h"
#include "system/sandbox/sandbox.h"

#define STOP_PATIENCE (5 * SEC)

static struct companion {
	struct supervisor *sup;
	const char *program;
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
	const char *own = PATH_IN(sup->state_dir, UPLOAD_DIR);

	mkdir(own, 0750);
	if (sandbox__keep_writes_to(own, err)) {
		error__prefix(err, "perfrecd-upload can change all that its user owns");
		log__print(LOG_NOTICE, NULL, "%s", err->cause);
	}
	return sandbox__keep_to_network(err);
}

static int execute(void *context, json_t **result, struct error *err)
{
	const struct companion *companion = context;
	const struct supervisor *sup = companion->sup;
	const char *socket = sup->arguments.socket ?: CONTROL_DEFAULT_SOCKET;
	const char *config = sup->arguments.config ?: CONF_DEFAULT_PATH;
	char fd[16];

	(void)result;
	/* A service manager is to hear from the supervisor alone. */
	unsetenv("NOTIFY_SOCKET");
	signal(SIGUSR2, SIG_IGN);
	snprintf(fd, sizeof(fd), "%d", CHILD_EXTRA_FD);
	if (companion == &companions[COMPANION_METRICS])
		setenv(CONTROL_STATUS_FD_VARIABLE, fd, true);
	else if (confine_uploader(sup, err))
		return -err->code;
	child__exec((const char *[]){ companion->program, "--config", config, "--socket", socket,
				      "--state-dir", sup->state_dir, NULL },
		    err);
	return error__cure(err,
			   "Install it with the daemon, or take its section out of the config.");
}

static void launch(void *context);

static void ended(void *context, json_t *result, const struct error *why)
{
	struct companion *companion = context;

	(void)result;
	companion->child = NULL;
	timer__cancel(&companion->timer);
	if (companion->stopping) {
		companion->stopping = false;
		launch(companion);
		return;
	}
	if (why)
		companion->error = *why;
	else
		error__set(&companion->error, ECHILD, "%s has exited", companion->program);
	log__error(NULL, &companion->error);
	companion->restarts++;
	timer__set(&companion->timer, timer__back_off(companion->launched_at, &companion->failures),
		   launch, companion);
}

static void launch(void *context)
{
	struct companion *companion = context;
	struct child_ops ops = { companion->program, execute, ended, NULL };
	autoclose int status = -1;
	struct error err;

	timer__cancel(&companion->timer);
	companion->error = (struct error){ 0 };
	if (!is_wanted(companion))
		return;
	companion->launched_at = clock__now(CLOCK_MONOTONIC);
	if (companion == &companions[COMPANION_METRICS] &&
	    (status = server__connect(companion->sup->status_server)) < 0) {
		error__errno(&err, -status, "cannot start %s", companion->program);
		ended(companion, NULL, &err);
		return;
	}
	child__spawn(&companion->child, ops, ROLE_COMPANION, status, companion);
}

static void kill_now(void *context)
{
	struct companion *companion = context;

	kill(companion->child->pid, SIGKILL);
}

/* The next one starts only when this one has gone, and has left its port or its lock. */
static void stop(struct companion *companion)
{
	if (companion->stopping)
		return;
	companion->stopping = true;
	kill(companion->child->pid, SIGTERM);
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
	const char *how = sup->arguments.no_companions ?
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

		if (sup->arguments.no_companions)
			continue;
		companion->sup = sup;
		companion->program = companion_programs[i];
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

	for (size_t i = 0; i < NR_COMPANIONS && !sup->arguments.no_companions; i++) {
		const struct companion *companion = &companions[i];

		if (!is_wanted(companion))
			continue;
		json_array_append_new(
			all,
			json_pack("{ss so* si so*}", "name", companion->program, "pid",
				  companion->child ? json_integer(companion->child->pid) : NULL,
				  "restarts", (int)companion->restarts, "error",
				  companion->error.code ? json__text(companion->error.cause) :
							  NULL));
	}
	return all;
}
