/* SPDX-License-Identifier: GPL-2.0-only */
/* What /proc/PID/stat says of a process, or of one of its threads. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "system/host/proc.h"

struct task_stat {
	pid_t pid, parent;
	char comm[COMM_SIZE];
	bool runnable, zombie;
	bool forked;  /* and it has not called exec since */
	bool exiting; /* it has begun to */
	uint32_t cpu; /* the last that it ran on */
	uint32_t nr_threads;
	uint64_t cpu_ticks;   /* with those of the children that it has reaped */
	uint64_t start_ticks; /* since the boot */
	uint64_t age;	      /* in nanoseconds; up to a tick too much */
	uint64_t resident_pages;
	/*
	 * The start and end of its code, and the start of its stack, which an exec changes and a
	 * fork does not. The kernel gives zeros in the middle of an exec and after an exit, and to
	 * one with no right 1 for the code.
	 */
	uint64_t layout[3];
};

/* These two give 0 or a negative errno. For a thread, the kernel does not add up the others. */
int task_stat__of_process(pid_t pid, struct task_stat *task);
int task_stat__of_thread(pid_t tid, struct task_stat *task);
/* False unless the process runs a program, and shows us its layout. */
bool task_stat__of_program(pid_t pid, struct task_stat *task);
/* False if the process has ended. A zombie leader stands for it while another thread runs. */
bool task_stat__of_living(pid_t pid, struct task_stat *task);
