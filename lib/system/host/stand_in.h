/* SPDX-License-Identifier: GPL-2.0-only */
/* The PMUs that Linux would show for a CPU that is not here, but for those outside its cores. */
#pragma once

#include <linux/perf_event.h>

#include "system/host/vendor.h"

/* Each kind of core has every CPU. Returns 0 or -ENOMEM; release them either way. */
int stand_in__pmus(struct pmus *pmus, const struct vendor *vendor);
/* Whether Linux would open the group there, with all its counters free. */
bool stand_in__opens(const struct pmus *pmus, const struct vendor *vendor,
		     const struct perf_event_attr *attrs, size_t nr_attrs);
