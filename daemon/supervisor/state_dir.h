/* SPDX-License-Identifier: GPL-2.0-only */
/* Makes, opens and locks the state directory. */
#pragma once

#include "supervisor/supervisor.h"

/* Sets the supervisor's paths and descriptors. It waits a moment for a daemon that is dying. */
int state_dir__open(struct supervisor *sup, const char *path, struct error *err);
/* The same for whatever is at that path now, with no wait. A failure leaves it unlocked. */
int state_dir__reopen(struct supervisor *sup, struct error *err);

/* Whether its path still leads to the directories that are open, and to the lock that is held. */
bool state_dir__is_in_place(const struct supervisor *sup);
bool state_dir__is_locked(const struct supervisor *sup);
