// SPDX-License-Identifier: GPL-2.0-only
/* The command line and start of a companion program. */
#include "common/companion_main.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/log.h"
#include "control/message.h"

enum {
	EXIT_USAGE = 2
};

/* Threads use it until the process ends. */
static struct companion_start start = { .base = CONTROL_DEFAULT_STATE_DIR };

static int take_entry(void *context, const struct conf_entry *entry, struct error *err)
{
	const struct companion_program *program = context;
	int kind = companion_config__find(entry->section);

	if (entry->key && !strcasecmp(entry->section, "daemon") && !strcmp(entry->key, "base"))
		snprintf(start.base, sizeof(start.base), "%s", entry->value);
	if (kind < 0 || companion_sections[kind].companion != program->kind)
		return 0;
	return companion_config__take(&start.config, kind, entry, err);
}

static void print_help(const struct companion_program *program)
{
	printf("Usage: %s [--config FILE] [--socket PATH] [--state-dir DIR]\n"
	       "%s\n"
	       "perfrecd or systemd runs it, with the daemon's own paths. It exits at once if the\n"
	       "config has no %s.\n",
	       companion_programs[program->kind], program->summary, program->sections);
}

static int run(const struct companion_program *program, int argc, char **argv, struct error *err)
{
	static const struct option options[] = {
		{ "config", required_argument, NULL, 'c' },
		{ "socket", required_argument, NULL, 's' },
		{ "state-dir", required_argument, NULL, 'd' },
		{ "version", no_argument, NULL, 'V' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	int option;

	while ((option = getopt_long(argc, argv, ":h", options, NULL)) != -1) {
		if (option == 'c') {
			start.config_path = optarg;
		} else if (option == 's') {
			start.socket = optarg;
		} else if (option == 'd') {
			start.state_dir = optarg;
		} else if (option == 'V') {
			printf("%s " PERFRECD_VERSION "\n", companion_programs[program->kind]);
			return 0;
		} else if (option == 'h') {
			print_help(program);
			return 0;
		} else if (option == ':') {
			return error__usage(err, "option '%s' needs a value", argv[optind - 1]);
		} else {
			return optopt ? error__usage(err, "unknown option '-%c'", optopt) :
					error__usage(err, "unknown option '%s'", argv[optind - 1]);
		}
	}
	if (optind < argc)
		return error__usage(err, "unexpected argument '%s'", argv[optind]);
	companion_config__init(&start.config);
	if (conf_file__read(start.config_path, take_entry, (void *)program, err) ||
	    companion_config__finish(&start.config, start.config_path, err))
		return -err->code;
	return companion_config__wants(&start.config, program->kind) ? program->run(&start, err) :
								       0;
}

int companion_main__run(const struct companion_program *program, int argc, char **argv)
{
	struct error err = { 0 };

	log__open();
	if (!run(program, argc, argv, &err))
		return EXIT_SUCCESS;
	if (err.usage)
		error__cure(&err, "See '%s --help'.", companion_programs[program->kind]);
	log__error(NULL, &err);
	return err.usage ? EXIT_USAGE : EXIT_FAILURE;
}
