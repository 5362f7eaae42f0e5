// SPDX-License-Identifier: GPL-2.0-only
#include "common/program.h"

#include <stddef.h>
#include <stdlib.h>

#include "base/option.h"
#include "common/log.h"
#include "config/conf_file.h"
#include "control/message.h"

#define EXIT_USAGE 2
/* These end the parse, as an error would. */
#define WANTS_HELP EINTR
#define WANTS_VERSION ECANCELED

static int stop_parsing(struct option_parser *p)
{
	return -(int)p->row->constant;
}

#define AT(member) offsetof(struct program_options, member)

static const struct option_row supervisor_options[] = {
	{ "--no-companions", option__set_flag, AT(no_companions), true,
	  "leave perfrecd-metrics and perfrecd-upload to a service manager" },
	{ "--check-config", option__set_flag, AT(check_config), true,
	  "check the config, print it as JSON, and exit" },
	{ 0 },
};

static const struct option_row common_options[] = {
	{ "--config FILE", option__set_text, AT(config), 0, "default " CONF_DEFAULT_PATH },
	{ "--socket PATH", option__set_text, AT(socket), 0, "default " CONTROL_DEFAULT_SOCKET },
	{ "--state-dir DIR", option__set_text, AT(state_dir), 0,
	  "default the config's base, or " CONTROL_DEFAULT_STATE_DIR },
	{ "--version", stop_parsing, 0, WANTS_VERSION, "show the version" },
	{ "-h, --help", stop_parsing, 0, WANTS_HELP, "show help" },
	{ 0 },
};

static int run(const struct program *program, int argc, char **argv, struct error *err)
{
	const struct option_row *const tables[] = {
		common_options, program->is_supervisor ? supervisor_options : NULL, NULL
	};
	struct program_options options = { 0 };
	struct option_parser parser = { tables, &options, .err = err };
	int ret = option__parse(&parser, argc - 1, argv + 1, NULL);

	if (ret == -WANTS_VERSION) {
		printf("%s " PERFRECD_VERSION "\n", program->name);
	} else if (ret == -WANTS_HELP) {
		printf("Usage: %s [--config FILE] [--socket PATH] [--state-dir DIR]\n%s\n\n",
		       program->name, program->summary);
		option__print_help(stdout, tables);
		printf("\n%s\n", program->notes);
	} else {
		return ret ?: program->run(&options, err);
	}
	return 0;
}

int program__main(const struct program *program, int argc, char **argv)
{
	struct error err = { 0 };

	log__open();
	if (!run(program, argc, argv, &err))
		return EXIT_SUCCESS;
	if (err.usage)
		error__cure(&err, "See '%s --help'.", program->name);
	log__error(NULL, &err);
	return err.usage ? EXIT_USAGE : EXIT_FAILURE;
}
