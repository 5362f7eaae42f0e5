/* SPDX-License-Identifier: GPL-2.0-only */
/* libpfm4's names for events, tried after perf's. It is large, so it is loaded only for a while. */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct pfm;

struct pfm_encoding {
	uint32_t type;
	uint64_t config[3];
	bool exclude_user, exclude_kernel;
};

/* NULL if libpfm4 is not installed. A process has one at a time. */
struct pfm *pfm__open(void);
void pfm__close(struct pfm *pfm);

/*
 * Encodes "inst_retired.any_p" or "skl::INST_RETIRED:ANY_P:c=1". Returns 0, -ENOENT if there is
 * no such event, or -EINVAL with the reason if what follows the event is wrong.
 */
int pfm__encode(const struct pfm *pfm, const char *name, struct pfm_encoding *event,
		const char **reason);

/* Returns 0 to go on; anything else ends the walk and is returned. */
typedef int pfm_fn(void *context, const char *name, const char *description);
/* Visits this CPU's core events as "event.umask", in lower case. */
int pfm__walk(const struct pfm *pfm, pfm_fn *visit, void *context);
