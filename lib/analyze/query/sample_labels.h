/* SPDX-License-Identifier: GPL-2.0-only */
/* A sample's labels: those in its file's header, and those that follow from where it was taken. */
#pragma once

#include "analyze/query/machine.h"
#include "base/intern.h"
#include "perfdata/header.h"

/* What the labels follow from. It has no padding, and the last three may be NULL. */
struct label_source {
	const struct header *header;
	const char *cgroup;
	const char *cgroup_labels;
	const struct image *program;
};

/* Works out each distinct source of one file once. Zero but for texts, which keeps the sets. */
struct labeller {
	struct interner *texts;
	struct interner sources;
	const char **sets; /* numbered as the sources are */
	size_t nr_sets;
};

/* A set, as in base/labels.h. NULL without memory. */
const char *labeller__labels(struct labeller *labeller, const struct label_source *source);
/* Call it after each file. */
void labeller__release(struct labeller *labeller);

/* Adds the labels that a recording was given to a set. */
void header__labels(const struct header *header, struct buf *set);
bool label_key__is_automatic(const char *key);
/* One of those that the recorder stores for a container. */
bool label_key__is_of_container(const char *key);
