// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/profile/quality.h"

#include "base/cleanup.h"

const char *const quality_names[NR_QUALITY_COUNTS] = {
	[QUALITY_SAMPLES] = "samples",
	[QUALITY_MEMBER_SAMPLES] = "member_samples",
	[QUALITY_LOST] = "lost",
	[QUALITY_LOST_SIDEBAND] = "lost_sideband",
	[QUALITY_THROTTLES] = "throttles",
	[QUALITY_RECORDED_TIME] = "recorded_time",
	[QUALITY_THROTTLED_TIME] = "throttled_time",
	[QUALITY_ENABLED_TIME] = "enabled_time",
	[QUALITY_RUNNING_TIME] = "running_time",
	[QUALITY_FOLDED] = "folded",
	[QUALITY_EXPLAINED] = "memory_explained",
	[QUALITY_RESIDENT] = "memory_resident",
	[QUALITY_STACKS + STACK_WHOLE] = "stacks_whole",
	[QUALITY_STACKS + CUT_COPY_FULL] = "stacks_copy_full",
	[QUALITY_STACKS + CUT_COPY_SHORT] = "stacks_copy_short",
	[QUALITY_STACKS + CUT_OTHER_STACK] = "stacks_other_stack",
	[QUALITY_STACKS + CUT_NO_RULES] = "stacks_no_rules",
	[QUALITY_STACKS + CUT_BAD_RULES] = "stacks_bad_rules",
	[QUALITY_STACKS + CUT_NO_TABLE] = "stacks_no_table",
	[QUALITY_STACKS + CUT_NO_MAP] = "stacks_no_map",
	[QUALITY_STACKS + CUT_TOO_DEEP] = "stacks_too_deep",
	[QUALITY_STACKS + CUT_FOREIGN_ABI] = "stacks_foreign_abi",
	[QUALITY_STACKS + CUT_TABLE_LATE] = "stacks_table_late",
	[QUALITY_STACKS + CUT_BEHIND] = "stacks_behind",
	[QUALITY_STACKS + CUT_MAX_STACK] = "stacks_max_stack",
	[QUALITY_STACKS + CUT_FRAME_POINTERS] = "stacks_frame_pointers",
	[QUALITY_STACKS + CUT_BRANCH_STACK] = "stacks_branch_stack",
	[QUALITY_STACKS + CUT_SHORT_WAIT] = "stacks_short_wait",
	[QUALITY_STACKS + CUT_UNREAD] = "stacks_unread",
	[QUALITY_STACKS + CUT_NO_REGISTERS] = "stacks_no_registers",
	[QUALITY_STACKS + CUT_PRECISE] = "stacks_precise",
	[QUALITY_STACKS + CUT_UNREAD_FRAME] = "stacks_unread_frame",
	[QUALITY_STACKS + CUT_GENERATED] = "stacks_generated",
	[QUALITY_STACKS + CUT_STUB] = "stacks_stub",
	[QUALITY_STACKS + CUT_SWITCHED] = "stacks_switched",
	[QUALITY_STACKS + CUT_PARKED] = "stacks_parked",
	[QUALITY_STACKS + CUT_OUTER_NATIVE] = "stacks_outer_native",
	[QUALITY_STACKS + CUT_CGO] = "stacks_cgo",
	[QUALITY_NAMES + NAME_KNOWN] = "names_named",
	[QUALITY_NAMES + NAME_NO_MAP] = "names_no_map",
	[QUALITY_NAMES + NAME_NO_BINARY] = "names_no_binary",
	[QUALITY_NAMES + NAME_STRIPPED] = "names_stripped",
	[QUALITY_NAMES + NAME_NOT_LISTED] = "names_not_listed",
	[QUALITY_NAMES + NAME_KERNEL_HIDDEN] = "names_kernel_hidden",
	[QUALITY_NAMES + NAME_UNCHECKED] = "names_unchecked",
	[QUALITY_NAMES + NAME_REUSED] = "names_reused",
	[QUALITY_NAMES + NAME_NOT_READ] = "names_not_read",
};
_Static_assert(NR_STACK_CUTS == 26 && NR_NAME_GAPS == 9, "each cause needs a name above");

void quality__add(struct quality *into, const struct quality *from)
{
	for (size_t i = 0; i < NR_QUALITY_COUNTS; i++)
		into->counts[i] += from->counts[i];
}

static double share(uint64_t part, uint64_t whole)
{
	return share_of(MIN(part, whole), whole);
}

uint64_t quality__taken(const struct quality *quality)
{
	const uint64_t *counts = quality->counts;

	return counts[QUALITY_SAMPLES] + counts[QUALITY_MEMBER_SAMPLES] + counts[QUALITY_LOST];
}

double quality__lost_share(const struct quality *quality)
{
	return share(quality->counts[QUALITY_LOST], quality__taken(quality));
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

/* The first count is of those that are in order. Gives the largest of the others, or 0. */
static size_t weigh_causes(const uint64_t *counts, size_t nr_causes, struct quality_part *part)
{
	size_t most = 0;

	for (size_t i = 0; i < nr_causes; i++) {
		part->samples += counts[i];
		if (i && counts[i] > (most ? counts[most] : 0))
			most = i;
	}
	part->share = share(counts[0], part->samples);
	part->cause_share = most ? share(counts[most], part->samples) : 0;
	return most;
}

struct quality_part quality__names(const struct quality *quality)
{
	struct quality_part part = { 0 };
	enum name_gap gap = weigh_causes(quality->counts + QUALITY_NAMES, NR_NAME_GAPS, &part);

	part.why = gap ? name_gap__text(gap) : NULL;
	return part;
}

struct quality_part quality__stacks(const struct quality *quality)
{
	struct quality_part part = { 0 };
	enum stack_cut cut = weigh_causes(quality->counts + QUALITY_STACKS, NR_STACK_CUTS, &part);

	part.why = cut ? stack_cut__text(cut) : NULL;
	return part;
}
