// SPDX-License-Identifier: GPL-2.0-only
/* perfrecd-ctl resume */
#include "ctl/session/remote.h"

static int run(const struct ctl *ctl, int argc, char **argv, struct error *err)
{
	return remote__run(ctl, "resume", argc, argv, remote__print_state, err);
}

VERB(resume, .section = VERB_RECORDING, .arguments = "NAME",
     .summary = "Go on sampling after a pause", .run = run);
