// SPDX-License-Identifier: GPL-2.0-only
#include "record/spec/session_name.h"

#include <ctype.h>
#include <stddef.h>

int session_name__check(const char *name, struct error *err)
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
