// SPDX-License-Identifier: GPL-2.0-only
#include "supervisor/process/programs.h"

#include <libgen.h>

#include "base/cleanup.h"

int program__find(const char *name, char path[PATH_MAX])
{
	char exe[PATH_MAX / 2] = "";
	const char *directory;

	snprintf(path, PATH_MAX, "/proc/self/exe");
	if (readlink(path, exe, sizeof(exe) - 1) < 0)
		return -errno;
	directory = dirname(exe);
	snprintf(path, PATH_MAX, "%s/%s", directory, name);
	if (access(path, F_OK))
		snprintf(path, PATH_MAX, "%s/" SBINDIR_TO_LIBEXECDIR "/%s", directory, name);
	if (access(path, F_OK))
		snprintf(path, PATH_MAX, "%s/" BINDIR_TO_LIBEXECDIR "/%s", directory, name);
	return 0;
}
