/* SPDX-License-Identifier: GPL-2.0-only */
/* Why an address has no function name. */
#pragma once

enum name_gap {
	NAME_KNOWN,
	NAME_NO_MAP,
	NAME_NO_BINARY,
	NAME_STRIPPED,
	NAME_NOT_LISTED,
	NAME_KERNEL_HIDDEN,
	NAME_UNCHECKED,
	NAME_REUSED,
	NR_NAME_GAPS
};

struct name_gap_text {
	const char *key;   /* for JSON and summaries, such as "stripped" */
	const char *cause; /* these two are clauses, with no capital and no full stop */
	const char *cure;
};

const struct name_gap_text *name_gap__text(enum name_gap gap);
