/* SPDX-License-Identifier: GPL-2.0-only */
/* Work that may wait for the disk, done in a child so that the supervisor's loop goes on. */
#pragma once

#include "base/json.h"
#include "supervisor/process/rights.h"

/* In the child, on a copy of the supervisor's memory. It may fill in the object result. */
typedef int job_work(void *context, json_t *result, struct error *err);
/* In the supervisor, exactly once, perhaps before job__run() returns. err is NULL on success. */
typedef void job_done(void *context, json_t *result, const struct error *err);

/* Returns the child's pid, or 0 if done has been called already. */
pid_t job__run(job_work *work, job_done *done, enum role role, void *context);
