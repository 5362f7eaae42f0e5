/* SPDX-License-Identifier: GPL-2.0-only */
/* The address of a server that speaks HTTP. */
#pragma once

#include <stdint.h>

#include "base/error.h"

#define URL_HOST_MAX 253
#define URL_PATH_MAX 255

struct url {
	bool tls;
	char host[URL_HOST_MAX + 1]; /* in lower case; an IPv6 address has its brackets */
	uint16_t port;		     /* 0 if none is given */
	char path[URL_PATH_MAX + 1]; /* with no slash at either end */
};

/* Takes a beginning off the text if it is there, in any letter case. */
bool url__skip(const char **text, const char *start);
/* Reads HOST[:PORT][/PATH], and leaves tls as it is. False if the text is anything else. */
bool url__parse(struct url *url, const char *text);

enum {
	URL_TEXT = URL_HOST_MAX + URL_PATH_MAX + 32
};
/* HOST[:PORT] */
char *url__authority(char out[URL_TEXT], const struct url *url);
/* SCHEME[s]://HOST[:PORT][/PATH] */
char *url__format(char out[URL_TEXT], const char *scheme, const struct url *url);
/* Into a buffer that lasts until the end of the calling block. */
#define AUTHORITY(url) url__authority((char[URL_TEXT]){ 0 }, url)
#define URL_WITH(scheme, url) url__format((char[URL_TEXT]){ 0 }, scheme, url)
