// SPDX-License-Identifier: GPL-2.0-only
#include "config/login_file.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "config/conf_file.h"

/* The user of a ClickHouse that has been given only a password. */
#define USUAL_USER "default"
#define BEARER_TOKEN_SIZE 4096
#define AWS_SECRET_SIZE 256
#define AWS_FORM "It needs the lines 'aws_access_key_id = ID' and 'aws_secret_access_key = SECRET'."
#define CSV_HEADING "Access key ID,Secret access key"
#define BOM "\xef\xbb\xbf"

static const char *without(const char *text, const char *start)
{
	if (strncasecmp(text, start, strlen(start)) != 0)
		return text;
	text += strlen(start);
	return text + strspn(text, " \t");
}

static int set(char *out, size_t size, const char *value, const char *barred, struct error *err)
{
	if (*out)
		return error__set(err, EINVAL, "it is set twice");
	if (strpbrk(value, barred))
		return error__set(err, EINVAL, "it holds a character that HTTP has no room for");
	if (snprintf(out, size, "%s", value) >= (int)size)
		return error__set(err, E2BIG, "it is longer than %zu bytes", size - 1);
	return 0;
}

/* The names are also those of the clients' environment variables, such as CLICKHOUSE_USER. */
static int take_entry(void *context, const struct conf_entry *entry, struct error *err)
{
	const char *name = entry->key ? without(entry->key, "export ") : NULL;
	struct login *login = context;

	if (!name)
		return 0;
	name = without(without(without(name, "clickhouse-"), "pyroscope-"), "basic-auth-");
	if (!strcmp(name, "user") || !strcmp(name, "username"))
		return set(login->user, sizeof(login->user), entry->value, ":\r", err);
	if (!strcmp(name, "password"))
		return set(login->password, sizeof(login->password), entry->value, "\r", err);
	if (!strcmp(name, "token") || !strcmp(name, "auth-token"))
		return set(login->token, BEARER_TOKEN_SIZE, entry->value, " \t\r", err);
	return 0;
}

int login__parse(struct login *login, const char *path, const char *text, size_t size,
		 struct error *err)
{
	int ret;

	memset(login, 0, sizeof(*login));
	ret = conf_file__parse("default", path, text, size, take_entry, login, err);
	if (!ret && !*login->user && !*login->password && !*login->token)
		ret = error__set(err, ENOKEY, "'%s' has no user, password or token", path);
	if (!*login->user)
		snprintf(login->user, sizeof(login->user), USUAL_USER);
	if (!ret)
		return 0;
	memset(login, 0, sizeof(*login));
	return error__cure(err, "It needs the lines 'user = NAME' and 'password = \"SECRET\"'.");
}

struct key_parser {
	struct login *keys;
	const char *profile; /* NULL for any */
	unsigned int nr_ids; /* in all profiles */
};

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
static int take_aws_entry(void *context, const struct conf_entry *entry, struct error *err)
{
	const char *name = entry->key ? without(without(entry->key, "export "), "aws-") : "";
	const char *profile = without(entry->section, "profile ");
	size_t length = entry->key ? strlen(entry->value) : 0;
	struct key_parser *reading = context;
	struct login *keys = reading->keys;
	bool is_id = !strcmp(name, "access-key-id");

	reading->nr_ids += is_id;
	if (reading->profile && strcasecmp(profile, reading->profile) != 0)
		return 0;
	if (is_id)
		return set_key(keys->user, sizeof(keys->user), entry->value, length, err);
	if (!strcmp(name, "secret-access-key"))
		return set_key(keys->password, AWS_SECRET_SIZE, entry->value, length, err);
	if (!strcmp(name, "session-token"))
		return set_key(keys->token, sizeof(keys->token), entry->value, length, err);
	return 0;
}

static int read_settings(struct login *keys, const char *path, const char *text, size_t size,
			 const char *profile, struct error *err)
{
	struct key_parser reading = { keys, *profile ? profile : "default", 0 };
	int ret = conf_file__parse("default", path, text, size, take_aws_entry, &reading, err);

	if (ret || *profile || *keys->user || !reading.nr_ids)
		return ret;
	if (reading.nr_ids > 1)
		return error__set(err, ENOTUNIQ, "'%s' has several profiles, and no [default]",
				  path);
	reading.profile = NULL;
	return conf_file__parse("default", path, text, size, take_aws_entry, &reading, err);
}

/* What the AWS console offers for download: the heading, and one row. */
static int read_csv(struct login *keys, const char *path, const char *row, struct error *err)
{
	size_t length;

	row += strspn(row, "\r\n");
	length = strcspn(row, ",");
	if (row[length] && (set_key(keys->user, sizeof(keys->user), row, length, err) ||
			    set_key(keys->password, AWS_SECRET_SIZE, row + length + 1,
				    strcspn(row + length + 1, "\r\n"), err)))
		return conf_file__blame(err, path, 2);
	return 0;
}

int login__parse_aws(struct login *keys, const char *path, const char *text, size_t size,
		     const char *profile, struct error *err)
{
	autofree char *copy = strndup(text, size);
	const char *start, *row;
	int ret;

	memset(keys, 0, sizeof(*keys));
	if (!copy)
		return error__oom(err);
	start = without(copy, BOM);
	row = without(start, CSV_HEADING);
	ret = row != start ? read_csv(keys, path, row, err) :
			     read_settings(keys, path, text, size, profile, err);
	if (!ret && (!*keys->user || !*keys->password))
		ret = error__set(err, ENOKEY, "'%s' has no %s%s%s", path,
				 *keys->user ? "secret key" : "access key id",
				 *profile ? " in the profile " : "", profile);
	if (!ret)
		return 0;
	memset(keys, 0, sizeof(*keys));
	return error__cure(err,
			   ret == -ENOTUNIQ ? "Name one with 'profile' in [upload]." : AWS_FORM);
}

/* Only S3 cannot do without. */
static int no_file(const char *aws_profile, struct error *err)
{
	if (!aws_profile)
		return 0;
	error__set(err, ENOKEY, "there are no keys for the store");
	return error__cure(err, "Under systemd, put them in /etc/perfrecd/upload.keys and reload "
				"perfrecd. Otherwise set 'keys-file' in [upload].");
}

int login__load(struct login *login, const char *path, const char *name, const char *aws_profile,
		struct error *err)
{
	const char *credentials = name ? getenv("CREDENTIALS_DIRECTORY") : NULL;
	autobuf struct buf text = { 0 };
	char credential[PATH_MAX];
	int ret;

	memset(login, 0, sizeof(*login));
	if (!*path && !credentials)
		return no_file(aws_profile, err);
	if (!*path) {
		snprintf(credential, sizeof(credential), "%s/%s-keys", credentials, name);
		path = credential;
	}
	ret = io__read_file(AT_FDCWD, path, LOGIN_FILE_MAX, &text);
	/* Where the credential's file is missing, the unit passes one line break. */
	if (path == credential && (ret == -ENOENT || (!ret && text.size <= 1)))
		return no_file(aws_profile, err);
	if (!ret && aws_profile)
		return login__parse_aws(login, path, (char *)text.data, text.size, aws_profile,
					err);
	if (!ret)
		return login__parse(login, path, (char *)text.data, text.size, err);
	error__errno(err, -ret, "cannot read the keys in '%s'", path);
	if (ret == -EACCES && credentials)
		error__cure(err,
			    "Give the file to the user perfrecd-upload. Or name it "
			    "/etc/perfrecd/%s.keys and drop 'keys-file', so that systemd reads it.",
			    name);
	return ret;
}
