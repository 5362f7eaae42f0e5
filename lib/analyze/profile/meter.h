/* SPDX-License-Identifier: GPL-2.0-only */
/* Counts a profile's quality from the records of its files, and notes the time that they cover. */
#pragma once

#include "analyze/profile/profile.h"
#include "analyze/query/replay.h"

/* Zero but for the profile. */
struct quality_meter {
	struct profile *profile;

	struct {
		struct range sampled;
		uint64_t lost, lost_samples, lost_untimed, lost_booked;
		uint64_t throttle_depth;
		struct range throttle;
	} file;
};

int quality_meter__take(struct quality_meter *meter, const struct replay_record *record,
			struct error *err);
int quality_meter__end_file(struct quality_meter *meter, const struct replay_file *file,
			    struct error *err);
