// SPDX-License-Identifier: GPL-2.0-only
#include "upload/keys.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/io.h"

#define CREDENTIAL "upload-keys"
#define CREDENTIAL_SOURCE "/etc/perfrecd/upload.keys"
#define BOM "\xef\xbb\xbf"
#define CSV_HEADING "Access key ID,Secret access key"
#define FORM "It needs the lines 'aws_access_key_id = ID' and 'aws_secret_access_key = SECRET'."

struct key_parser {
	struct keys *keys;
	const char *profile; /* NULL for any */
	unsigned int nr_ids; /* in all profiles */
};

static const char *without(const char *text, const char *start)
{
	if (strncasecmp(text, start, strlen(start)) != 0)
		return text;
	text += strlen(start);
	return text + strspn(text, " \t");
}

/* They go into a header, which a space or a line break would end. */
static int set_key(char *out, size_t size, const char *value, size_t length, struct error *err)
{
	for (size_t i = 0; i < length; i++)
		if (!isascii(value[i]) || !isgraph(value[i]))
			return error__set(err, EINVAL, "a key holds a space, or is not ASCII");
	if (length >= size)
		return error__set(err, E2BIG, "a key is longer than %zu bytes", size - 1);
	*(char *)mempcpy(out, value, length) = '\0';
	return 0;
}

/* The names are those of AWS's credentials file, of its environment variables, and of rclone. */
static int take_entry(void *context, const struct conf_entry *entry, struct error *err)
{
	const char *name = entry->key ? without(without(entry->key, "export "), "aws-") : "";
	const char *profile = without(entry->section, "profile ");
	size_t length = entry->key ? strlen(entry->value) : 0;
	struct key_parser *reading = context;
	struct keys *keys = reading->keys;
	bool is_id = !strcmp(name, "access-key-id");

	reading->nr_ids += is_id;
	if (reading->profile && strcasecmp(profile, reading->profile) != 0)
		return 0;
	if (is_id)
		return set_key(keys->id, sizeof(keys->id), entry->value, length, err);
	if (!strcmp(name, "secret-access-key"))
		return set_key(keys->secret, sizeof(keys->secret), entry->value, length, err);
	if (!strcmp(name, "session-token"))
		return set_key(keys->token, sizeof(keys->token), entry->value, length, err);
	return 0;
}

static int read_settings(struct keys *keys, const char *path, const char *text, size_t size,
			 const char *profile, struct error *err)
{
	struct key_parser reading = { keys, *profile ? profile : "default", 0 };
	int ret = conf_file__parse_from("default", path, text, size, take_entry, &reading, err);

	if (ret || *profile || *keys->id || !reading.nr_ids)
		return ret;
	if (reading.nr_ids > 1)
		return error__set(err, ENOTUNIQ, "'%s' has several profiles, and no [default]",
				  path);
	reading.profile = NULL;
	return conf_file__parse_from("default", path, text, size, take_entry, &reading, err);
}

/* What the AWS console offers for download: the heading, and one row. */
static int read_csv(struct keys *keys, const char *path, const char *row, struct error *err)
{
	size_t length;

	row += strspn(row, "\r\n");
	length = strcspn(row, ",");
	if (row[length] && (set_key(keys->id, sizeof(keys->id), row, length, err) ||
			    set_key(keys->secret, sizeof(keys->secret), row + length + 1,
				    strcspn(row + length + 1, "\r\n"), err)))
		return conf_file__blame(err, path, 2);
	return 0;
}

int keys__parse(struct keys *keys, const char *path, const char *text, size_t size,
		const char *profile, struct error *err)
{
	autofree char *copy = strndup(text, size);
	const char *start, *row;
	int ret;

	*keys = (struct keys){ 0 };
	if (!copy)
		return error__oom(err);
	start = without(copy, BOM);
	row = without(start, CSV_HEADING);
	ret = row != start ? read_csv(keys, path, row, err) :
			     read_settings(keys, path, text, size, profile, err);
	if (!ret && (!*keys->id || !*keys->secret))
		ret = error__set(err, ENOKEY, "'%s' has no %s%s%s", path,
				 *keys->id ? "secret key" : "access key id",
				 *profile ? " in the profile " : "", profile);
	if (!ret)
		return 0;
	*keys = (struct keys){ 0 };
	return error__cure(err, ret == -ENOTUNIQ ? "Name one with 'profile' in [upload]." : FORM);
}

static int no_keys(struct error *err)
{
	error__set(err, ENOKEY, "there are no keys for the store");
	return error__cure(err, "Under systemd, put them in " CREDENTIAL_SOURCE
				" and reload perfrecd. Otherwise set 'keys-file' in [upload].");
}

int keys__load(struct keys *keys, const struct upload_config *config, struct error *err)
{
	const char *credentials = getenv("CREDENTIALS_DIRECTORY"), *path = config->keys_file;
	autobuf struct buf text = { 0 };
	char credential[PATH_MAX];
	int ret;

	if (!*path && !credentials)
		return no_keys(err);
	if (!*path) {
		snprintf(credential, sizeof(credential), "%s/" CREDENTIAL, credentials);
		path = credential;
	}
	ret = io__read_file(AT_FDCWD, path, KEYS_FILE_MAX, &text);
	/* Where the credential's file is missing, the unit passes one line break. */
	if (path == credential && (ret == -ENOENT || (!ret && text.size <= 1)))
		return no_keys(err);
	if (!ret)
		return keys__parse(keys, path, (const char *)text.data, text.size, config->profile,
				   err);
	error__errno(err, -ret, "cannot read the keys in '%s'", path);
	if (ret == -EACCES && credentials)
		error__cure(
			err,
			"Give the file to the user perfrecd-upload. Or name it " CREDENTIAL_SOURCE
			" and drop 'keys-file', so that systemd reads it.");
	return ret;
}
