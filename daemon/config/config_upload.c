// SPDX-License-Identifier: GPL-2.0-only
#include "config/config_upload.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "base/units.h"
#include "config/conf_value.h"

/* S3's bounds on a part. The upper one is also that on a single PUT. */
#define PART_MIN (UINT64_C(5) << 20)
#define PART_MAX (UINT64_C(5) << 30)
#define DEFAULT_PART_SIZE (UINT64_C(128) << 20)
#define DEFAULT_REGION "us-east-1"

/* No error repeats the value, as a URL can hold a password. */
static int set_endpoint(struct upload_config *config, const char *value, struct error *err)
{
	struct url url = { .tls = url__skip(&value, "https://") || !url__skip(&value, "http://") };

	if (!url__parse(&url, value) || *url.path) {
		error__set(err, EINVAL, "it must have the form https://HOST or https://HOST:PORT");
		return error__cure(err,
				   "The bucket, the prefix and the keys are set apart from it.");
	}
	config->plain_http = !url.tls;
	url.port = url.port == (url.tls ? 443 : 80) ? 0 : url.port;
	url__authority(config->authority, &url);
	return 0;
}

static int set_bucket(struct upload_config *config, const char *value, struct error *err)
{
	size_t length;

	url__skip(&value, "s3://");
	length = strcspn(value, "/");
	if (value[length + strspn(value + length, "/")]) {
		error__set(err, EINVAL, "'%.300s' is more than a bucket's name", value);
		return error__cure(err, "Put what follows the slash in 'prefix'.");
	}
	return conf_value__name(config->bucket, value, length, err);
}

static int set_prefix(struct upload_config *config, const char *value, struct error *err)
{
	char *out = config->prefix;

	if (strlen(value) > UPLOAD_PREFIX_MAX)
		return error__set(err, E2BIG, "it is longer than %d bytes", UPLOAD_PREFIX_MAX);
	if (strcmp(value, PRINTABLE(value)) != 0)
		return error__set(err, EINVAL, "'%s' is not printable UTF-8", PRINTABLE(value));
	while (*(value += strspn(value, "/"))) {
		size_t length = strcspn(value, "/");

		if (length <= 2 && strspn(value, ".") == length)
			return error__set(err, EINVAL, "no part of it may be '.' or '..'");
		if (out != config->prefix)
			*out++ = '/';
		out = mempcpy(out, value, length);
		value += length;
	}
	return 0;
}

static int set_region(struct upload_config *config, const char *value, struct error *err)
{
	return conf_value__name(config->region, value, strlen(value), err);
}

static int set_host(struct upload_config *config, const char *value, struct error *err)
{
	return conf_value__name(config->host, value, strlen(value), err);
}

static int set_hosts_folder(struct upload_config *config, const char *value, struct error *err)
{
	return conf_value__name(config->hosts_folder, value, strlen(value), err);
}

static int set_profile(struct upload_config *config, const char *value, struct error *err)
{
	return conf_value__name(config->profile, value, strlen(value), err);
}

static int set_keys_file(struct upload_config *config, const char *value, struct error *err)
{
	return conf_value__path(config->keys_file, value, err);
}

static int set_ca_file(struct upload_config *config, const char *value, struct error *err)
{
	return conf_value__path(config->ca_file, value, err);
}

static int set_addressing(struct upload_config *config, const char *value, struct error *err)
{
	config->virtual_host = !strcasecmp(value, "virtual");
	if (!config->virtual_host && strcasecmp(value, "path") != 0)
		return error__set(err, EINVAL, "'%.100s' is neither 'path' nor 'virtual'", value);
	return 0;
}

static int set_part_size(struct upload_config *config, const char *value, struct error *err)
{
	if (units__parse_size(value, &config->part_size, err))
		return -err->code;
	if (config->part_size < PART_MIN || config->part_size > PART_MAX)
		return error__set(err, EINVAL, "'%s' is not between 5M and 5G", value);
	return 0;
}

static int set_max_backoff(struct upload_config *config, const char *value, struct error *err)
{
	return conf_value__wait(&config->max_backoff, value, err);
}

static const struct {
	const char *key;
	int (*set)(struct upload_config *config, const char *value, struct error *err);
} upload_keys[] = {
	{ "endpoint", set_endpoint },	{ "bucket", set_bucket },
	{ "prefix", set_prefix },	{ "region", set_region },
	{ "host", set_host },		{ "hosts-folder", set_hosts_folder },
	{ "keys-file", set_keys_file }, { "profile", set_profile },
	{ "ca-file", set_ca_file },	{ "addressing", set_addressing },
	{ "part-size", set_part_size }, { "max-backoff", set_max_backoff },
};

static int refuse_key(const char *key, struct error *err)
{
	error__set(err, EINVAL, "unknown key '%s' in [upload]", key);
	if (strstr(key, "access") || strstr(key, "secret") || strstr(key, "token"))
		return error__cure(err,
				   "Anyone may read the config. Put the store's keys in a file "
				   "of their own: see 'keys-file' in perfrecd.conf(5).");
	return error__cure(err,
			   "The keys are endpoint, bucket, prefix, region, host, hosts-folder, "
			   "keys-file, profile, ca-file, addressing, part-size and "
			   "max-backoff.");
}

static int take_entry(void *context, const struct conf_entry *entry, struct error *err)
{
	if (!entry->key)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(upload_keys); i++) {
		if (strcmp(entry->key, upload_keys[i].key) != 0)
			continue;
		if (upload_keys[i].set(context, entry->value, err))
			return error__prefix(err, "%s", entry->key);
		return 0;
	}
	return refuse_key(entry->key, err);
}

int config_upload__parse(struct upload_config *config, const struct conf_section *section,
			 const char *path, struct error *err)
{
	*config = (struct upload_config){ .on = section->count,
					  .region = DEFAULT_REGION,
					  .part_size = DEFAULT_PART_SIZE,
					  .max_backoff = DEFAULT_MAX_BACKOFF };
	if (conf_section__each(section, path, take_entry, config, err))
		return -err->code;
	if (!config->on || (*config->authority && *config->bucket))
		return 0;
	error__set(err, EINVAL, "[upload] has no '%s'", *config->authority ? "bucket" : "endpoint");
	error__cure(err, "It has no default. Set it, or delete the section to switch upload off.");
	return conf_file__blame(err, path, section->entries[0].line);
}

int config_upload__check(const struct conf_section *section, const char *path, struct error *err)
{
	struct upload_config config;

	return config_upload__parse(&config, section, path, err);
}

/* The host's folder is left out, so that the bucket never holds a file under two names. */
uint64_t config_upload__destination(const struct upload_config *config)
{
	const char *parts[] = { config->authority, config->bucket, config->prefix };
	uint64_t fnv = UINT64_C(0xcbf29ce484222325);

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		for (size_t at = 0; at <= strlen(parts[i]); at++)
			fnv = (fnv ^ (unsigned char)parts[i][at]) * UINT64_C(0x100000001b3);
	/* It has to fit a JSON integer, and never be 0. */
	return config->on ? fnv >> 1 | 1 : 0;
}
