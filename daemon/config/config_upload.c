// SPDX-License-Identifier: GPL-2.0-only
#include "config/config_upload.h"

#include <ctype.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define NAME_CHARACTERS ALPHANUMERIC "._-"

/* S3's bounds on a part. The upper one is also that on a single PUT. */
#define PART_MIN (UINT64_C(5) << 20)
#define PART_MAX (UINT64_C(5) << 30)
#define DEFAULT_PART_SIZE (UINT64_C(128) << 20)
#define DEFAULT_MAX_BACKOFF (300 * SEC)
#define DEFAULT_REGION "us-east-1"

static bool skip(const char **text, const char *start)
{
	bool found = !strncasecmp(*text, start, strlen(start));

	*text += found ? strlen(start) : 0;
	return found;
}

/* The length of the host name, or of the IPv6 address in brackets, that text starts with. */
static size_t host_length(const char *text)
{
	size_t length;

	if (*text != '[')
		return strspn(text, NAME_CHARACTERS);
	length = 1 + strspn(text + 1, "0123456789abcdefABCDEF:.");
	return length > 1 && text[length] == ']' ? length + 1 : 0;
}

/* No error repeats the value, as a URL can hold a password. */
static int set_endpoint(struct upload_config *config, const char *value, struct error *err)
{
	unsigned long port, usual_port;
	size_t length;
	char *rest;

	config->plain_http = !skip(&value, "https://") && skip(&value, "http://");
	port = usual_port = config->plain_http ? 80 : 443;
	length = host_length(value);
	rest = (char *)value + length;
	if (*rest == ':' && isdigit((unsigned char)rest[1]))
		port = strtoul(rest + 1, &rest, 10);
	if (!length || length > UPLOAD_NAME_MAX || !port || port > UINT16_MAX ||
	    rest[strspn(rest, "/")]) {
		error__set(err, EINVAL, "it must have the form https://HOST or https://HOST:PORT");
		return error__cure(err,
				   "The bucket, the prefix and the keys are set apart from it.");
	}
	for (size_t i = 0; i < length; i++)
		config->authority[i] = (char)tolower((unsigned char)value[i]);
	if (port != usual_port)
		snprintf(config->authority + length, sizeof(config->authority) - length, ":%lu",
			 port);
	return 0;
}

static int set_name(char out[UPLOAD_NAME_MAX + 1], const char *value, size_t length,
		    struct error *err)
{
	if (!length || length > UPLOAD_NAME_MAX || strspn(value, NAME_CHARACTERS) < length ||
	    *value == '.')
		return error__set(err, EINVAL,
				  "'%.300s' is not 1 to %d letters, digits, '_', '-' and '.', "
				  "with no '.' first",
				  value, UPLOAD_NAME_MAX);
	memcpy(out, value, length);
	return 0;
}

static int set_bucket(struct upload_config *config, const char *value, struct error *err)
{
	size_t length;

	skip(&value, "s3://");
	length = strcspn(value, "/");
	if (value[length + strspn(value + length, "/")]) {
		error__set(err, EINVAL, "'%.300s' is more than a bucket's name", value);
		return error__cure(err, "Put what follows the slash in 'prefix'.");
	}
	return set_name(config->bucket, value, length, err);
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
	memset(config->region, 0, sizeof(config->region));
	return set_name(config->region, value, strlen(value), err);
}

static int set_host(struct upload_config *config, const char *value, struct error *err)
{
	return set_name(config->host, value, strlen(value), err);
}

static int set_profile(struct upload_config *config, const char *value, struct error *err)
{
	return set_name(config->profile, value, strlen(value), err);
}

/* The value is not repeated, in case it is a key and not the name of their file. */
static int set_path(char out[PATH_MAX], const char *value, struct error *err)
{
	if (*value != '/' || snprintf(out, PATH_MAX, "%s", value) >= PATH_MAX)
		return error__set(err, EINVAL, "it must be an absolute path");
	return 0;
}

static int set_keys_file(struct upload_config *config, const char *value, struct error *err)
{
	return set_path(config->keys_file, value, err);
}

static int set_ca_file(struct upload_config *config, const char *value, struct error *err)
{
	return set_path(config->ca_file, value, err);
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
	if (units__parse_span(value, &config->max_backoff, err))
		return -err->code;
	if (config->max_backoff < 100 * MSEC || config->max_backoff > 86400 * SEC)
		return error__set(err, EINVAL, "'%s' is not between 100ms and 1 day", value);
	return 0;
}

static const struct {
	const char *key;
	int (*set)(struct upload_config *config, const char *value, struct error *err);
} upload_keys[] = {
	{ "endpoint", set_endpoint },
	{ "bucket", set_bucket },
	{ "prefix", set_prefix },
	{ "region", set_region },
	{ "host", set_host },
	{ "keys-file", set_keys_file },
	{ "profile", set_profile },
	{ "ca-file", set_ca_file },
	{ "addressing", set_addressing },
	{ "part-size", set_part_size },
	{ "max-backoff", set_max_backoff },
};

static int refuse_key(const char *key, struct error *err)
{
	error__set(err, EINVAL, "unknown key '%s' in [upload]", key);
	if (strstr(key, "access") || strstr(key, "secret") || strstr(key, "token"))
		return error__cure(err,
				   "Anyone may read the config. Put the store's keys in a file "
				   "of their own: see 'keys-file' in perfrecd.conf(5).");
	return error__cure(err, "The keys are endpoint, bucket, prefix, region, host, keys-file, "
				"profile, ca-file, addressing, part-size and max-backoff.");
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

/* The host is left out: to send a file again under a new name would have it counted twice. */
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
