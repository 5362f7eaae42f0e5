/* SPDX-License-Identifier: GPL-2.0-only */
/* The command line and start of a companion program. */
#pragma once

#include "config/conf_section.h"

/* A path that was not given is NULL. */
struct companion_start {
	const char *config, *socket, *state_dir;
	struct conf_section section;
};

struct companion_program {
	const char *section; /* the program is perfrecd-SECTION */
	const char *summary;
	int (*run)(const struct companion_start *start, struct error *err);
	const char *other_sections; /* for help; with any, run() is always called */
};

/* Calls run() if the config has the section, logs its error, and returns the exit status. */
int companion_main__run(const struct companion_program *program, int argc, char **argv);
