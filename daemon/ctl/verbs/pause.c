// SPDX-License-Identifier: GPL-2.0-only
/* perfrecd-ctl pause */
#include "ctl/session/remote.h"

static int run(const struct ctl *ctl, int argc, char **argv, struct error *err)
{
	return remote__run(ctl, "pause", argc, argv, remote__print_state, err);
}

VERB(pause, .section = VERB_RECORDING, .arguments = "NAME",
     .summary = "Stop sampling, but keep the session", .run = run);
