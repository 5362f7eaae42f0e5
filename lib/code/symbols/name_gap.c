// SPDX-License-Identifier: GPL-2.0-only
#include "code/symbols/name_gap.h"

static const struct cause_text texts[NR_NAME_GAPS] = {
	[NAME_KNOWN] = { "named", "the address has a name", "none is needed" },
	[NAME_NO_MAP] = { "no-map", "the address is in no known mapping",
			  "if records were lost, enlarge the rings with -m" },
	[NAME_NO_BINARY] = { "no-binary", "a binary is missing, damaged or of another build",
			     "keep the .debug directory with the recordings, or set "
			     "DEBUGINFOD_URLS" },
	[NAME_STRIPPED] = { "stripped", "a binary has no symbol there, as when it is stripped",
			    "install its debug package, or set DEBUGINFOD_URLS" },
	[NAME_NOT_LISTED] = { "not-listed", "a runtime has not listed its generated code",
			      "none, unless it has a switch to write a perf map or a jitdump" },
	[NAME_KERNEL_HIDDEN] = { "kernel-hidden", "the kernel's symbols were hidden or not saved",
				 "record through the service, or with sudo" },
	[NAME_UNCHECKED] = { "unchecked", "the name of a runtime's function was not read in time",
			     "lower -F if the recorder was behind; else none, as the runtime had "
			     "freed the function" },
	[NAME_REUSED] = { "reused",
			  "generated code was replaced, and its perf map does not say when",
			  "have the runtime write a jitdump" },
	[NAME_NOT_READ] = { "not-read", "the generated code of Java or Node.js was not read",
			    "record with --call-graph auto, in perfrecd" },
};

const struct cause_text *name_gap__text(enum name_gap gap)
{
	return &texts[gap];
}
