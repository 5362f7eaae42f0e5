/* SPDX-License-Identifier: GPL-2.0-only */
/* The [upload] section. The supervisor checks it, and perfrecd-upload acts on it. */
#pragma once

#include <limits.h>
#include <stdint.h>

#include "base/url.h"
#include "config/conf_section.h"

enum {
	UPLOAD_NAME_MAX = URL_HOST_MAX,
	UPLOAD_PREFIX_MAX = 512
};

/* Text that is not set is empty. */
struct upload_config {
	bool on; /* there is such a section */
	bool plain_http;
	char authority[URL_TEXT]; /* the endpoint's HOST[:PORT] */
	char bucket[UPLOAD_NAME_MAX + 1];
	char prefix[UPLOAD_PREFIX_MAX + 1]; /* with no slash at either end */
	char region[UPLOAD_NAME_MAX + 1];
	char host[UPLOAD_NAME_MAX + 1];
	char hosts_folder[UPLOAD_NAME_MAX + 1];
	char profile[UPLOAD_NAME_MAX + 1];
	char keys_file[PATH_MAX], ca_file[PATH_MAX];
	bool virtual_host;
	uint64_t part_size, max_backoff;
};

int config_upload__parse(struct upload_config *config, const struct conf_section *section,
			 const char *path, struct error *err);
int config_upload__check(const struct conf_section *section, const char *path, struct error *err);

/* A number that changes with the endpoint, the bucket and the prefix; 0 if upload is off. */
uint64_t config_upload__destination(const struct upload_config *config);
