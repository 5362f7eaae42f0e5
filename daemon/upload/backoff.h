/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"

/*
 * How long to wait after so many failures in a row. Half of it is left to chance, so that a fleet
 * does not come back from an outage in step.
 */
static inline uint64_t backoff(uint64_t most, unsigned int failures)
{
	uint64_t half = MIN(SEC << MIN(failures - 1, 20), most) / 2;

	return half + (uint64_t)((double)random() / RAND_MAX * (double)half);
}
