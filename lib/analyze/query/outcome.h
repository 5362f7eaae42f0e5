/* SPDX-License-Identifier: GPL-2.0-only */
/* What a replay has met, to explain an empty result. */
#pragma once

#include "analyze/query/selection.h"

#define MAX_NAMES_OFFERED 64

struct replay_outcome {
	uint64_t nr_samples, nr_in_range, nr_with_cgroup, nr_selected, nr_lost;
	bool damaged;
	bool labels_judged; /* some sample passed all the other filters */
	/* These are kept only until a sample is selected. */
	struct range sampled;
	struct strings comms, labels;
};

/* Gives 0 or -ENOMEM. */
int outcome__add(struct replay_outcome *into, const struct replay_outcome *from);
/* Gives -ENODATA if no sample was selected, with an error that says why; and else 0. */
int outcome__explain(const struct replay_outcome *outcome, const struct selection *selection,
		     struct error *err);
void outcome__release(struct replay_outcome *outcome);
