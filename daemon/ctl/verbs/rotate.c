// SPDX-License-Identifier: GPL-2.0-only
/* perfrecd-ctl rotate */
#include "ctl/session/remote.h"

static int run(const struct ctl *ctl, int argc, char **argv, struct error *err)
{
	return remote__run(ctl, "rotate", argc, argv, remote__print_file, err);
}

VERB(rotate, .section = VERB_RECORDING, .arguments = "NAME",
     .summary = "Seal a session's open file, and print its path", .run = run);
