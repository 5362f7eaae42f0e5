// SPDX-License-Identifier: GPL-2.0-only
/* A cgroup's path, and the same text as a pod's name. What follows its first line is the host's. */
#include <stdint.h>
#include <string.h>

#include "base/cleanup.h"
#include "system/container/place.h"
#include "system/container/workload.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	autofree char *text = strndup((const char *)data, size);
	char *host = text, *name = strsep(&host, "\n");
	size_t lengths[] = { workload__of_pod(name), workload__of_static_pod(name, host ?: "") };
	struct container_place place;

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++)
		if (lengths[i] > strlen(name) || (*name && !lengths[i]))
			abort();
	container_place__parse(&place, name);
	if (*place.id && (strlen(place.id) != CONTAINER_ID_LENGTH || !strstr(name, place.id)))
		abort();
	return 0;
}
