/* SPDX-License-Identifier: GPL-2.0-only */
/* The main() of perfrecd and of its companions: options, help, the log and the exit status. */
#pragma once

#include "base/error.h"

/* A path that was not given is NULL. */
struct program_options {
	const char *config, *socket, *state_dir;
	bool no_companions, check_config; /* the supervisor's alone */
};

struct program {
	const char *name;
	const char *summary, *notes; /* for help, before and after the options */
	bool is_supervisor;
	int (*run)(const struct program_options *options, struct error *err);
};

#define COMPANION_NOTES(sections)                                                             \
	"perfrecd or systemd runs it, with the daemon's own paths. It exits at once if the\n" \
	"config has no " sections "."

/* Calls run(), logs its error, and returns the exit status. */
int program__main(const struct program *program, int argc, char **argv);
