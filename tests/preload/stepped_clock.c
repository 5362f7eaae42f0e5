// SPDX-License-Identifier: GPL-2.0-only
/* Puts the wall clock ahead by as many seconds as the link $CLOCK_STEP has for its target. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *now)
{
	const char *link = getenv("CLOCK_STEP");
	char seconds[32] = "";

	if (syscall(SYS_clock_gettime, clock, now))
		return -1;
	if (clock == CLOCK_REALTIME && link && readlink(link, seconds, sizeof(seconds) - 1) > 0)
		now->tv_sec += strtol(seconds, NULL, 10);
	return 0;
}
