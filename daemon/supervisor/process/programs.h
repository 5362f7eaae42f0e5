/* SPDX-License-Identifier: GPL-2.0-only */
/* Where the programs are that the supervisor and perfrecd-ctl run. */
#pragma once

#include <limits.h>

/* Beside our own binary in a build tree, and in LIBEXECDIR once installed. Fails with errno set. */
int program__find(const char *name, char path[PATH_MAX]);
