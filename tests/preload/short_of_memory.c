// SPDX-License-Identifier: GPL-2.0-only
/*
 * Fails allocation number $FAIL_MAIN of the main thread, or number $FAIL_OTHER of the others
 * together, and then makes the directory $FAIL_DONE. The program's children are left alone.
 */
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): glibc's own names. */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static long left[2];
static pid_t program;

__attribute__((constructor)) static void begin(void)
{
	left[0] = strtol(getenv("FAIL_MAIN") ?: "0", NULL, 10);
	left[1] = strtol(getenv("FAIL_OTHER") ?: "0", NULL, 10);
	unsetenv("LD_PRELOAD");
	program = getpid();
}

static bool fails(void)
{
	if (getpid() != program ||
	    __atomic_sub_fetch(&left[gettid() != program], 1, __ATOMIC_RELAXED))
		return false;
	mkdir(getenv("FAIL_DONE"), 0700);
	errno = ENOMEM;
	return true;
}

void *malloc(size_t size)
{
	return fails() ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
	return fails() ? NULL : __libc_calloc(count, size);
}

void *realloc(void *old, size_t size)
{
	return fails() ? NULL : __libc_realloc(old, size);
}
