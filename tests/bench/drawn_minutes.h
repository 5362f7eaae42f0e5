/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Minutes of a busy host at 99 Hz, drawn from a recording with {cpu-clock,...}:S. Each has a mix of
 * the recording's seconds of its own, and is summed as the summarizer does it.
 */
#pragma once

#include "analyze/history/history.h"
#include "analyze/profile/profile.h"

#define MINUTE (60 * SEC)

/* check() ends the program with it, unless ret is 0. */
extern struct error err;
void check(int ret);

/* By the second. It lasts as long as the program. */
const struct profile *load_recording(const char *folder);
/* Gives the samples of them all. The last minute stays open. */
uint64_t add_minutes(struct history *history, const struct profile *recording, unsigned int cpus,
		     struct range range);
