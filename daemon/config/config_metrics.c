// SPDX-License-Identifier: GPL-2.0-only
/* The [metrics] section of the config. */
#include "config/config_metrics.h"

#include <string.h>

static int take_entry(void *context, const struct conf_entry *entry, struct error *err)
{
	struct config_metrics *config = context;

	if (!entry->key)
		return 0;
	if (strcmp(entry->key, "listen") != 0) {
		error__set(err, EINVAL, "unknown key '%s' in [metrics]", entry->key);
		return error__cure(err, "It has one key: listen = [ADDRESS:]PORT.");
	}
	if (!address__parse(entry->value, false, &config->address, err))
		return 0;
	error__prefix(err, "listen");
	return error__cure(err,
			   "Write %d or [::1]:%d for loopback, or 0.0.0.0:%d for every address.",
			   METRICS_DEFAULT_PORT, METRICS_DEFAULT_PORT, METRICS_DEFAULT_PORT);
}

int config_metrics__parse(struct config_metrics *config, const struct conf_section *section,
			  const char *path, struct error *err)
{
	config->address = address__loopback(METRICS_DEFAULT_PORT);
	return conf_section__each(section, path, take_entry, config, err);
}

int config_metrics__check(const struct conf_section *section, const char *path, struct error *err)
{
	struct config_metrics config;

	return config_metrics__parse(&config, section, path, err);
}
