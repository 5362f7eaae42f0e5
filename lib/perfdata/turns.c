// SPDX-License-Identifier: GPL-2.0-only
#include "perfdata/turns.h"

#include <string.h>

#define BEFORE "# event "
#define BETWEEN " was counted for "
#define AFTER " of the time"
#define LEAST_SHARE 1e-6

char *turns__write_note(char out[TURNS_NOTE_MAX], size_t event, double share)
{
	snprintf(out, TURNS_NOTE_MAX, BEFORE "%zu" BETWEEN "%.6f" AFTER, event,
		 MIN(MAX(share, LEAST_SHARE), 1));
	return out;
}

bool turns__read_note(const char *word, size_t *event, double *share)
{
	char *rest;

	if (strncmp(word, BEFORE, strlen(BEFORE)) != 0)
		return false;
	*event = strtoul(word + strlen(BEFORE), &rest, 10);
	if (strncmp(rest, BETWEEN, strlen(BETWEEN)) != 0)
		return false;
	*share = strtod(rest + strlen(BETWEEN), &rest);
	return !strcmp(rest, AFTER) && *share >= LEAST_SHARE && *share <= 1;
}
