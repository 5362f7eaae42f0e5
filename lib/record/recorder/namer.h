/* SPDX-License-Identifier: GPL-2.0-only */
/* Gives the cgroups of containers their labels, by errands, since those are in others' files. */
#pragma once

#include "record/capture/capture.h"
#include "record/recorder/errand.h"

struct namer {
	struct errands *errands;
	struct capture *capture;
	struct stream *stream;
};

/* Each gives 0, -ENOMEM, or -EAGAIN if it has opened an errand. */

/* For a sample's cgroup whose ask_at has come. */
int namer__name(struct namer *namer, struct cgroup *cgroup);
/* Goes on to the next new cgroup, if any. By its first sample, a runtime may have forgotten it. */
int namer__name_next(struct namer *namer);
