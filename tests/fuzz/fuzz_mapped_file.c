// SPDX-License-Identifier: GPL-2.0-only
/* What a recorded process controls: the lines of its maps file, and the notes of its binaries. */
#include <string.h>

#include "base/cleanup.h"
#include "system/host/notes.h"
#include "system/host/proc.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	autofree char *line = strndup((const char *)data, size);
	struct mapping mapping;
	struct build_id id = { 0 };

	if (proc__parse_mapping(line, &mapping) && (mapping.start >= mapping.end || !*mapping.path))
		abort();
	notes__find_build_id(data, size, &id);
	if (id.size > BUILD_ID_MAX)
		abort();
	return 0;
}
