/* SPDX-License-Identifier: GPL-2.0-only */
/* Runs the programs that have a network, each while the config has its section. */
#pragma once

#include "supervisor/supervisor.h"

/*
 * Starts, restarts and stops them to suit the config that is in force, and adds a sentence to
 * notes for each section that differs from old's. Both may be NULL.
 */
void companions__update(struct supervisor *sup, const struct config *old, json_t *notes);
/* Replaces one, if it runs. */
void companions__restart(size_t which);
/* An array of {"name", "pid", "restarts", "error"}, for those that the config asks for. */
json_t *companions__status(const struct supervisor *sup);
