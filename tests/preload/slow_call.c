// SPDX-License-Identifier: GPL-2.0-only
/*
 * Holds up a process, as a busy host would. If the file HOLD_CLOSEFROM, HOLD_UNLINK or
 * HOLD_OPEN_MEM exists, the next such call renames it to NAME.held, and waits until that is
 * deleted.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NEXT(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

enum {
	PAUSE_US = 10000
};

static void hold(const char *variable)
{
	const char *armed = getenv(variable);
	char held[4096];

	if (!armed)
		return;
	snprintf(held, sizeof(held), "%s.held", armed);
	if (rename(armed, held))
		return;
	while (!access(held, F_OK))
		usleep(PAUSE_US);
}

void closefrom(int first)
{
	hold("HOLD_CLOSEFROM");
	NEXT(closefrom)(first);
}

int open64(const char *path, int flags, ...)
{
	mode_t mode = 0;
	va_list rest;

	va_start(rest, flags);
	if (flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE)
		mode = va_arg(rest, mode_t);
	va_end(rest);
	if (!strncmp(path, "/proc/", strlen("/proc/")) && !strcmp(basename(path), "mem"))
		hold("HOLD_OPEN_MEM");
	return NEXT(open64)(path, flags, mode);
}

int unlinkat(int dir, const char *name, int flags)
{
	if (strstr(name, ".perf.data") && !strstr(name, ".open"))
		hold("HOLD_UNLINK");
	return NEXT(unlinkat)(dir, name, flags);
}
