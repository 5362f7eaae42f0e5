// SPDX-License-Identifier: GPL-2.0-only
/* Runs the programs that have a network, each while the config has its section. */
#include "supervisor/sidecars.h"

#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "base/channel.h"
#include "base/clock.h"
#include "common/confine.h"
#include "common/log.h"
#include "control/message.h"
#include "store/sent.h"
#include "supervisor/process/child.h"
#include "supervisor/process/programs.h"
#include "supervisor/socket/server.h"

#define STOP_PATIENCE (5 * SEC)

static struct sidecar {
	struct supervisor *sup;
	struct child_ops ops;
	struct child *child;
	struct timer timer;
	uint64_t launched_at;
	bool stopping;
	unsigned int failures, restarts;
	struct error error; /* of the last run */
} sidecars[NR_SIDECARS];

static bool is_wanted(const struct sidecar *sidecar)
{
	const struct config *config = sidecar->sup->config;
	bool wanted = config->sidecars[sidecar - sidecars].count;

	for (size_t i = 0; sidecar == &sidecars[SIDECAR_UPLOAD] && i < NR_OUTLETS; i++)
		wanted |= !!config->outlets[i].count;
	return wanted && !sidecar->sup->exiting;
}

/* The metrics program confines itself, once it has its port. */
static int confine_uploader(const struct supervisor *sup, struct error *err)
{
	char own[PATH_MAX];

	snprintf(own, sizeof(own), "%s/" UPLOAD_DIR, sup->state_dir);
	mkdir(own, 0750);
	if (confine__writes(own, err)) {
		error__prefix(err, "perfrecd-upload can change all that its user owns");
		log__print(LOG_NOTICE, NULL, "%s", err->cause);
	}
	return confine__to_network(err);
}

static void become(const struct sidecar *sidecar, struct error *err)
{
	const struct supervisor *sup = sidecar->sup;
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
	if (sidecar == &sidecars[SIDECAR_METRICS])
		setenv(CONTROL_STATUS_FD_VARIABLE, fd, true);
	else if (confine_uploader(sup, err))
		return;
	if (!program__find(sidecar->ops.title, path))
		execl(path, sidecar->ops.title, "--config", config, "--socket", socket,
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
	struct sidecar *sidecar = context;

	json__to_error(message, &sidecar->error);
}

static void launch(void *context);

static void ended(void *context, const struct error *why)
{
	struct sidecar *sidecar = context;

	sidecar->child = NULL;
	timer__cancel(&sidecar->timer);
	if (sidecar->stopping) {
		sidecar->stopping = false;
		launch(sidecar);
		return;
	}
	if (!sidecar->error.code && why)
		sidecar->error = *why;
	else if (!sidecar->error.code)
		error__set(&sidecar->error, ECHILD, "%s has exited", sidecar->ops.title);
	log__error(NULL, &sidecar->error);
	sidecar->restarts++;
	timer__set(&sidecar->timer, timer__back_off(sidecar->launched_at, &sidecar->failures),
		   launch, sidecar);
}

static int spawn(struct sidecar *sidecar, struct error *err)
{
	autoclose int status = -1;

	if (sidecar == &sidecars[SIDECAR_METRICS]) {
		int ret = server__connect(sidecar->sup->status_server);

		if (ret < 0)
			return error__errno(err, -ret, "cannot start %s", sidecar->ops.title);
		status = ret;
	}
	return child__spawn_with(&sidecar->child, &sidecar->ops, ROLE_SIDECAR, status, sidecar,
				 err);
}

static void launch(void *context)
{
	struct sidecar *sidecar = context;
	struct error err;

	timer__cancel(&sidecar->timer);
	sidecar->error = (struct error){ 0 };
	if (!is_wanted(sidecar))
		return;
	sidecar->launched_at = clock__now(CLOCK_MONOTONIC);
	if (spawn(sidecar, &err))
		ended(sidecar, &err);
}

static void kill_now(void *context)
{
	struct sidecar *sidecar = context;

	child__signal(sidecar->child, SIGKILL);
}

/* The next one starts only when this one has gone, and has left its port or its lock. */
static void stop(struct sidecar *sidecar)
{
	if (sidecar->stopping)
		return;
	sidecar->stopping = true;
	child__signal(sidecar->child, SIGTERM);
	timer__set(&sidecar->timer, STOP_PATIENCE, kill_now, sidecar);
}

void sidecars__restart(size_t which)
{
	if (sidecars[which].child)
		stop(&sidecars[which]);
}

static bool note_change(const struct supervisor *sup, const char *name,
			const struct conf_section *old, const struct conf_section *new,
			json_t *notes)
{
	if (conf_section__equal(old, new))
		return false;
	json_array_append_new(notes, json_sprintf("[%s] has changed%s.", name,
						  sup->no_sidecars ? ", which takes effect through "
								     "'systemctl reload perfrecd'" :
								     ""));
	return true;
}

void sidecars__update(struct supervisor *sup, const struct config *old, json_t *notes)
{
	for (size_t i = 0; i < NR_SIDECARS; i++) {
		const char *program = config__sidecars[i].program;
		struct sidecar *sidecar = &sidecars[i];
		bool changed =
			old && note_change(sup, config__sidecars[i].section, &old->sidecars[i],
					   &sup->config->sidecars[i], notes);

		for (size_t kind = 0; old && i == SIDECAR_UPLOAD && kind < NR_OUTLETS; kind++)
			changed |= note_change(sup, outlet_names[kind], &old->outlets[kind],
					       &sup->config->outlets[kind], notes);
		if (sup->no_sidecars)
			continue;
		sidecar->sup = sup;
		sidecar->ops = (struct child_ops){ program, execute, note_failure, ended };
		sidecar->failures = 0;
		if (!sidecar->child)
			launch(sidecar);
		else if (changed || sup->exiting)
			stop(sidecar);
	}
}

json_t *sidecars__status(const struct supervisor *sup)
{
	json_t *all = json_array();

	for (size_t i = 0; i < NR_SIDECARS && !sup->no_sidecars; i++) {
		const struct sidecar *sidecar = &sidecars[i];

		if (!is_wanted(sidecar))
			continue;
		json_array_append_new(
			all,
			json_pack("{ss so* si so*}", "name", sidecar->ops.title, "pid",
				  sidecar->child ? json_integer(child__pid(sidecar->child)) : NULL,
				  "restarts", (int)sidecar->restarts, "error",
				  sidecar->error.code ? json__text(sidecar->error.cause) : NULL));
	}
	return all;
}
