/* SPDX-License-Identifier: GPL-2.0-only */
/* Where a running systemd unit's processes are, on any layout of cgroups. */
#pragma once

#include "system/host/cgroup.h"

struct unit_place {
	char directory[PATH_MAX];
	bool takes_events; /* it is in the hierarchy that perf events use */
	bool of_user;	   /* a user's manager runs it, not the system's */
};

/*
 * A name with no type is a service. A user's unit counts only if it is the one of that name, and
 * the system has none installed. A container's never does.
 */
int unit__locate(const char *root, const char *unit, struct unit_place *place, struct error *err);
