// SPDX-License-Identifier: GPL-2.0-only
/* record: runs a session's worker in this process, with the caller's own rights. */
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "code/binaries/layout.h"
#include "ctl/common/ctl.h"
#include "ctl/session/command.h"
#include "ctl/session/dry_run.h"
#include "ctl/session/session_print.h"
#include "record/recorder/worker.h"

struct recording {
	struct command command;
	struct error exec_error;
	json_t *ended;
	char *last_file;
};

static void take_message(void *context, const json_t *message)
{
	struct recording *recording = context;
	const char *event = json__string(message, "event");

	if (!strcmp(event, "started")) {
		session_print__fallbacks(json_object_get(message, "status"));
		if (recording->command.pid)
			command__release(&recording->command, &recording->exec_error);
	} else if (!strcmp(event, "notice")) {
		ctl__notice("%s", json__string(message, "text"));
	} else if (!strcmp(event, "sealed")) {
		free(recording->last_file);
		recording->last_file = strdup(json__string(message, "file"));
	} else if (!strcmp(event, "ended")) {
		recording->ended = json_deep_copy(message);
	}
}

/* As with perf record, a command that outlasts its recording is ended. Gives its shell status. */
static int reap_command(struct command *command)
{
	enum {
		PATIENCE_MS = 2000,
		STEP_MS = 5
	};
	int status = 0;
	pid_t done;

	if (command->gate >= 0) {
		command__abandon(command);
		return 0;
	}
	for (int waited = 0; !(done = waitpid(command->pid, &status, WNOHANG)); waited += STEP_MS) {
		if (!waited)
			kill(command->pid, SIGTERM);
		if (waited >= PATIENCE_MS) {
			ctl__notice("'%s' (pid %d) ignored SIGTERM, and runs on", command->name,
				    command->pid);
			return 0;
		}
		usleep(STEP_MS * 1000);
	}
	return done < 0 ? 0 : WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static int check_output(const struct options *options, struct error *err)
{
	if (!options->output) {
		error__usage(err, "record needs to know where to write");
		return error__cure(err, "Add -o DIR, or -o - to stream to standard output.");
	}
	if (!strcmp(options->output, "-") && isatty(STDOUT_FILENO)) {
		error__usage(err, "-o - would write binary data to the terminal");
		return error__cure(err, "Pipe it on, as in '| perf report -i -'.");
	}
	if (!strcmp(options->output, "-") && (options->nr_triggers || options->trigger_oom))
		return error__usage(err, "--trigger writes a file each time, so it needs -o DIR");
	return 0;
}

static void print_result(const struct ctl *ctl, const json_t *status, bool piped)
{
	FILE *out = piped ? stderr : stdout;

	if (!ctl->json) {
		session_print__totals(stderr, status);
		return;
	}
	json_dumpf(status, out, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
	fputc('\n', out);
}

static int record(const struct ctl *ctl, const struct options *options, struct recording *recording,
		  struct error *err)
{
	bool piped = !strcmp(options->output, "-");
	autofree char *debug_dir = NULL;
	struct worker_config config = {
		.name = options->name ? options->name : "record",
		.options = options,
		.directory = piped ? NULL : options->output,
		.duration = options->duration,
		.sync_interval = WORKER_DEFAULT_SYNC_SECONDS * SEC,
		.requests = -1,
		.send = take_message,
		.context = recording,
	};
	int ret, command_status = 0;
	json_t *status;

	if (!piped && options->save_binaries &&
	    asprintf(&debug_dir, "%s/" DEBUG_DIR_NAME, options->output) < 0)
		return error__oom(err);
	config.debug_dir = debug_dir;
	if (options->command && command__hold(&recording->command, options->command, piped, err))
		return -err->code;
	config.command = recording->command.pid;

	ret = worker__run(&config);
	if (options->command)
		command_status = reap_command(&recording->command);
	if (recording->exec_error.code) {
		if (recording->last_file)
			unlink(recording->last_file);
		*err = recording->exec_error;
		return -err->code;
	}
	/* A reader that has seen enough, such as head, is no failure. */
	if (ret && !(piped && ret == -EPIPE))
		return json__to_error(json_object_get(recording->ended, "error"), err);

	status = json_object_get(recording->ended, "status");
	if (options->command)
		json_object_set_new(status, "command_status", json_integer(command_status));
	if (command_status && !strcmp(json__string(recording->ended, "reason"), "target-exited"))
		ctl__notice("'%s' ended with status %d", options->command[0], command_status);
	print_result(ctl, status, piped);
	return 0;
}

static int run(const struct ctl *ctl, int argc, char **argv, struct error *err)
{
	CLEANUP(options__free) struct options *options = NULL;
	struct recording recording = { .command.gate = -1 };
	int ret = options__parse(&options, argc, argv, err);

	if (ret)
		return ret;
	if (options->dry_run)
		return dry_run__print(ctl, options, err);
	ret = check_output(options, err);
	if (!ret)
		ret = record(ctl, options, &recording, err);
	json_decref(recording.ended);
	free(recording.last_file);
	return ret;
}

VERB(record, .section = VERB_RECORDING, .arguments = "OPTIONS -o DIR [-- CMD...]",
     .summary = "Record with no daemon, until CMD ends, --duration passes or Ctrl-C",
     .notes = "  -o, --output DIR|-      the directory for the files, or - for a pipe on stdout\n"
	      "  --name NAME             the name that status and the files' headers show\n",
     .options = recording_options, .run = run);
