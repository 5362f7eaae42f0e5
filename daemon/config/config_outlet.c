// SPDX-License-Identifier: GPL-2.0-only
#include "config/config_outlet.h"

#include <string.h>

#include "analyze/fleet/address.h"
#include "base/buf.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "config/conf_value.h"

#define DEFAULT_INTERVAL SEC

const char *const outlet_names[NR_OUTLETS] = { "clickhouse", "pyroscope" };

static int set_fleet_url(struct outlet_config *config, const char *value, struct error *err)
{
	if (fleet__parse_address(value, &config->url, err)) {
		err->usage = false;
		return -err->code;
	}
	url__format(config->url_text, FLEET_SCHEME, &config->url);
	return 0;
}

/* No error repeats the value, as a URL can hold a password. */
static int set_http_url(struct outlet_config *config, const char *value, struct error *err)
{
	config->url.tls = url__skip(&value, "https://") || !url__skip(&value, "http://");
	if (!url__parse(&config->url, value)) {
		error__set(err, EINVAL, "it must have the form https://HOST[:PORT][/PATH]");
		return error__cure(err, "A user and a password go in the 'keys-file'.");
	}
	url__format(config->url_text, "http", &config->url);
	return 0;
}

static int set_host(struct outlet_config *config, const char *value, struct error *err)
{
	return conf_value__name(config->host, value, strlen(value), err);
}

static int set_tenant(struct outlet_config *config, const char *value, struct error *err)
{
	return conf_value__name(config->tenant, value, strlen(value), err);
}

static int set_keys_file(struct outlet_config *config, const char *value, struct error *err)
{
	return conf_value__path(config->keys_file, value, err);
}

static int set_ca_file(struct outlet_config *config, const char *value, struct error *err)
{
	return conf_value__path(config->ca_file, value, err);
}

static int set_interval(struct outlet_config *config, const char *value, struct error *err)
{
	return conf_value__wait(&config->interval, value, err);
}

static int set_max_backoff(struct outlet_config *config, const char *value, struct error *err)
{
	return conf_value__wait(&config->max_backoff, value, err);
}

#define ALL_OUTLETS ((1 << NR_OUTLETS) - 1)

static const struct {
	const char *key;
	unsigned int kinds;
	int (*set)(struct outlet_config *config, const char *value, struct error *err);
} outlet_keys[] = {
	{ "url", 1 << OUTLET_CLICKHOUSE, set_fleet_url },
	{ "url", 1 << OUTLET_PYROSCOPE, set_http_url },
	{ "host", ALL_OUTLETS, set_host },
	{ "tenant", 1 << OUTLET_PYROSCOPE, set_tenant },
	{ "keys-file", ALL_OUTLETS, set_keys_file },
	{ "ca-file", ALL_OUTLETS, set_ca_file },
	{ "interval", ALL_OUTLETS, set_interval },
	{ "max-backoff", ALL_OUTLETS, set_max_backoff },
};

static int take_entry(void *context, const struct conf_entry *entry, struct error *err)
{
	struct outlet_config *config = context;
	autobuf struct buf keys = { 0 };

	if (!entry->key)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(outlet_keys); i++) {
		if (!(outlet_keys[i].kinds & 1 << config->kind))
			continue;
		if (!strcmp(entry->key, outlet_keys[i].key))
			return outlet_keys[i].set(config, entry->value, err) ?
				       error__prefix(err, "%s", entry->key) :
				       0;
		buf__printf(&keys, "%s%s", keys.size ? ", " : "", outlet_keys[i].key);
	}
	error__set(err, EINVAL, "unknown key '%s' in [%s]", entry->key, outlet_names[config->kind]);
	if (strstr(entry->key, "user") || strstr(entry->key, "pass") || strstr(entry->key, "token"))
		return error__cure(err,
				   "Anyone may read the config. Put the user and the password "
				   "in a file of their own: see 'keys-file' in perfrecd.conf(5).");
	return error__cure(err, "The keys are %s.",
			   keys.failed ? "in the manual" : (char *)keys.data);
}

int config_outlet__parse(struct outlet_config *config, enum outlet_kind kind,
			 const struct conf_section *section, const char *path, struct error *err)
{
	*config = (struct outlet_config){ kind, section->count, .interval = DEFAULT_INTERVAL,
					  .max_backoff = DEFAULT_MAX_BACKOFF };
	if (conf_section__each(section, path, take_entry, config, err))
		return -err->code;
	if (!config->on || *config->url_text)
		return 0;
	error__set(err, EINVAL, "[%s] has no 'url'", outlet_names[kind]);
	error__cure(err, "It has no default. Set it, or delete the section to send nothing there.");
	return conf_file__blame(err, path, section->entries[0].line);
}
