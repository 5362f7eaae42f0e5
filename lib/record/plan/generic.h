/* SPDX-License-Identifier: GPL-2.0-only */
/* The events that have the same name on every machine: hardware, cache and software. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct generic_event {
	char name[48];
	uint32_t type;
	uint64_t config;
};

/* Takes any of perf's spellings, in any letter case, and gives that spelling in perf's case. */
bool generic__find(const char *name, struct generic_event *event);
/* Steps through the events, from *index = 0, under their usual names. */
bool generic__next(size_t *index, struct generic_event *event);
