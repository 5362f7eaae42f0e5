// SPDX-License-Identifier: GPL-2.0-only
#include "profile/timeline.h"

#include "base/clock.h"

/* Widths are this times a power of two, and starts their multiples, so old slots never split. */
#define FIRST_WIDTH MSEC

static size_t moved(const struct timeline *from, const struct timeline *to, size_t slot)
{
	return (from->start + slot * from->width - to->start) / to->width;
}

static void regroup(struct profile *profile, uint64_t first, uint64_t last)
{
	struct timeline *old = &profile->timeline, new = { .width = old->width };

	while (last / new.width - first / new.width >= TIMELINE_SLOTS)
		new.width *= 2;
	new.start = first - first % new.width;
	new.nr_slots = (last - new.start) / new.width + 1;

	for (size_t i = 0; i < old->nr_slots; i++) {
		struct timeline_slot *slot = &new.slots[moved(old, &new, i)];

		slot->samples += old->slots[i].samples;
		slot->lost += old->slots[i].lost;
		slot->throttled += old->slots[i].throttled;
		slot->covered += old->slots[i].covered;
	}
	for (size_t m = 0; m < profile->nr_members; m++) {
		uint64_t *weights = profile->members[m].timeline, sums[TIMELINE_SLOTS] = { 0 };

		for (size_t i = 0; i < old->nr_slots; i++)
			sums[moved(old, &new, i)] += weights[i];
		memcpy(weights, sums, sizeof(sums));
	}
	*old = new;
}

size_t timeline__slot(struct profile *profile, uint64_t time)
{
	struct timeline *timeline = &profile->timeline;
	size_t slot;

	if (!timeline->nr_slots) {
		timeline->width = FIRST_WIDTH;
		regroup(profile, time, time);
	} else if (time < timeline->start) {
		regroup(profile, time,
			timeline->start + (timeline->nr_slots - 1) * timeline->width);
	} else if ((time - timeline->start) / timeline->width >= TIMELINE_SLOTS) {
		regroup(profile, timeline->start, time);
	}
	slot = (time - timeline->start) / timeline->width;
	timeline->nr_slots = MAX(timeline->nr_slots, slot + 1);
	return slot;
}

void timeline__spread(struct profile *profile, size_t member, uint64_t part,
		      const struct spread *spread, const struct range *range)
{
	struct range extent = range__overlap(spread__extent(spread), *range);
	double base = spread__share_before(spread, extent.since);
	double whole = spread__share_before(spread, extent.until) - base;
	struct timeline *timeline = &profile->timeline;
	uint64_t done = 0;

	if (!range__length(&extent) || whole <= 0)
		return;
	timeline__slot(profile, extent.until - 1);
	for (size_t i = timeline__slot(profile, extent.since); done < part; i++) {
		uint64_t room =
			timeline->width - (extent.since - timeline->start) % timeline->width;
		uint64_t *sum = member == TIMELINE_LOST ? &timeline->slots[i].lost :
							  &profile->members[member].timeline[i];
		double due;

		extent.since += MIN(room, range__length(&extent));
		due = (double)part * (spread__share_before(spread, extent.since) - base) / whole +
		      0.5;
		*sum -= done;
		done = !range__length(&extent) || due >= (double)part ? part :
									MAX(done, (uint64_t)due);
		*sum += done;
	}
}

void timeline__cover(struct profile *profile, struct range range)
{
	struct timeline *timeline = &profile->timeline;

	if (!range__length(&range))
		return;
	timeline__slot(profile, range.until - 1);
	for (size_t i = timeline__slot(profile, range.since); range__length(&range); i++) {
		uint64_t room = timeline->width - (range.since - timeline->start) % timeline->width;
		uint64_t part = MIN(room, range__length(&range));

		timeline->slots[i].covered += part;
		range.since += part;
	}
}
