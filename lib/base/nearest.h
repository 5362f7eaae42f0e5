/* SPDX-License-Identifier: GPL-2.0-only */
/* Picks, from the names that exist, the one that a mistyped name most likely meant. */
#pragma once

#include "base/error.h"

#define NEAREST_MAX 128

struct nearest {
	const char *typed;
	char best[NEAREST_MAX]; /* empty while no name is near enough */
	unsigned int distance;
};

void nearest__offer(struct nearest *nearest, const char *name);
