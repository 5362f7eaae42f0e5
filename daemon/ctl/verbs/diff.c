// SPDX-License-Identifier: GPL-2.0-only
/* perfrecd-ctl diff: what grew and what shrank between two ranges, sources or labels. */
#include "ctl/question/terminal.h"

static int run(const struct ctl *ctl, int argc, char **argv, struct error *err)
{
	return ctl__ask(ctl, &diff_question, argc, argv, err);
}

VERB(diff, .section = VERB_ANSWERS, .arguments = "[BASE] SOURCE [options]",
     .summary = "Compare two ranges, sources or labels, by each function's share",
     .help = "  --base-since TIME   the range to compare with; if neither is given, the same "
	     "range\n"
	     "  --base-until TIME   of BASE or, with one source, as long a time just before "
	     "--since\n"
	     "  --base-label KEY=VALUE, --base-pid, --base-comm, --base-cgroup, --base-host,\n"
	     "  --base-function     the base has this filter in place of the other side's\n"
	     "  --base-alone        the base has no filters but those\n"
	     "  -o, --output FILE   also write the difference as a flame graph, in HTML\n" BY_HELP
		     CALLS_HELP CSV_HELP,
     .more_help = selection_help, .run = run);
