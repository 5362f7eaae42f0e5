/* SPDX-License-Identifier: GPL-2.0-only */
/* What /proc tells of a thread that is off its CPU. Failures are negative errnos. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/buf.h"

struct blocked_thread {
	uint32_t cpu; /* the last that it ran on */
	/* In user space; 0 for a kernel thread, or without the right to trace it. */
	uint64_t sp, pc;
};

/* -EAGAIN if it is runnable, and -ESRCH if it has exited. */
int blocked__read(pid_t tid, struct blocked_thread *thread);

/* /proc gives a kernel stack as names. This has their addresses, and takes about 2 MiB. */
struct kernel_functions {
	struct buf entries;
	bool loaded;
};

void kernel_functions__load(struct kernel_functions *functions);
void kernel_functions__release(struct kernel_functions *functions);

/*
 * Its kernel frames, the innermost first, and their number. Without CAP_SYS_ADMIN that is only
 * the innermost, and none if the kernel's addresses are hidden. It loads the functions if need be.
 */
size_t blocked__kernel_stack(pid_t tid, struct kernel_functions *functions, uint64_t *frames,
			     size_t room);

/* Copies up to size bytes of its memory, as far as that is mapped. Gives their number. */
ssize_t blocked__copy_stack(pid_t tid, uint64_t sp, void *copy, size_t size);
