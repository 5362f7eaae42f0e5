/* SPDX-License-Identifier: GPL-2.0-only */
/* A question on the command line: sessions by name, progress, Ctrl-C and the sandbox. */
#pragma once

#include "ctl/common/ctl.h"
#include "ctl/question/question.h"

/* All of a verb that only asks. */
int ctl__ask(const struct ctl *ctl, int argc, char **argv, struct error *err);

/* After parsing: finds the sources, opens any question->outfile, and enters the sandbox. */
int ctl__prepare_question(const struct ctl *ctl, struct question *question, struct error *err);

/* Adds files, folders and sessions by name; there must be one. From here on Ctrl-C is caught. */
int ctl__query_sources(const struct ctl *ctl, struct query *query, int count, char **sources,
		       struct error *err);
