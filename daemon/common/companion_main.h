/* SPDX-License-Identifier: GPL-2.0-only */
/* The start of a companion program. */
#pragma once

#include "config/companion_config.h"

/* A path that was not given is NULL. */
struct companion_start {
	const char *config_path, *socket, *state_dir;
	char base[PATH_MAX];		/* the config's state directory */
	struct companion_config config; /* with the program's own sections alone */
};

struct companion_program {
	enum companion_kind kind;
	const char *summary, *sections; /* for help */
	int (*run)(const struct companion_start *start, struct error *err);
};

/* Calls run() if the config has a section for it, logs its error, and returns the exit status. */
int companion_main__run(const struct companion_program *program, int argc, char **argv);
