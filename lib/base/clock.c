// SPDX-License-Identifier: GPL-2.0-only
#include "base/clock.h"

#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/io.h"

#define PAIR_TRIES 8
#define GOOD_PAIR (20 * USEC)

uint64_t clock__namespace_offset(void)
{
	struct stat own, children;
	long long seconds;
	char text[256], *at;

	/* The file tells of our children's namespace, which we are not in if we have made it. */
	if (stat("/proc/self/ns/time", &own) ||
	    stat("/proc/self/ns/time_for_children", &children) || own.st_ino != children.st_ino ||
	    io__read_line(text, sizeof(text), "/proc/self/timens_offsets"))
		return 0;
	/* The first line is "monotonic SECONDS NANOSECONDS". */
	seconds = strtoll(text + strcspn(text, " "), &at, 10);
	return (uint64_t)seconds * SEC + strtoull(at, NULL, 10);
}

struct clock_pair clock__pair(void)
{
	struct clock_pair best = { .uncertainty = UINT64_MAX };

	for (int i = 0; i < PAIR_TRIES && best.uncertainty > GOOD_PAIR; i++) {
		uint64_t before = clock__now(CLOCK_MONOTONIC), wall = clock__now(CLOCK_REALTIME);
		uint64_t uncertainty = (clock__now(CLOCK_MONOTONIC) - before) / 2;

		if (uncertainty < best.uncertainty)
			best = (struct clock_pair){ wall, before + uncertainty, uncertainty };
	}
	return best;
}
