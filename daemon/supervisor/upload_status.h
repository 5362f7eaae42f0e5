/* SPDX-License-Identifier: GPL-2.0-only */
/* The supervisor's part in upload: it tells retention, and reports in status. */
#pragma once

#include "store/sent.h"
#include "supervisor/supervisor.h"

/* The uploader holds a write lock on this while it runs. */
#define UPLOAD_LOCK UPLOAD_DIR "/lock"

/* Of the file that the uploader keeps up to date for a destination. */
void upload_status__report_path(char path[PATH_MAX], const char *state_dir, enum section_kind kind);
/* Has retention follow the config that is now in force. */
void upload_status__configure(const struct supervisor *sup);
/* Gives the daemon's status a member for each destination that the config has. */
void upload_status__add(json_t *daemon, const struct supervisor *sup);
