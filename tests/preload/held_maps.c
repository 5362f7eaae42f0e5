// SPDX-License-Identifier: GPL-2.0-only
/*
 * As if another process kept its memory map locked while HELD_WHILE exists: holds each opening of a
 * maps file in /proc and each read of a process's memory, and makes HELD_MARK.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static void hold(void)
{
	const char *flag = getenv("HELD_WHILE"), *mark = getenv("HELD_MARK");

	if (!flag || !mark || access(flag, F_OK))
		return;
	close(creat(mark, 0600));
	while (!access(flag, F_OK))
		usleep(10000);
}

FILE *fopen64(const char *path, const char *mode)
{
	if (!fnmatch("/proc/[0-9]*/maps", path, 0))
		hold();
	return ((__typeof__(&fopen64))dlsym(RTLD_NEXT, "fopen64"))(path, mode);
}

ssize_t process_vm_readv(pid_t pid, const struct iovec *ours, unsigned long nr_ours,
			 const struct iovec *theirs, unsigned long nr_theirs, unsigned long flags)
{
	hold();
	return syscall(SYS_process_vm_readv, pid, ours, nr_ours, theirs, nr_theirs, flags);
}
