/* SPDX-License-Identifier: GPL-2.0-only */
/* Makes, opens and locks the state directory, and does so anew if it is deleted or moved. */
#pragma once

#include "supervisor/supervisor.h"

/* Sets the supervisor's paths and descriptors. It waits a moment for a daemon that is dying. */
int state_dir__open(struct supervisor *sup, const char *path, struct error *err);

typedef void state_dir_checked(struct supervisor *sup);

/* checked is called after each look, with the outcome in the supervisor's state_error. */
void state_dir__watch(struct supervisor *sup, state_dir_checked *checked);
/* Looks now, for a caller that cannot wait for the watch to notice. */
int state_dir__check(struct supervisor *sup, struct error *err);
