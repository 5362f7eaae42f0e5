// SPDX-License-Identifier: GPL-2.0-only
/* A word of a file's command line, which may tell for how long an event had the PMU. */
#include <math.h>
#include <string.h>

#include "perfdata/turns.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	autofree char *word = strndup((const char *)data, size);
	char note[TURNS_NOTE_MAX];
	size_t event, same_event;
	double share, same_share;

	if (!word || !turns__read_note(word, &event, &share))
		return 0;
	if (!isfinite(1 / share) || share > 1 ||
	    !turns__read_note(turns__write_note(note, event, share), &same_event, &same_share) ||
	    same_event != event || fabs(same_share - share) > 1e-6)
		abort();
	return 0;
}
