/* SPDX-License-Identifier: GPL-2.0-only */
/* Why an address has no function name. */
#pragma once

#include "code/unwind/cut.h"

enum name_gap {
	NAME_KNOWN,
	NAME_NO_MAP,
	NAME_NO_BINARY,
	NAME_STRIPPED,
	NAME_NOT_LISTED,
	NAME_KERNEL_HIDDEN,
	NAME_UNCHECKED,
	NAME_REUSED,
	NAME_NOT_READ,
	NR_NAME_GAPS
};

const struct cause_text *name_gap__text(enum name_gap gap);
