// SPDX-License-Identifier: GPL-2.0-only
/* The [metrics] section of the config. */
#include "config/config_metrics.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/units.h"

static void set_loopback(struct config_metrics *config, uint16_t port)
{
	config->address.v4 = (struct sockaddr_in){ .sin_family = AF_INET,
						   .sin_port = htons(port),
						   .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
}

/* No name is looked up, so the config alone says who can reach the port. */
static bool set_address(struct config_metrics *config, char *host, uint16_t port)
{
	size_t length = strlen(host);

	if (host[0] == '[' && host[length - 1] == ']') {
		host[length - 1] = '\0';
		config->address.v6 =
			(struct sockaddr_in6){ .sin6_family = AF_INET6, .sin6_port = htons(port) };
		return inet_pton(AF_INET6, host + 1, &config->address.v6.sin6_addr) == 1;
	}
	set_loopback(config, port);
	return !strcasecmp(host, "localhost") ||
	       inet_pton(AF_INET, host, &config->address.v4.sin_addr) == 1;
}

static int set_listen(struct config_metrics *config, const char *value, struct error *err)
{
	autofree char *host = strdup(value);
	char *colon = host ? strrchr(host, ':') : NULL;
	uint64_t port;

	if (!host)
		return error__oom(err);
	if (units__parse_number(colon ? colon + 1 : host, 1, UINT16_MAX, &port, err))
		return error__set(err, EINVAL, "'%s' does not end in a port from 1 to 65535",
				  value);
	set_loopback(config, port);
	if (!colon)
		return 0;
	*colon = '\0';
	if (!set_address(config, host, port))
		return error__set(err, EINVAL, "'%s' has no IP address before its port", value);
	return 0;
}

static int take_entry(void *context, const struct conf_entry *entry, struct error *err)
{
	if (!entry->key)
		return 0;
	if (strcmp(entry->key, "listen") != 0) {
		error__set(err, EINVAL, "unknown key '%s' in [metrics]", entry->key);
		return error__cure(err, "It has one key: listen = [ADDRESS:]PORT.");
	}
	if (!set_listen(context, entry->value, err))
		return 0;
	error__prefix(err, "listen");
	return error__cure(err,
			   "Write %d or [::1]:%d for loopback, or 0.0.0.0:%d for every address.",
			   METRICS_DEFAULT_PORT, METRICS_DEFAULT_PORT, METRICS_DEFAULT_PORT);
}

int config_metrics__parse(struct config_metrics *config, const struct conf_section *section,
			  const char *path, struct error *err)
{
	set_loopback(config, METRICS_DEFAULT_PORT);
	return conf_section__each(section, path, take_entry, config, err);
}

int config_metrics__check(const struct conf_section *section, const char *path, struct error *err)
{
	struct config_metrics config;

	return config_metrics__parse(&config, section, path, err);
}
