// SPDX-License-Identifier: GPL-2.0-only
/* perfrecd: the command line. */
#include "common/program.h"
#include "supervisor/reload.h"
#include "supervisor/supervisor.h"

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

static int run(const struct program_options *options, struct error *err)
{
	if (options->check_config)
		return check_config(options->config, err);
	return supervisor__run(options->config, options->socket, options->state_dir,
			       options->no_companions, err);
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
