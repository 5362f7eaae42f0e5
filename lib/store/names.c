// SPDX-License-Identifier: GPL-2.0-only
#include "store/names.h"

#include <ctype.h>
#include <string.h>
#include <time.h>

#include "base/cleanup.h"
#include "base/compare.h"

#define STAMP "%Y%m%dT%H%M%SZ"
#define LAST_SEQUENCE 999999

char *names__format(const struct file_name *name, char out[STORE_NAME_MAX])
{
	time_t start = name->start;
	struct tm utc = { 0 };
	size_t used;

	gmtime_r(&start, &utc);
	used = strftime(out, STORE_NAME_MAX, STAMP, &utc);
	snprintf(out + used, STORE_NAME_MAX - used, "-%06u.perf.data%s", name->sequence,
		 name->open ? STORE_OPEN_SUFFIX : "");
	return out;
}

bool names__parse(const char *text, struct file_name *name)
{
	struct tm utc = { 0 };
	const char *rest = strptime(text, STAMP "-", &utc);
	struct file_name parsed;
	unsigned long sequence;
	char *suffix;

	if (!rest)
		return false;
	sequence = strtoul(rest, &suffix, 10);
	parsed = (struct file_name){ timegm(&utc), sequence, strcmp(suffix, ".perf.data") != 0 };
	if (sequence > LAST_SEQUENCE || strcmp(text, NAME_TEXT(&parsed)) != 0)
		return false;
	*name = parsed;
	return true;
}

int names__compare(const struct file_name *a, const struct file_name *b)
{
	return COMPARE(a->start, b->start) ?: (int)a->sequence - (int)b->sequence;
}

struct file_name names__next(const struct file_name *last, int64_t now)
{
	/* A seventh digit would sort wrongly, so the count starts again in a later second. */
	if (last->sequence >= LAST_SEQUENCE)
		return (struct file_name){ MAX(now, last->start + 1), 1, true };
	return (struct file_name){ MAX(now, last->start), last->sequence + 1, true };
}

int names__check_session(const char *name, struct error *err)
{
	size_t length = 0;

	while (isascii(name[length]) && (isalnum(name[length]) || name[length] == '_' ||
					 (length && (name[length] == '-' || name[length] == '.'))))
		length++;
	if (length && length <= SESSION_NAME_MAX && !name[length])
		return 0;
	error__usage(err, "'%.100s' is not a valid session name", name);
	return error__cure(err,
			   "Use 1 to %d letters, digits, '_', '-' and '.', not starting with "
			   "'-' or '.'.",
			   SESSION_NAME_MAX);
}
