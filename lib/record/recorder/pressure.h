/* SPDX-License-Identifier: GPL-2.0-only */
/* Decides when the host's pressure stall figures (PSI) call for a snapshot. */
#pragma once

#include "record/spec/options.h"

struct pressure {
	const struct options *options;
	uint64_t *stalled; /* for each trigger, its total at the last check */
	uint64_t checked;
	uint64_t quiet_until;
};

int pressure__start(struct pressure *pressure, const struct options *options, uint64_t now,
		    struct error *err);
void pressure__release(struct pressure *pressure);

/* The trigger whose threshold the last second passed, outside a cool-down, or NULL. */
const struct trigger_option *pressure__check(struct pressure *pressure, uint64_t now,
					     unsigned int *percent);
