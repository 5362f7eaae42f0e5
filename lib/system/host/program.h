/* SPDX-License-Identifier: GPL-2.0-only */
/* One run of a program: from a process's fork or exec to its next exec. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct program_run {
	pid_t parent;
	bool forked;	      /* and it has not called exec since */
	bool running;	      /* it has not begun to exit */
	uint64_t start_ticks; /* of the process, since the boot */
	uint64_t age;	      /* of the process, in nanoseconds; up to a tick too much */
	/* The addresses of its code and stack, which an exec changes and a fork does not. */
	uint64_t layout[3];
};

/* False if the process has gone, and run is untouched; or is a zombie, or hides its addresses. */
bool program_run__read(pid_t pid, struct program_run *run);
