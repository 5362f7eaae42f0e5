// SPDX-License-Identifier: GPL-2.0-only
/* Makes any libperf end a pass as those from before November 2026 do: what is unread is skipped. */
#include <perf/mmap.h>
#include <unistd.h>

void skip_unread(struct perf_mmap *map) __asm__("__wrap_perf_mmap__read_done");

void skip_unread(struct perf_mmap *map)
{
	/* As if preempted here, so that a workload on the same CPU gets to write too. */
	usleep(1000);
	perf_mmap__read_init(map);
	while (perf_mmap__read_event(map))
		;
}
