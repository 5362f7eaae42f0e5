/* SPDX-License-Identifier: GPL-2.0-only */
/* Tells whether a chain of frame pointers has come as far as one can. */
#pragma once

#include "code/symbols/symbols.h"

enum entry_verdict {
	ENTRY_NO,
	ENTRY_YES,     /* the code starts a program, a thread or a coroutine */
	ENTRY_SWITCH,  /* it is the first on its stack, but has callers on another */
	ENTRY_UNKNOWN, /* the binary cannot be read */
};

enum entry_verdict binary__is_entry(struct binary *binary, uint64_t address, uint64_t map_start,
				    uint64_t map_offset);
