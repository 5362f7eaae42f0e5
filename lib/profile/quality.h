/* SPDX-License-Identifier: GPL-2.0-only */
/* Works out a profile's range, and how much of it was lost, throttled, multiplexed or missed. */
#pragma once

#include "query/replay.h"

struct profile;

/* Zero but for the profile, whose range, timeline and quality it fills in. */
struct auditor {
	struct profile *profile;
	struct range *spans; /* one for each file */
	size_t nr_spans;
	uint64_t recorded_time, throttled_time, enabled_time, running_time;

	struct {
		struct range sampled;
		uint64_t lost, lost_samples, lost_untimed;
		uint64_t throttle_depth;
		struct range throttle;
	} file;
};

int auditor__take(struct auditor *auditor, const struct replay_record *record, struct error *err);
int auditor__end_file(struct auditor *auditor, const struct replay_file *file,
		      const struct range *asked, struct error *err);
void auditor__finish(struct auditor *auditor, const struct selection *selection);
void auditor__release(struct auditor *auditor);
