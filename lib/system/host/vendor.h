/* SPDX-License-Identifier: GPL-2.0-only */
/* The CPU makers' names for events. libpfm4 is large, so it is loaded only for a while. */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct vendor;

struct vendor_event {
	uint32_t type;
	uint64_t config[3];
	bool exclude_user, exclude_kernel;
};

/* NULL if libpfm4 is not installed. A process has one at a time. */
struct vendor *vendor__open(void);
void vendor__close(struct vendor *vendor);

/*
 * Encodes "inst_retired.any_p" or "skl::INST_RETIRED:ANY_P:c=1". Returns 0, -ENOENT if there is
 * no such event, or -EINVAL with the reason if what follows the event is wrong.
 */
int vendor__encode(const struct vendor *vendor, const char *name, struct vendor_event *event,
		   const char **reason);

/* Returns 0 to go on; anything else ends the walk and is returned. */
typedef int vendor_fn(void *context, const char *name, const char *description);
/* Visits this CPU's core events as "event.umask", in lower case. */
int vendor__walk(const struct vendor *vendor, vendor_fn *visit, void *context);
