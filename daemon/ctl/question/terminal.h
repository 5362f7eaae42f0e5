/* SPDX-License-Identifier: GPL-2.0-only */
/* A question on the command line: its help, sessions by name, progress, Ctrl-C and the sandbox. */
#pragma once

#include "ctl/common/ctl.h"
#include "ctl/question/question.h"

/* For a verb's more_help, and for its help. */
extern const char selection_help[];

#define BY_HELP                                                                                \
	"  -s, --by LIST       function (the default), line, binary, process, thread, comm,\n" \
	"                      cgroup, host, pmu, wait, stack or label:KEY\n"                  \
	"  -n, --limit ROWS    show this many rows; 0 for all\n"                               \
	"  --children          count a sample for every function on its stack\n"
#define CALLS_HELP                                                  \
	"  --callers FUNCTION  the rows are those that called it\n" \
	"  --callees FUNCTION  the rows are those that it called\n"
#define CSV_HELP "  --csv               print the table as CSV\n"

/* All of a verb that only asks. */
int ctl__ask(const struct ctl *ctl, const struct question_type *type, int argc, char **argv,
	     struct error *err);

/* Its steps, for the others. argv is the verb's. */
int ctl__read_question(struct question *question, int argc, char **argv, struct error *err);
/* Finds the sources, opens question->outfile if there is one, and enters the sandbox. */
int ctl__prepare_question(const struct ctl *ctl, struct question *question, struct error *err);

/* All time, no filter, and an observer that shows progress on a terminal and obeys Ctrl-C. */
struct query ctl__new_query(void);
/* Adds files, folders and sessions by name; there must be one. From here on Ctrl-C is caught. */
int ctl__query_sources(const struct ctl *ctl, struct query *query, int count, char **sources,
		       struct error *err);
