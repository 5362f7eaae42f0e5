/* SPDX-License-Identifier: GPL-2.0-only */
/* What a cgroup's path tells of the container and the pod that it is in. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define CONTAINER_ID_LENGTH 64
#define POD_UID_LENGTH 36

/* Each is the innermost, and may be "". */
struct container_place {
	char id[CONTAINER_ID_LENGTH + 1];
	char pod_uid[POD_UID_LENGTH + 1]; /* as the kubelet writes it */
	bool is_rootless;		  /* below a user's manager, so that user chose its name */
};

/* False if it is in neither. */
bool container_place__parse(struct container_place *place, const char *cgroup);
/* Where the ID begins in one name of such a path, or NULL. */
const char *container_place__find_id(const char *name, size_t length);
