/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds a container's labels in the files of the kubelet and of the runtimes. It may block. */
#pragma once

#include "base/labels.h"
#include "system/container/place.h"

/* Zero is none. */
struct container_names {
	struct buf labels; /* a set */
	bool is_whole;	   /* there is no more to find */
	/* Why the first file that exists could not be used, and the cure; or "". */
	char trouble[320];
};

/* Adds what the files under root tell, which is "" for this host's. Only labels can fail. */
void container_names__find(struct container_names *names, const char *root,
			   const struct container_place *place);
