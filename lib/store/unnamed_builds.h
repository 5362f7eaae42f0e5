/* SPDX-License-Identifier: GPL-2.0-only */
/* The builds that a history has unnamed functions of, and what .debug keeps to name them. */
#pragma once

#include "code/binaries/inventory.h"

#define MAX_UNNAMED_BUILDS 4096

/* What the summarizer tells the others, so that they need no database. The newest come first. */
struct unnamed_builds {
	size_t count;
	struct unnamed_build {
		struct build_id id;
		uint8_t needs_binary; /* it was missing, or only it can tell its debug file */
	} items[MAX_UNNAMED_BUILDS];
};

/* Past the most, it is left out. */
void unnamed_builds__add(struct unnamed_builds *builds, struct unnamed_build build);
/* For a session's directory. Gives 0 or a negative errno. */
int unnamed_builds__write(const struct unnamed_builds *builds, const char *path);

/* Sets spared in the entries that the histories beside .debug need, as far as there is room. */
int unnamed_builds__spare(struct inventory *inventory);
