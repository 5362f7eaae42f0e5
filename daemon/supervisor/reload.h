/* SPDX-License-Identifier: GPL-2.0-only */
/* Brings the sessions into line with the config, touching only those that differ from it. */
#pragma once

#include "supervisor/supervisor.h"

/* changes is {"started": NAMES, "restarted": NAMES, "stopped": NAMES}. err is NULL on success. */
typedef void reload_done(void *context, json_t *changes, const struct error *err);

/* Calls done once, perhaps at once, when the sessions have answered. It logs the outcome. */
void reload__run(struct supervisor *sup, reload_done *done, void *context);
/* The same for the stored sessions, before any of them has a worker. */
void reload__adopt_at_start(struct supervisor *sup);

/* Checks that this host knows the events of each session that old, which may be NULL, lacks. */
int reload__check_events(const struct config *config, const struct config *old, const char *path,
			 struct error *err);
/* Logs the limits of the config, or of the named session, that have no unit. */
void reload__warn(const char *name, const struct buf *ignored_limits);
