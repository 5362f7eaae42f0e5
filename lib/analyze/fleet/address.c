// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/fleet/address.h"

#include <string.h>

#include "base/cleanup.h"

#define SPACE " \t\r\n"
#define USUAL_DATABASE "perfrecd"

enum {
	USUAL_PORT = 8123,
	USUAL_TLS_PORT = 8443
};

bool fleet__is_address(const char *text)
{
	text += strspn(text, SPACE);
	return url__skip(&text, FLEET_SCHEME "://") || url__skip(&text, FLEET_SCHEME "s://");
}

bool fleet__is_plain_name(const char *name)
{
	return *name && !name[strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
					   "0123456789_-")];
}

/* No error repeats the text, as a URL can hold a password. */
int fleet__parse_address(const char *text, struct url *url, struct error *err)
{
	const char *rest = text + strspn(text, SPACE);
	size_t length = strcspn(rest, SPACE);
	bool one_word = !rest[length + strspn(rest + length, SPACE)];
	autofree char *word = strndup(rest, length);

	if (!word)
		return error__oom(err);
	if (strchr(text, '@')) {
		error__usage(err,
			     "a user or a password does not belong in a URL, which others see");
		return error__cure(err, "Put the lines 'user = NAME' and 'password = SECRET' in a "
					"file, and name that as the keys-file.");
	}
	rest = word;
	url->tls = url__skip(&rest, FLEET_SCHEME "s://");
	if (!one_word || (!url->tls && !url__skip(&rest, FLEET_SCHEME "://")) ||
	    !url__parse(url, rest) || (*url->path && !fleet__is_plain_name(url->path))) {
		error__usage(err,
			     "the URL must have the form " FLEET_SCHEME "://HOST:PORT/DATABASE");
		return error__cure(err, "PORT is that of the HTTP interface, and " FLEET_SCHEME
					"s:// is TLS. DATABASE has letters, digits, '_' and '-'.");
	}
	url->port = url->port ?: url->tls ? USUAL_TLS_PORT : USUAL_PORT;
	if (!*url->path)
		snprintf(url->path, sizeof(url->path), USUAL_DATABASE);
	return 0;
}
