/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The recorder's side of upload, which all its processes share through one small file in the state
 * directory. It is rewritten in place, so it can be kept on a full disk.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct upload_state {
	uint64_t destination;	 /* stands for endpoint, bucket and prefix; 0 if upload is off */
	uint64_t deleted_unsent; /* files that retention took before they were uploaded */
};

/* All zeros if upload has never been on. */
struct upload_state upload_state__read(const char *state_dir);
/* Returns 0 or a negative errno. */
int upload_state__set_destination(const char *state_dir, uint64_t destination);
int upload_state__count_unsent(const char *state_dir, uint64_t files, struct error *err);
