// SPDX-License-Identifier: GPL-2.0-only
/* The verbs that only ask a question, and print its answer. */
#include "ctl/question/terminal.h"

VERB(report, .section = VERB_ANSWERS, .arguments = "SOURCE... [options]",
     .summary = "Show the hottest functions of sessions, files or folders",
     .question = &report_question, .run = ctl__ask);

VERB(diff, .section = VERB_ANSWERS, .arguments = "[BASE] SOURCE [options]",
     .summary = "Compare two ranges, sources or labels, by each function's share",
     .question = &diff_question, .run = ctl__ask);

VERB(timeline, .section = VERB_ANSWERS, .arguments = "SOURCE... [options]",
     .summary = "Chart the hottest functions over time", .question = &timeline_question,
     .run = ctl__ask);

VERB(changes, .section = VERB_ANSWERS, .arguments = "SOURCE... [options]",
     .summary = "Find when a function's share or ratio moved, and what was deployed then",
     .question = &changes_question, .run = ctl__ask);
