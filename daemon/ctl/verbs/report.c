// SPDX-License-Identifier: GPL-2.0-only
/* perfrecd-ctl report: what was hot, with a column for each member. */
#include "ctl/question/terminal.h"

static int run(const struct ctl *ctl, int argc, char **argv, struct error *err)
{
	return ctl__ask(ctl, &report_question, argc, argv, err);
}

VERB(report, .section = VERB_ANSWERS, .arguments = "SOURCE... [options]",
     .summary = "Show the hottest functions of sessions, files or folders",
     .help = BY_HELP CALLS_HELP CSV_HELP, .more_help = selection_help, .run = run);
