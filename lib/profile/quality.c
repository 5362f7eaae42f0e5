// SPDX-License-Identifier: GPL-2.0-only
#include "profile/quality.h"

#include "base/cleanup.h"

const char *const quality_names[NR_QUALITY_COUNTS] = {
	[QUALITY_SAMPLES] = "samples",
	[QUALITY_LOST] = "lost",
	[QUALITY_LOST_SIDEBAND] = "lost_sideband",
	[QUALITY_THROTTLES] = "throttles",
	[QUALITY_RECORDED_TIME] = "recorded_time",
	[QUALITY_THROTTLED_TIME] = "throttled_time",
	[QUALITY_ENABLED_TIME] = "enabled_time",
	[QUALITY_RUNNING_TIME] = "running_time",
	[QUALITY_FOLDED] = "folded",
};

void quality__add(struct quality *into, const struct quality *from)
{
	for (size_t i = 0; i < NR_QUALITY_COUNTS; i++)
		into->counts[i] += from->counts[i];
}

static double share(uint64_t part, uint64_t whole)
{
	return share_of(MIN(part, whole), whole);
}

double quality__lost_share(const struct quality *quality)
{
	const uint64_t *counts = quality->counts;

	return share(counts[QUALITY_LOST], counts[QUALITY_LOST] + counts[QUALITY_SAMPLES]);
}

double quality__throttled_share(const struct quality *quality)
{
	return share(quality->counts[QUALITY_THROTTLED_TIME],
		     quality->counts[QUALITY_RECORDED_TIME]);
}

double quality__multiplexed_share(const struct quality *quality)
{
	uint64_t enabled = quality->counts[QUALITY_ENABLED_TIME];

	return share(enabled - MIN(quality->counts[QUALITY_RUNNING_TIME], enabled), enabled);
}

double quality__folded_share(const struct quality *quality)
{
	return share(quality->counts[QUALITY_FOLDED], quality->counts[QUALITY_SAMPLES]);
}
