/* SPDX-License-Identifier: GPL-2.0-only */
/* The store's keys, from a file in any of the forms that people keep them in. */
#pragma once

#include "config/config_upload.h"

#define KEYS_FILE_MAX 65536

struct keys {
	char id[256], secret[256];
	char token[8192]; /* empty unless the keys are temporary */
};

/* profile may be empty. No error repeats anything that the file holds. */
int keys__parse(struct keys *keys, const char *path, const char *text, size_t size,
		const char *profile, struct error *err);
/* From keys-file, or else from the systemd credential. */
int keys__load(struct keys *keys, const struct upload_config *config, struct error *err);
