/* SPDX-License-Identifier: GPL-2.0-only */
/* The members "clickhouse" and "pyroscope" of status, from the reports that the uploader keeps. */
#pragma once

#include "base/json.h"
#include "config/config_outlet.h"
#include "store/sent.h"

struct supervisor;

void outlet_status__path(char path[PATH_MAX], const char *state_dir, enum outlet_kind kind);
/* Adds those that the config has. */
void outlet_status__add(json_t *daemon, const struct supervisor *sup);
