// SPDX-License-Identifier: GPL-2.0-only
/* The config file. */
#include <string.h>

#include "config/config.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(config__free) struct config *config = NULL;
	struct error err;

	if (!config__parse(&config, (const char *)data, size, &err))
		json_decref(config__to_json(config));
	else if (strncmp(err.cause, "config:", strlen("config:")) != 0)
		abort();
	return 0;
}
