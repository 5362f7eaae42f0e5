// SPDX-License-Identifier: GPL-2.0-only
/* The value of --since and --until. What is understood must survive being printed. */
#include <string.h>

#include "analyze/query/when.h"
#include "base/cleanup.h"
#include "base/clock.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	autofree char *text = strndup((const char *)data, size);
	uint64_t now = 1772373750 * SEC, moment, again;
	struct error err;

	if (when__parse(text, now, &moment, &err) || moment >= INT64_MAX - SEC)
		return 0;
	if (when__parse(WHEN_UTC(moment), now, &again, &err) || again != moment)
		abort();
	return 0;
}
