// SPDX-License-Identifier: GPL-2.0-only
#include "system/container/place.h"

#include <string.h>

#define HEX_DIGITS "0123456789abcdef"
#define SCOPE ".scope"
/* A static pod has a hash in the place of a UUID. */
#define POD_HASH_LENGTH 32

/* Docker, Podman, containerd and CRI-O name a cgroup ID, or RUNTIME-ID.scope under systemd. */
const char *container_place__find_id(const char *name, size_t length)
{
	const char *id;

	if (length > strlen(SCOPE) && !memcmp(name + length - strlen(SCOPE), SCOPE, strlen(SCOPE)))
		length -= strlen(SCOPE);
	if (length < CONTAINER_ID_LENGTH || memmem(name, length, "conmon", 6))
		return NULL;
	id = name + length - CONTAINER_ID_LENGTH;
	if (strspn(id, HEX_DIGITS) != CONTAINER_ID_LENGTH || (id > name && !strchr("-:", id[-1])))
		return NULL;
	return id;
}

/* The cgroupfs driver has /podUID, and systemd's has -podUID.slice with _ for each dash. */
static void find_pod(struct container_place *place, const char *cgroup)
{
	for (const char *at = cgroup; (at = strstr(at, "pod")); at++) {
		size_t length = strspn(at + 3, HEX_DIGITS "-_");

		if (at > cgroup && strchr("/-", at[-1]) &&
		    (length == POD_UID_LENGTH || length == POD_HASH_LENGTH))
			*(char *)mempcpy(place->pod_uid, at + 3, length) = '\0';
	}
	for (char *at = place->pod_uid; (at = strchr(at, '_'));)
		*at = '-';
}

bool container_place__parse(struct container_place *place, const char *cgroup)
{
	*place = (struct container_place){ 0 };
	for (const char *name = cgroup; *(name += strspn(name, "/")); name = strchrnul(name, '/')) {
		const char *id = container_place__find_id(name, strcspn(name, "/"));

		if (id)
			memcpy(place->id, id, CONTAINER_ID_LENGTH);
	}
	find_pod(place, cgroup);
	place->is_rootless = strstr(cgroup, "/user@") && !strstr(cgroup, "/user@0.service");
	return *place->id || *place->pod_uid;
}
