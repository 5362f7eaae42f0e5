/* SPDX-License-Identifier: GPL-2.0-only */
/* What the verbs that act on one of the daemon's sessions share. */
#pragma once

#include "ctl/common/ctl.h"

/* The one word that getopt_long() has left, from optind on. Unless required, it may be NULL. */
int remote__take_name(int argc, char **argv, bool required, const char **name, struct error *err);
/* The same for a verb that has no options. */
int remote__only_name(int argc, char **argv, bool required, const char **name, struct error *err);

/* Sends the verb with the one name in argv, and prints the reply as JSON or with print. */
int remote__run(const struct ctl *ctl, const char *verb, int argc, char **argv,
		void (*print)(const json_t *status), struct error *err);

void remote__print_state(const json_t *status);
/* The path of the file that was sealed, alone, for scripts. */
void remote__print_file(const json_t *status);
