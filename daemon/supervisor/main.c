// SPDX-License-Identifier: GPL-2.0-only
/* perfrecd: the command line. */
#include <getopt.h>

#include "common/log.h"
#include "config/conf_file.h"
#include "control/message.h"
#include "supervisor/reload.h"
#include "supervisor/supervisor.h"

enum {
	EXIT_USAGE = 2
};

static const char help[] =
	"Usage: perfrecd [--config FILE] [--socket PATH] [--state-dir DIR]\n"
	"Records perf events into rotating perf.data files. It stays in the foreground.\n"
	"\n"
	"  --config FILE    default " CONF_DEFAULT_PATH "\n"
	"  --socket PATH    default " CONTROL_DEFAULT_SOCKET "\n"
	"  --state-dir DIR  default the config's base, or " CONTROL_DEFAULT_STATE_DIR "\n"
	"  --no-companions  leave perfrecd-metrics and perfrecd-upload to a service manager\n"
	"  --check-config   check the config, print it as JSON, and exit\n"
	"  --version        show the version\n"
	"  -h, --help       show help\n"
	"\n"
	"SIGTERM seals every file and exits. SIGHUP reloads the config. SIGUSR2 rotates every\n"
	"session, or takes its snapshot. perfrecd-ctl does the rest.\n";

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

static int run(int argc, char **argv, struct error *err)
{
	static const struct option options[] = {
		{ "config", required_argument, NULL, 'c' },
		{ "socket", required_argument, NULL, 's' },
		{ "state-dir", required_argument, NULL, 'd' },
		{ "no-companions", no_argument, NULL, 'n' },
		{ "check-config", no_argument, NULL, 'k' },
		{ "version", no_argument, NULL, 'V' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	const char *config = NULL, *socket = NULL, *state_dir = NULL;
	bool check = false, no_companions = false;
	int option;

	while ((option = getopt_long(argc, argv, ":h", options, NULL)) != -1) {
		switch (option) {
		case 'c':
			config = optarg;
			break;
		case 's':
			socket = optarg;
			break;
		case 'd':
			state_dir = optarg;
			break;
		case 'n':
			no_companions = true;
			break;
		case 'k':
			check = true;
			break;
		case 'V':
			puts("perfrecd " PERFRECD_VERSION);
			return 0;
		case 'h':
			fputs(help, stdout);
			return 0;
		case ':':
			return error__usage(err, "option '%s' needs a value", argv[optind - 1]);
		default:
			return optopt ? error__usage(err, "unknown option '-%c'", optopt) :
					error__usage(err, "unknown option '%s'", argv[optind - 1]);
		}
	}
	if (optind < argc)
		return error__usage(err, "unexpected argument '%s'", argv[optind]);
	if (check)
		return check_config(config, err);
	return supervisor__run(config, socket, state_dir, no_companions, err);
}

int main(int argc, char **argv)
{
	struct error err = { 0 };

	json__insist_on_memory();
	log__open();
	if (!run(argc, argv, &err))
		return EXIT_SUCCESS;
	if (err.usage)
		error__cure(&err, "See 'perfrecd --help'.");
	log__error(NULL, &err);
	return err.usage ? EXIT_USAGE : EXIT_FAILURE;
}
