/* SPDX-License-Identifier: GPL-2.0-only */
/* [clickhouse] and [pyroscope]. An outlet is a server to which perfrecd-upload sends summaries. */
#pragma once

#include <limits.h>

#include "base/url.h"
#include "config/conf_section.h"

enum outlet_kind {
	OUTLET_CLICKHOUSE,
	OUTLET_PYROSCOPE,
	NR_OUTLETS
};

/* Of its section, its member in status, its systemd credential and its files. */
extern const char *const outlet_names[NR_OUTLETS];

/* Text that is not set is empty. */
struct outlet_config {
	enum outlet_kind kind;
	bool on; /* there is such a section */
	struct url url;
	char url_text[URL_TEXT];
	char host[URL_HOST_MAX + 1];
	char tenant[URL_HOST_MAX + 1]; /* only Pyroscope's */
	char keys_file[PATH_MAX], ca_file[PATH_MAX];
	uint64_t interval, max_backoff;
};

int config_outlet__parse(struct outlet_config *config, enum outlet_kind kind,
			 const struct conf_section *section, const char *path, struct error *err);
