// SPDX-License-Identifier: GPL-2.0-only
#include "config/login_file.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "base/url.h"
#include "config/conf_file.h"

/* The user of a ClickHouse that has been given only a password. */
#define USUAL_USER "default"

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
	const char *name = entry->key ?: "";
	struct login *login = context;

	url__skip(&name, "export ");
	name += strspn(name, " \t");
	if (!url__skip(&name, "clickhouse-"))
		url__skip(&name, "pyroscope-");
	url__skip(&name, "basic-auth-");
	if (!strcmp(name, "user") || !strcmp(name, "username"))
		return set(login->user, sizeof(login->user), entry->value, ":\r", err);
	if (!strcmp(name, "password"))
		return set(login->password, sizeof(login->password), entry->value, "\r", err);
	if (!strcmp(name, "token") || !strcmp(name, "auth-token"))
		return set(login->token, sizeof(login->token), entry->value, " \t\r", err);
	return 0;
}

int login__parse(struct login *login, const char *path, const char *text, size_t size,
		 struct error *err)
{
	int ret;

	memset(login, 0, sizeof(*login));
	ret = conf_file__parse_from("default", path, text, size, take_entry, login, err);
	if (!ret && !*login->user && !*login->password && !*login->token)
		ret = error__set(err, ENOKEY, "'%s' has no user, password or token", path);
	if (!*login->user)
		snprintf(login->user, sizeof(login->user), USUAL_USER);
	if (!ret)
		return 0;
	memset(login, 0, sizeof(*login));
	return error__cure(err, "It needs the lines 'user = NAME' and 'password = \"SECRET\"'.");
}

int login__load(struct login *login, const char *path, const char *name, struct error *err)
{
	const char *credentials = name ? getenv("CREDENTIALS_DIRECTORY") : NULL;
	autobuf struct buf text = { 0 };
	char credential[PATH_MAX];
	int ret;

	memset(login, 0, sizeof(*login));
	if (!*path && !credentials)
		return 0;
	if (!*path) {
		snprintf(credential, sizeof(credential), "%s/%s-keys", credentials, name);
		path = credential;
	}
	ret = io__read_file(AT_FDCWD, path, LOGIN_FILE_MAX, &text);
	/* Where the credential's file is missing, the unit passes one line break. */
	if (path == credential && (ret == -ENOENT || (!ret && text.size <= 1)))
		return 0;
	if (!ret)
		return login__parse(login, path, (const char *)text.data, text.size, err);
	error__errno(err, -ret, "cannot read the keys in '%s'", path);
	if (ret == -EACCES && credentials)
		error__cure(err,
			    "Give the file to the user perfrecd-upload. Or name it "
			    "/etc/perfrecd/%s.keys and drop 'keys-file', so that systemd reads it.",
			    name);
	return ret;
}
