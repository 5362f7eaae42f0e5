// SPDX-License-Identifier: GPL-2.0-only
#include "config/conf_value.h"

#include <stdio.h>
#include <string.h>

#include "base/units.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

int conf_value__name(char out[URL_HOST_MAX + 1], const char *value, size_t length,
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

/* The value is not repeated, in case it is a key and not the name of their file. */
int conf_value__path(char out[PATH_MAX], const char *value, struct error *err)
{
	if (*value != '/' || snprintf(out, PATH_MAX, "%s", value) >= PATH_MAX)
		return error__set(err, EINVAL, "it must be an absolute path");
	return 0;
}

int conf_value__wait(uint64_t *out, const char *value, struct error *err)
{
	if (units__parse_span(value, out, err))
		return -err->code;
	if (*out < 100 * MSEC || *out > 86400 * SEC)
		return error__set(err, EINVAL, "'%s' is not between 100ms and 1 day", value);
	return 0;
}
