// SPDX-License-Identifier: GPL-2.0-only
/* perfrecd-ctl changes: when a function's share or ratio moved. */
#include "ctl/question/terminal.h"

static int run(const struct ctl *ctl, int argc, char **argv, struct error *err)
{
	return ctl__ask(ctl, &changes_question, argc, argv, err);
}

VERB(changes, .section = VERB_ANSWERS, .arguments = "SOURCE... [options]",
     .summary = "Find when a function's share or ratio moved, and what was deployed then",
     .help = "  --step TIME         the length of a slot (1m for ten minutes to two days)\n"
	     "  --min-change POINTS the least change of share to tell of (1; 0.1 if it "
	     "doubles)\n" BY_HELP CSV_HELP,
     .more_help = selection_help, .run = run);
