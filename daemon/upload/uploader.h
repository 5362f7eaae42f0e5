/* SPDX-License-Identifier: GPL-2.0-only */
/* Sends what the state directory holds, and then each file as it comes. */
#pragma once

#include "config/config_upload.h"

/* Returns only if it cannot start. A signal may end it at any moment: it leaves nothing torn. */
int uploader__run(const struct upload_config *config, const char *state_dir, int state_fd,
		  struct error *err);
