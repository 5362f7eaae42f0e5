/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Names a session's processes so that a pid is never mistaken for its reuse:
 *   {"boot_id": ID, "since": TICKS, "tasks": [{"pid": N, "start_time": TICKS}], "command": {...}}
 */
#pragma once

#include "base/json.h"
#include "record/spec/options.h"

/* command is the pid of a client's CMD, or 0. */
json_t *tasks__identify(const struct options *options, pid_t command);
/* False once the target, or the command that sets the session's length, has ended. */
bool tasks__alive(const json_t *identity);

/*
 * Points options at what is left of the target, for a worker that takes over from another, and
 * gives the command if one sets the length. Returns 0 or a negative errno.
 */
int tasks__retarget(const json_t *identity, struct options *options, pid_t *command);
