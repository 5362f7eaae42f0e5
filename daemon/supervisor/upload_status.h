/* SPDX-License-Identifier: GPL-2.0-only */
/* The supervisor's part in upload: it tells retention, and reports in status. */
#pragma once

#include "store/sent.h"
#include "supervisor/supervisor.h"

/* The uploader holds a write lock on the first while it runs, and keeps the second up to date. */
#define UPLOAD_LOCK UPLOAD_DIR "/lock"
#define UPLOAD_REPORT UPLOAD_DIR "/status.json"
#define UPLOAD_REPORT_MAX (1 << 20)

/* Has retention follow the config that is now in force. */
void upload_status__configure(const struct supervisor *sup);
/* Gives the daemon's status the member "upload", if upload is on. */
void upload_status__add(json_t *daemon, const struct supervisor *sup);

/* One of the uploader's reports, or NULL. */
json_t *upload_status__read_report(const char *path);
/* {"state", "error", "cure"}. current is whether the report is for the config that is in force. */
json_t *upload_status__state(const struct supervisor *sup, const json_t *report, bool current,
			     uint64_t backlog);
