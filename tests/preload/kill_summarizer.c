// SPDX-License-Identifier: GPL-2.0-only
/*
 * Kills a process and its children at the KILL_STEP'th change that any of them makes to a file,
 * with half of a write done. Without KILL_STEP, it names each step on stderr.
 */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static long *steps, fatal;

__attribute__((constructor)) static void begin(void)
{
	steps = mmap(NULL, sizeof(*steps), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	fatal = getenv("KILL_STEP") ? strtol(getenv("KILL_STEP"), NULL, 10) : 0;
}

static void step(const char *call)
{
	if (!fatal)
		fprintf(stderr, "step %s\n", call);
	else if (++*steps >= fatal)
		raise(SIGKILL);
}

#define NEXT(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

ssize_t pwrite64(int fd, const void *data, size_t size, off64_t offset)
{
	/* The kernel copies a page at a time, and looks for signals in between. */
	if (*steps + 1 == fatal && offset % 4096 + size > 4096)
		NEXT(pwrite64)(fd, data, 4096 - offset % 4096, offset);
	step("write");
	return NEXT(pwrite64)(fd, data, size, offset);
}

int ftruncate64(int fd, off64_t size)
{
	step("truncate");
	return NEXT(ftruncate64)(fd, size);
}

int fdatasync(int fd)
{
	step("sync");
	return NEXT(fdatasync)(fd);
}

int fsync(int fd)
{
	step("sync");
	return NEXT(fsync)(fd);
}

int unlinkat(int dir, const char *path, int flags)
{
	step("unlink");
	return NEXT(unlinkat)(dir, path, flags);
}

int renameat(int from_dir, const char *from, int to_dir, const char *to)
{
	step("rename");
	return NEXT(renameat)(from_dir, from, to_dir, to);
}
