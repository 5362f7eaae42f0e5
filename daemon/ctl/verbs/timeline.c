// SPDX-License-Identifier: GPL-2.0-only
/* perfrecd-ctl timeline: each row of a report over time. */
#include "ctl/question/terminal.h"

static int run(const struct ctl *ctl, int argc, char **argv, struct error *err)
{
	return ctl__ask(ctl, &timeline_question, argc, argv, err);
}

VERB(timeline, .section = VERB_ANSWERS, .arguments = "SOURCE... [options]",
     .summary = "Chart the hottest functions over time",
     .help = "  --step TIME         the length of a slot; by default about 60 fill the "
	     "range\n" BY_HELP CSV_HELP,
     .more_help = selection_help, .run = run);
