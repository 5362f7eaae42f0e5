// SPDX-License-Identifier: GPL-2.0-only
/* perfrecd-ctl stop */
#include "ctl/session/remote.h"
#include "ctl/session/session_print.h"

static void print_summary(const json_t *status)
{
	session_print__summary(stdout, status);
}

static int run(const struct ctl *ctl, int argc, char **argv, struct error *err)
{
	return remote__run(ctl, "stop", argc, argv, print_summary, err);
}

VERB(stop, .section = VERB_RECORDING, .arguments = "NAME",
     .summary = "End a session and seal its last file", .run = run);
