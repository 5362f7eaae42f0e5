/* SPDX-License-Identifier: GPL-2.0-only */
/* The daemon's side of each verb. */
#pragma once

#include "supervisor/socket/server.h"

/* context is the supervisor. */
server_handler requests__handle;
/* The same, but it refuses every verb but status. */
server_handler requests__handle_status;
