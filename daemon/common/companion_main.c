// SPDX-License-Identifier: GPL-2.0-only
/* The command line and start of a companion program. */
#include "common/companion_main.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/log.h"

enum {
	EXIT_USAGE = 2
};

static void print_help(const struct companion_program *program)
{
	printf("Usage: perfrecd-%s [--config FILE] [--socket PATH] [--state-dir DIR]\n"
	       "%s\n"
	       "perfrecd or systemd runs it, with the daemon's own paths. It exits at once if the\n"
	       "config has no [%s]%s.\n",
	       program->section, program->summary, program->section, program->other_sections ?: "");
}

static int run(const struct companion_program *program, struct companion_start *start, int argc,
	       char **argv, struct error *err)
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
			start->config = optarg;
		} else if (option == 's') {
			start->socket = optarg;
		} else if (option == 'd') {
			start->state_dir = optarg;
		} else if (option == 'V') {
			printf("perfrecd-%s " PERFRECD_VERSION "\n", program->section);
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
	if (conf_section__read(&start->section, program->section, start->config, err))
		return -err->code;
	return start->section.count || program->other_sections ? program->run(start, err) : 0;
}

int companion_main__run(const struct companion_program *program, int argc, char **argv)
{
	struct companion_start start = { 0 };
	struct error err = { 0 };
	int ret;

	log__open();
	ret = run(program, &start, argc, argv, &err);
	conf_section__release(&start.section);
	if (!ret)
		return EXIT_SUCCESS;
	if (err.usage)
		error__cure(&err, "See 'perfrecd-%s --help'.", program->section);
	log__error(NULL, &err);
	return err.usage ? EXIT_USAGE : EXIT_FAILURE;
}
