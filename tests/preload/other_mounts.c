// SPDX-License-Identifier: GPL-2.0-only
/* Makes the file $MOUNTS the list of mounts. */
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>

FILE *setmntent(const char *path, const char *mode)
{
	return fopen(getenv("MOUNTS") ?: path, mode);
}
