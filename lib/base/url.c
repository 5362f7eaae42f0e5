// SPDX-License-Identifier: GPL-2.0-only
#include "base/url.h"

#include <ctype.h>
#include <string.h>

#include "base/cleanup.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

bool url__skip(const char **text, const char *start)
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

bool url__parse(struct url *url, const char *text)
{
	size_t length = host_length(text);
	char *rest = (char *)text + length;
	unsigned long port = 0;

	if (*rest == ':' && (!isdigit((unsigned char)rest[1]) ||
			     !(port = strtoul(rest + 1, &rest, 10)) || port > UINT16_MAX))
		return false;
	if (!length || length > URL_HOST_MAX || (*rest && *rest != '/'))
		return false;
	*url = (struct url){ .tls = url->tls, .port = port };
	for (size_t i = 0; i < length; i++)
		url->host[i] = (char)tolower((unsigned char)text[i]);

	rest += strspn(rest, "/");
	length = strspn(rest, NAME_CHARACTERS "~/");
	if (rest[length] || length > URL_PATH_MAX)
		return false;
	while (length && rest[length - 1] == '/')
		length--;
	memcpy(url->path, rest, length);
	return true;
}

char *url__authority(char out[URL_TEXT], const struct url *url)
{
	snprintf(out, URL_TEXT, "%s%s%.0u", url->host, url->port ? ":" : "", url->port);
	return out;
}

char *url__format(char out[URL_TEXT], const char *scheme, const struct url *url)
{
	snprintf(out, URL_TEXT, "%.16s%s://%s%s%.0u%s%s", scheme, url->tls ? "s" : "", url->host,
		 url->port ? ":" : "", url->port, *url->path ? "/" : "", url->path);
	return out;
}
