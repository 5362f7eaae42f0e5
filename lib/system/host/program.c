// SPDX-License-Identifier: GPL-2.0-only
#include "system/host/program.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/io.h"

#define EXITING 0x4
#define FORKED_WITHOUT_EXEC 0x40

/* Fields of /proc/PID/stat. */
enum {
	STAT_STATE = 3,
	STAT_PARENT,
	STAT_FLAGS = 9,
	STAT_START_TIME = 22,
	STAT_START_CODE = 26,
	STAT_END_CODE,
	STAT_START_STACK
};

bool program_run__read(pid_t pid, struct program_run *run)
{
	uint64_t fields[STAT_START_STACK + 1] = { 0 }, start, now;
	char text[1024], *rest;

	if (io__read_line(text, sizeof(text), "/proc/%d/stat", pid) || !(rest = strrchr(text, ')')))
		return false;
	strsep(&rest, " ");
	for (size_t i = STAT_STATE; rest && i < ARRAY_SIZE(fields); i++)
		fields[i] = strtoull(strsep(&rest, " "), NULL, 10);
	start = fields[STAT_START_TIME] * (SEC / sysconf(_SC_CLK_TCK));
	now = clock__now(CLOCK_BOOTTIME);
	*run = (struct program_run){
		.parent = (pid_t)fields[STAT_PARENT],
		.forked = fields[STAT_FLAGS] & FORKED_WITHOUT_EXEC,
		.running = !(fields[STAT_FLAGS] & EXITING),
		.start_ticks = fields[STAT_START_TIME],
		.age = now - MIN(start, now),
		.layout = { fields[STAT_START_CODE], fields[STAT_END_CODE],
			    fields[STAT_START_STACK] },
	};
	return fields[STAT_START_STACK];
}
