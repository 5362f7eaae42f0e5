// SPDX-License-Identifier: GPL-2.0-only
/* perfrecd: starts the daemon's parts in order, runs its loop, and takes them down. */
#include <signal.h>
#include <string.h>
#include <systemd/sd-daemon.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/memory.h"
#include "common/log.h"
#include "control/message.h"
#include "supervisor/companions.h"
#include "supervisor/housekeeping.h"
#include "supervisor/lifecycle.h"
#include "supervisor/reload.h"
#include "supervisor/session.h"
#include "supervisor/socket/listener.h"
#include "supervisor/socket/requests.h"
#include "supervisor/socket/server.h"
#include "supervisor/state_dir.h"
#include "supervisor/state_file.h"
#include "supervisor/summaries.h"
#include "supervisor/upload_status.h"

static const int handled_signals[] = { SIGTERM, SIGINT, SIGHUP, SIGUSR2 };

#define TRIM_INTERVAL (10 * SEC)

static struct listener listener;
static struct server *control_server;
/* The daemon is ending so that systemd makes the state directory anew. */
static bool handing_over;

static void begin_exit(struct supervisor *sup)
{
	struct session *session;

	sup->exiting = true;
	sd_notify(0, "STOPPING=1");
	DL_FOREACH(sup->sessions, session)
		session__recycle(session);
	companions__update(sup, NULL, NULL);
	summaries__interrupt(NULL);
}

static void after_state_check(struct supervisor *sup)
{
	const char *systemds = getenv("STATE_DIRECTORY");
	int fd = listener__bind_anew(&listener);

	/* The socket may have been in what was deleted. */
	if (fd >= 0 && !server__move(control_server, fd))
		fd = TAKE(listener.fd, fd);
	close_fd(&fd);
	/* To the unit all else is read-only, and it gets the directory only when it starts. */
	if (sup->state_error.code != EROFS || !systemds || strcmp(systemds, sup->state_dir) != 0 ||
	    sup->exiting)
		return;
	handing_over = true;
	begin_exit(sup);
}

static int finish(struct supervisor *sup, struct error *err)
{
	autoclose int fd = -1;

	if (!state_dir__check(sup, err)) {
		state_file__flush(sup);
	} else if (handing_over) {
		fd = state_file__pack(sup);
		if (fd < 0 || sd_pid_notify_with_fds(
				      0, false, "FDSTORE=1\nFDNAME=" HANDOVER_FD_NAME, &fd, 1) <= 0)
			log__print(LOG_ERR, NULL, "cannot leave the sessions with systemd");
	}
	if (handing_over)
		return error__set(err, ESTALE, "exiting, so that systemd makes '%s' anew",
				  sup->state_dir);
	return -sup->state_error.code;
}

static void load_sessions(struct supervisor *sup)
{
	if (listener.handover_fd >= 0)
		state_file__unpack(sup, listener.handover_fd);
	state_file__load_all(sup);
	if (listener.handover_fd < 0)
		return;
	state_file__save_all(sup, false);
	close_fd(&listener.handover_fd);
	sd_notify(0, "FDSTOREREMOVE=1\nFDNAME=" HANDOVER_FD_NAME);
}

static void tell_ready(void *context, json_t *changes, const struct error *err)
{
	(void)context, (void)changes, (void)err;
	sd_notify(0, "READY=1");
}

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *context)
{
	struct supervisor *sup = context;
	struct session *session;

	(void)source;
	if (sup->exiting)
		return 0;
	if (info->ssi_signo == SIGHUP) {
		sd_notify(0, "RELOADING=1");
		reload__run(sup, tell_ready, NULL);
	} else if (info->ssi_signo == SIGUSR2) {
		DL_FOREACH(sup->sessions, session)
			if (session->worker)
				kill(session->worker->pid, SIGUSR2);
	} else {
		begin_exit(sup);
	}
	return 0;
}

static int after_each_event(sd_event_source *source, void *context)
{
	uint64_t now = clock__now(CLOCK_MONOTONIC);
	const struct supervisor *sup = context;
	static uint64_t next_trim;

	if (sup->exiting && !child__count())
		sd_event_exit(sd_event_source_get_event(source), 0);
	if (now >= next_trim) {
		next_trim = now + TRIM_INTERVAL;
		memory__give_back();
	}
	return 0;
}

static int set_up_loop(struct supervisor *sup, struct error *err)
{
	sd_event *loop = timer__loop();
	int ret = loop ? 0 : -ENOMEM;
	sigset_t blocked;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	/* If it came to us ignored, no child would leave its status behind. */
	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGCHLD);
	for (size_t i = 0; i < ARRAY_SIZE(handled_signals); i++)
		sigaddset(&blocked, handled_signals[i]);
	sigprocmask(SIG_BLOCK, &blocked, NULL);

	for (size_t i = 0; ret >= 0 && i < ARRAY_SIZE(handled_signals); i++)
		ret = sd_event_add_signal(loop, NULL, handled_signals[i], on_signal, sup);
	if (ret >= 0)
		ret = sd_event_add_post(loop, NULL, after_each_event, sup);
	if (ret >= 0)
		ret = sd_event_set_watchdog(loop, true);
	return ret < 0 ? error__errno(err, -ret, "cannot set up the event loop") : 0;
}

static int serve(struct supervisor *sup, struct error *err)
{
	struct session *session;
	int ret;

	if (rights__limit(sup->state_dir, err) ||
	    server__new(&control_server, listener.fd, rights__check_peer, requests__handle, sup,
			err) ||
	    server__new(&sup->status_server, listener.status_fd, NULL, requests__handle_status, sup,
			err))
		return -err->code;
	state_dir__watch(sup, after_state_check);
	upload_status__configure(sup);
	load_sessions(sup);
	reload__adopt_at_start(sup);
	DL_FOREACH(sup->sessions, session) {
		summaries__catch_up(session);
		session__launch(session);
	}
	housekeeping__request(sup);
	companions__update(sup, NULL, NULL);

	log__print(LOG_INFO, NULL, "version " PERFRECD_VERSION " is ready, and records to %s",
		   sup->state_dir);
	sd_notify(0, "READY=1");
	ret = sd_event_loop(timer__loop());
	sup->exiting = true;
	if (finish(sup, err))
		return -err->code;
	return ret ? error__errno(err, ret < 0 ? -ret : EIO, "the event loop failed") : 0;
}

static int check_config(const char *path, struct error *err)
{
	CLEANUP(config__free) struct config *config = NULL;
	autojson json_t *json = NULL;

	if (config__load(&config, path, err) || reload__check_events(config, NULL, path, err))
		return -err->code;
	reload__warn(NULL, &config->ignored_limits);
	json = config__to_json(config);
	if (json_dumpf(json, stdout,
		       JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15)) ||
	    puts("") < 0 || fflush(stdout))
		return error__errno(err, errno, "cannot write the result");
	return 0;
}

static int run(const struct program_options *arguments, struct error *err)
{
	/* It lasts as long as the process does, like the loop whose sources point into it. */
	static struct supervisor sup;
	const char *state_dir = arguments->state_dir;
	int ret;

	if (arguments->check_config)
		return check_config(arguments->config, err);
	sup.arguments = *arguments;
	sup.erasers = json_object();
	if (memory__check_limit(err) || set_up_loop(&sup, err) ||
	    config__load(&sup.config, arguments->config, err))
		return -err->code;
	rights__join_group();
	if (!state_dir)
		state_dir = sup.config->base ? sup.config->base : CONTROL_DEFAULT_STATE_DIR;
	if (state_dir__open(&sup, state_dir, err) ||
	    listener__open(&listener, arguments->socket, err))
		return -err->code;
	ret = serve(&sup, err);
	if (listener.own_path)
		unlink(listener.own_path);
	return ret;
}

int main(int argc, char **argv)
{
	static const struct program program = {
		"perfrecd",
		"Records perf events into rotating perf.data files. It stays in the foreground.",
		"SIGTERM seals every file and exits. SIGHUP reloads the config. SIGUSR2 rotates "
		"every\n"
		"session, or takes its snapshot. perfrecd-ctl does the rest.",
		.is_supervisor = true,
		.run = run,
	};

	json__insist_on_memory();
	return program__main(&program, argc, argv);
}
