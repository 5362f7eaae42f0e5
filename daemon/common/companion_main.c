// SPDX-License-Identifier: GPL-2.0-only
#include "common/companion_main.h"

#include <stdio.h>
#include <string.h>

#include "common/program.h"
#include "control/message.h"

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

static int run(const void *context, const struct program_options *options, struct error *err)
{
	const struct companion_program *program = context;

	start.config_path = options->config;
	start.socket = options->socket;
	start.state_dir = options->state_dir;
	companion_config__init(&start.config);
	if (conf_file__read(start.config_path, take_entry, (void *)program, err) ||
	    companion_config__finish(&start.config, start.config_path, err))
		return -err->code;
	return companion_config__wants(&start.config, program->kind) ? program->run(&start, err) :
								       0;
}

int companion_main__run(const struct companion_program *program, int argc, char **argv)
{
	char notes[256];
	const struct program whole = { companion_programs[program->kind], program->summary, notes,
				       .run = run, .context = program };

	snprintf(notes, sizeof(notes),
		 "perfrecd or systemd runs it, with the daemon's own paths. It exits at once if "
		 "the\n"
		 "config has no %s.",
		 program->sections);
	return program__main(&whole, argc, argv);
}
