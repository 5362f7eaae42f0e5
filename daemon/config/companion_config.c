// SPDX-License-Identifier: GPL-2.0-only
#include "config/companion_config.h"

#include <string.h>

#include "analyze/fleet/link.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
/* S3's bounds on a part. The upper one is also that on a single PUT. */
#define PART_MIN (UINT64_C(5) << 20)
#define PART_MAX (UINT64_C(5) << 30)
#define DEFAULT_PART_SIZE (UINT64_C(128) << 20)
#define DEFAULT_REGION "us-east-1"
#define DEFAULT_INTERVAL SEC
#define DEFAULT_MAX_BACKOFF (300 * SEC)
#define DEFAULT_METRICS_PORT 9477

static int copy_name(char out[URL_HOST_MAX + 1], const char *value, size_t length,
		     struct error *err)
{
	if (!length || length > URL_HOST_MAX || strspn(value, NAME_CHARACTERS) < length ||
	    *value == '.')
		return error__set(err, EINVAL,
				  "'%.300s' is not 1 to %d letters, digits, '_', '-' and '.', "
				  "with no '.' first",
				  value, URL_HOST_MAX);
	*(char *)mempcpy(out, value, length) = '\0';
	return 0;
}

static int parse_name(void *name, const struct conf_entry *entry, struct error *err)
{
	return copy_name(name, entry->value, strlen(entry->value), err);
}

/* The value is not repeated, in case it is a key and not the name of their file. */
static int parse_path(void *path, const struct conf_entry *entry, struct error *err)
{
	if (*entry->value != '/' || snprintf(path, PATH_MAX, "%s", entry->value) >= PATH_MAX)
		return error__set(err, EINVAL, "it must be an absolute path");
	return 0;
}

static int parse_wait(void *out, const struct conf_entry *entry, struct error *err)
{
	uint64_t *span = out;

	if (units__parse_span(entry->value, span, err))
		return -err->code;
	if (*span < 100 * MSEC || *span > 86400 * SEC)
		return error__set(err, EINVAL, "'%s' is not between 100ms and 1 day", entry->value);
	return 0;
}

/* No error about a URL repeats it, as it can hold a password. */
static bool read_http_url(struct url *url, const char *text)
{
	url->tls = url__skip(&text, "https://") || !url__skip(&text, "http://");
	return url__parse(url, text);
}

static int parse_http_url(void *url, const struct conf_entry *entry, struct error *err)
{
	if (read_http_url(url, entry->value))
		return 0;
	error__set(err, EINVAL, "it must have the form https://HOST[:PORT][/PATH]");
	return error__cure(err, "A user and a password go in the 'keys-file'.");
}

static int parse_endpoint(void *out, const struct conf_entry *entry, struct error *err)
{
	struct url *url = out;

	if (!read_http_url(url, entry->value) || *url->path) {
		error__set(err, EINVAL, "it must have the form https://HOST or https://HOST:PORT");
		return error__cure(err,
				   "The bucket, the prefix and the keys are set apart from it.");
	}
	url->port = url->port == (url->tls ? 443 : 80) ? 0 : url->port;
	return 0;
}

static int parse_fleet_url(void *url, const struct conf_entry *entry, struct error *err)
{
	return fleet__parse_address(entry->value, url, err);
}

static int parse_bucket(void *bucket, const struct conf_entry *entry, struct error *err)
{
	const char *value = entry->value;
	size_t length;

	url__skip(&value, "s3://");
	length = strcspn(value, "/");
	if (value[length + strspn(value + length, "/")]) {
		error__set(err, EINVAL, "'%.300s' is more than a bucket's name", value);
		return error__cure(err, "Put what follows the slash in 'prefix'.");
	}
	return copy_name(bucket, value, length, err);
}

static int parse_prefix(void *prefix, const struct conf_entry *entry, struct error *err)
{
	const char *value = entry->value;
	char *out = prefix;

	if (strlen(value) > UPLOAD_PREFIX_MAX)
		return error__set(err, E2BIG, "it is longer than %d bytes", UPLOAD_PREFIX_MAX);
	if (strcmp(value, PRINTABLE(value)) != 0)
		return error__set(err, EINVAL, "'%s' is not printable UTF-8", PRINTABLE(value));
	while (*(value += strspn(value, "/"))) {
		size_t length = strcspn(value, "/");

		if (length <= 2 && strspn(value, ".") == length)
			return error__set(err, EINVAL, "no part of it may be '.' or '..'");
		if (out != prefix)
			*out++ = '/';
		out = mempcpy(out, value, length);
		value += length;
	}
	return 0;
}

static int parse_addressing(void *out, const struct conf_entry *entry, struct error *err)
{
	bool *virtual_host = out;

	*virtual_host = !strcasecmp(entry->value, "virtual");
	if (!*virtual_host && strcasecmp(entry->value, "path") != 0)
		return error__set(err, EINVAL, "'%.100s' is neither 'path' nor 'virtual'",
				  entry->value);
	return 0;
}

static int parse_part_size(void *out, const struct conf_entry *entry, struct error *err)
{
	uint64_t *size = out;

	if (units__parse_size(entry->value, size, err))
		return -err->code;
	if (*size < PART_MIN || *size > PART_MAX)
		return error__set(err, EINVAL, "'%s' is not between 5M and 5G", entry->value);
	return 0;
}

static int parse_listen(void *address, const struct conf_entry *entry, struct error *err)
{
	if (!address__parse(entry->value, false, address, err))
		return 0;
	return error__cure(err,
			   "Write %d or [::1]:%d for loopback, or 0.0.0.0:%d for every address.",
			   DEFAULT_METRICS_PORT, DEFAULT_METRICS_PORT, DEFAULT_METRICS_PORT);
}

#define AT(member) .offset = offsetof(struct destination_config, member)

static const struct conf_key s3_keys[] = {
	{ "endpoint", parse_endpoint, AT(url), .required = true },
	{ "bucket", parse_bucket, AT(bucket), .required = true },
	{ "prefix", parse_prefix, AT(prefix) },
	{ "region", parse_name, AT(region) },
	{ "host", parse_name, AT(host) },
	{ "hosts-folder", parse_name, AT(hosts_folder) },
	{ "keys-file", parse_path, AT(keys_file) },
	{ "profile", parse_name, AT(profile) },
	{ "ca-file", parse_path, AT(ca_file) },
	{ "addressing", parse_addressing, AT(virtual_host) },
	{ "part-size", parse_part_size, AT(part_size) },
	{ "max-backoff", parse_wait, AT(max_backoff) },
	{ 0 },
};

static const struct conf_key clickhouse_keys[] = {
	{ "url", parse_fleet_url, AT(url), .required = true },
	{ "host", parse_name, AT(host) },
	{ "keys-file", parse_path, AT(keys_file) },
	{ "ca-file", parse_path, AT(ca_file) },
	{ "interval", parse_wait, AT(interval) },
	{ "max-backoff", parse_wait, AT(max_backoff) },
	{ 0 },
};

static const struct conf_key pyroscope_keys[] = {
	{ "url", parse_http_url, AT(url), .required = true },
	{ "host", parse_name, AT(host) },
	{ "tenant", parse_name, AT(tenant) },
	{ "keys-file", parse_path, AT(keys_file) },
	{ "ca-file", parse_path, AT(ca_file) },
	{ "interval", parse_wait, AT(interval) },
	{ "max-backoff", parse_wait, AT(max_backoff) },
	{ 0 },
};

static const struct conf_key metrics_keys[] = { { "listen", .parse = parse_listen }, { 0 } };

const char *const companion_programs[NR_COMPANIONS] = { "perfrecd-metrics", "perfrecd-upload" };

const struct companion_section companion_sections[NR_COMPANION_SECTIONS] = {
	[DESTINATION_S3] = { "upload", COMPANION_UPLOAD, s3_keys },
	[DESTINATION_CLICKHOUSE] = { "clickhouse", COMPANION_UPLOAD, clickhouse_keys },
	[DESTINATION_PYROSCOPE] = { "pyroscope", COMPANION_UPLOAD, pyroscope_keys },
	[SECTION_METRICS] = { "metrics", COMPANION_METRICS, metrics_keys },
};

void companion_config__init(struct companion_config *config)
{
	*config = (struct companion_config){
		.destinations[DESTINATION_S3] = { .region = DEFAULT_REGION,
						  .part_size = DEFAULT_PART_SIZE },
		.destinations[DESTINATION_CLICKHOUSE].interval = DEFAULT_INTERVAL,
		.destinations[DESTINATION_PYROSCOPE].interval = DEFAULT_INTERVAL,
		.metrics_address = address__loopback(DEFAULT_METRICS_PORT),
	};
	for (size_t i = 0; i < NR_DESTINATIONS; i++)
		config->destinations[i].max_backoff = DEFAULT_MAX_BACKOFF;
}

int companion_config__find(const char *name)
{
	for (int kind = 0; kind < NR_COMPANION_SECTIONS; kind++)
		if (!strcasecmp(name, companion_sections[kind].name))
			return kind;
	return -1;
}

int companion_config__take(struct companion_config *config, enum section_kind kind,
			   const struct conf_entry *entry, struct error *err)
{
	void *values = kind == SECTION_METRICS ? (void *)&config->metrics_address :
						 &config->destinations[kind];

	return conf_section__take(&config->sections[kind], companion_sections[kind].keys, values,
				  entry, err);
}

/* The id leaves out the host's folder, so that the bucket never holds a file under two names. */
static void describe_bucket(struct destination_config *s3)
{
	const char *parts[] = { AUTHORITY(&s3->url), s3->bucket, s3->prefix, NULL };

	/* It has to fit a JSON integer, and never be 0. */
	s3->id = conf_section__hash(parts) >> 1 | 1;
	snprintf(s3->url_text, sizeof(s3->url_text), "%s/%s/%s", URL_WITH("http", &s3->url),
		 s3->bucket, s3->prefix);
}

int companion_config__finish(struct companion_config *config, const char *path, struct error *err)
{
	for (size_t kind = 0; kind < NR_DESTINATIONS; kind++) {
		struct destination_config *destination = &config->destinations[kind];
		const struct companion_section *type = &companion_sections[kind];
		const struct conf_section *section = &config->sections[kind];

		if (!section->line)
			continue;
		for (size_t i = 0; type->keys[i].name; i++) {
			if (!type->keys[i].required || section->key_lines[i])
				continue;
			error__set(err, EINVAL, "[%s] has no '%s'", type->name, type->keys[i].name);
			error__cure(err, "It has no default. Set it, or delete the section to send "
					 "nothing there.");
			return conf_file__blame(err, path, section->line);
		}
		if (kind == DESTINATION_S3)
			describe_bucket(destination);
		else
			url__format(destination->url_text,
				    kind == DESTINATION_CLICKHOUSE ? FLEET_SCHEME : "http",
				    &destination->url);
		/* A host has one name everywhere, unless it is told otherwise. */
		if (!*destination->host)
			memmove(destination->host, config->destinations[DESTINATION_S3].host,
				sizeof(destination->host));
	}
	return 0;
}

struct own_sections {
	struct companion_config *config;
	enum companion_kind companion;
	char *base;
};

static int take_own_entry(void *context, const struct conf_entry *entry, struct error *err)
{
	const struct own_sections *own = context;
	int kind = companion_config__find(entry->section);

	if (own->base && entry->key && !strcasecmp(entry->section, "daemon") &&
	    !strcmp(entry->key, "base"))
		snprintf(own->base, PATH_MAX, "%s", entry->value);
	if (kind < 0 || companion_sections[kind].companion != own->companion)
		return 0;
	return companion_config__take(own->config, kind, entry, err);
}

int companion_config__read(struct companion_config *config, enum companion_kind companion,
			   const char *path, char *base, struct error *err)
{
	struct own_sections own = { config, companion, base };

	companion_config__init(config);
	if (conf_file__read(path, take_own_entry, &own, err))
		return -err->code;
	return companion_config__finish(config, path, err);
}

bool companion_config__wants(const struct companion_config *config, enum companion_kind companion)
{
	for (size_t kind = 0; kind < NR_COMPANION_SECTIONS; kind++)
		if (companion_sections[kind].companion == companion && config->sections[kind].line)
			return true;
	return false;
}
