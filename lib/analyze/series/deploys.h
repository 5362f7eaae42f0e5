/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds when a program's build changed, a container's image, or a label given to a recording. */
#pragma once

#include "analyze/profile/profile.h"
#include "base/intern.h"

struct deploy {
	uint64_t time;	       /* the start of the first slot with the new value */
	const char *label;     /* its key */
	const char *program;   /* whose build it is; "" for any other label */
	const char *container; /* whose image it is, as NAMESPACE/WORKLOAD/NAME or NAME; likewise */
	const char *from, *to;
};

struct deploys {
	struct deploy *items; /* in time order */
	size_t count;
	struct interner texts;
	struct image_program *programs; /* those that were seen in each image */
	size_t nr_programs;
};

/* What the profile needs, with a step. */
#define DEPLOY_FLAGS (PROFILE_BY_LABELS | PROFILE_LEAF_ONLY)

/* They do not refer to the profile. Gives 0 or -ENOMEM. */
int deploys__find(struct deploys *deploys, const struct profile *profile);
void deploys__release(struct deploys *deploys);

/* The likeliest cause of a change that was seen in a binary, which may be NULL; or NULL. */
const struct deploy *deploys__before(const struct deploys *deploys, uint64_t time, uint64_t step,
				     const char *binary);
