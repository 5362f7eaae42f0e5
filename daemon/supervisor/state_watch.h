/* SPDX-License-Identifier: GPL-2.0-only */
/* Makes the state directory anew when it has been deleted or moved. */
#pragma once

#include "supervisor/supervisor.h"

typedef void state_watch_checked(struct supervisor *sup);

/* checked is called after each look, with the outcome in the supervisor's state_error. */
void state_watch__start(struct supervisor *sup, state_watch_checked *checked);
/* Looks now, for a caller that cannot wait for the watch to notice. */
int state_watch__check(struct supervisor *sup, struct error *err);
