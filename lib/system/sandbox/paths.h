/* SPDX-License-Identifier: GPL-2.0-only */
/* Carries out a confined process's system calls on paths, with the broker's help. */
#pragma once

#include <seccomp.h>

/* Has the filter trap those calls, and handles the traps. Gives 0 or a negative errno. */
int paths__divert(scmp_filter_ctx filter);
