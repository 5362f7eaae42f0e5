/* SPDX-License-Identifier: GPL-2.0-only */
/* The child that opens files for a confined process, and the calls that reach it. */
#pragma once

#include "system/sandbox/sandbox.h"

/* The child ends when this process does, and exit() waits for it. */
int broker__start(const struct broker *broker);

/* As openat(), but gives a negative errno. Fit for a handler of the thread's own SIGSYS. */
int broker__open(int dir, const char *path, int flags);
