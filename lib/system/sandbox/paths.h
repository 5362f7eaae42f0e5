/* SPDX-License-Identifier: GPL-2.0-only */
/* Carries out a confined process's system calls on paths, with the broker's help. */
#pragma once

/* Takes the signal that the filter raises for them. Gives 0 or a negative errno. */
int paths__handle_traps(void);
