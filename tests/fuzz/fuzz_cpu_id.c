// SPDX-License-Identifier: GPL-2.0-only
/* A CPU's id as it is typed. Once it is spelt as perf does, it parses to itself. */
#include <stdint.h>
#include <string.h>

#include "base/cleanup.h"
#include "system/host/cpu_id.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	autofree char *text = strndup((const char *)data, size);
	char id[CPU_ID_MAX], again[CPU_ID_MAX];

	if (cpu_id__parse(text, id) && (!cpu_id__parse(id, again) || strcmp(id, again) != 0))
		abort();
	return 0;
}
