/* SPDX-License-Identifier: GPL-2.0-only */
/* Works out a profile's range, and how much of it was lost, throttled, multiplexed or missed. */
#pragma once

#include "query/replay.h"

struct profile;

/* Zero but for the profile, whose range, timeline and quality it fills in. */
struct quality_meter {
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

int quality_meter__take(struct quality_meter *meter, const struct replay_record *record,
			struct error *err);
int quality_meter__end_file(struct quality_meter *meter, const struct replay_file *file,
			    const struct range *asked, struct error *err);
void quality_meter__finish(struct quality_meter *meter, const struct selection *selection);
void quality_meter__release(struct quality_meter *meter);
