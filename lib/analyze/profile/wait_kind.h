/* SPDX-License-Identifier: GPL-2.0-only */
/* Tells what a thread was waiting for, by the names in its stack. */
#pragma once

#include "analyze/profile/profile.h"
#include "analyze/query/waits.h"
#include "perfdata/sample.h"

/* What is known of each of one profile's frames. It starts zeroed. */
struct wait_classifier {
	struct buf marks;
};

/*
 * Gives an enum wait_kind, or -ENOMEM. It also takes the scheduler's own frames off the stack's
 * inner end, as every wait has those.
 */
int wait_classifier__classify(struct wait_classifier *classifier, const struct profile *profile,
			      const struct sample *sample, uint32_t *frames, int *depth);
void wait_classifier__release(struct wait_classifier *classifier);
