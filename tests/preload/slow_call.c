// SPDX-License-Identifier: GPL-2.0-only
/*
 * Holds up a process, as a busy host would. If the file HOLD_CLOSEFROM or HOLD_UNLINK exists, the
 * next such call renames it to NAME.held, and waits until that is deleted.
 */
#include <dlfcn.h>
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

int unlinkat(int dir, const char *name, int flags)
{
	if (strstr(name, ".perf.data") && !strstr(name, ".open"))
		hold("HOLD_UNLINK");
	return NEXT(unlinkat)(dir, name, flags);
}
