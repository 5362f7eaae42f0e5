// SPDX-License-Identifier: GPL-2.0-only
#include "perfdata/metric.h"

#include <stdio.h>
#include <string.h>

const char *const metric_level_names[NR_METRIC_LEVELS] = { "code", "thread", "whole" };

void metric_note__write(const struct metric_note *note, struct buf *out)
{
	buf__printf(out, "%s of %s by %s [%s] = %s", note->name, note->cpu,
		    metric_level_names[note->level], note->unit, note->formula);
}

bool metric_note__read(struct metric_note *note, const char *text)
{
	const char *end;
	char level[8];
	int unit = 0;

	*note = (struct metric_note){ .level = METRIC_AS_WHOLE };
	if (sscanf(text, "%95s of %47s by %7s [%n", note->name, note->cpu, level, &unit) != 3 ||
	    !unit || !(end = strstr(text + unit, "] = ")))
		return false;
	snprintf(note->unit, sizeof(note->unit), "%.*s", (int)(end - text - unit), text + unit);
	note->formula = end + strlen("] = ");
	for (int i = 0; i < NR_METRIC_LEVELS; i++)
		if (!strcmp(level, metric_level_names[i]))
			note->level = i;
	return true;
}
