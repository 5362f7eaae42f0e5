/* SPDX-License-Identifier: GPL-2.0-only */
/* Tells what a thread was waiting for, by the names in its stack. */
#pragma once

#include "analyze/profile/profile.h"
#include "analyze/query/waits.h"
#include "perfdata/sample.h"

/*
 * Gives an enum wait_kind, or -ENOMEM. It also takes the scheduler's own frames off the stack's
 * inner end, as every wait has those. known starts empty, and keeps what is learnt of the
 * profile's frames.
 */
int wait_kind__of(struct buf *known, const struct profile *profile, const struct sample *sample,
		  uint32_t *frames, int *depth);
