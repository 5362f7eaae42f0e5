/* SPDX-License-Identifier: GPL-2.0-only */
/* The progress line and Ctrl-C, for verbs that may read for long. */
#pragma once

#include "analyze/query/query.h"

struct observer ctl__observer(void);
/* The first SIGINT or SIGTERM then asks for a clean stop, and a second one kills. */
void ctl__catch_interrupts(void);
/* Gives -EINTR, with err set, once SIGINT or SIGTERM has come; else 0. For a verb's own loops. */
int ctl__interrupted(struct error *err);
/* Takes the progress line off the terminal. */
void ctl__end_progress(void);
