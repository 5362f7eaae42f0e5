// SPDX-License-Identifier: GPL-2.0-only
/* Holds each opening of a maps file in /proc while HELD_WHILE exists, and makes HELD_MARK. */
#include <dlfcn.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

FILE *fopen64(const char *path, const char *mode)
{
	const char *flag = getenv("HELD_WHILE"), *mark = getenv("HELD_MARK");

	if (flag && mark && !fnmatch("/proc/[0-9]*/maps", path, 0) && !access(flag, F_OK)) {
		close(creat(mark, 0600));
		while (!access(flag, F_OK))
			usleep(10000);
	}
	return ((__typeof__(&fopen64))dlsym(RTLD_NEXT, "fopen64"))(path, mode);
}
