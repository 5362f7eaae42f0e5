/* SPDX-License-Identifier: GPL-2.0-only */
/* Times and spans are nanoseconds in a uint64_t throughout. */
#pragma once

#include <stdint.h>
#include <time.h>

#define USEC UINT64_C(1000)
#define MSEC UINT64_C(1000000)
#define SEC UINT64_C(1000000000)

static inline uint64_t clock__nanoseconds(struct timespec time)
{
	return time.tv_sec * SEC + time.tv_nsec;
}

static inline uint64_t clock__now(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return clock__nanoseconds(now);
}

static inline struct timespec clock__timespec(uint64_t time)
{
	return (struct timespec){ .tv_sec = time / SEC, .tv_nsec = time % SEC };
}

/*
 * How far a time namespace puts our CLOCK_MONOTONIC ahead of the host's, with wrap-around. perf
 * events know no namespace, and keep the host's.
 */
uint64_t clock__namespace_offset(void);

/* One moment by two clocks, which may have been read as much as uncertainty apart. */
struct clock_pair {
	uint64_t wall, monotonic, uncertainty;
};

struct clock_pair clock__pair(void);
