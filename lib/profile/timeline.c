// SPDX-License-Identifier: GPL-2.0-only
#include "profile/timeline.h"

#include "base/clock.h"

/* Widths are this times a power of two, and starts their multiples, so old slots never split. */
#define FIRST_WIDTH MSEC

static size_t moved(const struct timeline *from, const struct timeline *to, size_t slot)
{
	return (from->start + slot * from->width - to->start) / to->width;
}

static uint64_t last_start(const struct timeline *timeline)
{
	return timeline->start + (timeline->nr_slots - 1) * timeline->width;
}

static void add_slot(struct timeline_slot *into, const struct timeline_slot *from)
{
	into->samples += from->samples;
	into->lost += from->lost;
	into->throttled += from->throttled;
	into->covered += from->covered;
}

static void regroup(struct profile *profile, uint64_t first, uint64_t last, uint64_t width)
{
	struct timeline *old = &profile->timeline, new = { .width = MAX(old->width, width) };

	while (last / new.width - first / new.width >= TIMELINE_SLOTS)
		new.width *= 2;
	new.start = first - first % new.width;
	new.nr_slots = (last - new.start) / new.width + 1;

	for (size_t i = 0; i < old->nr_slots; i++)
		add_slot(&new.slots[moved(old, &new, i)], &old->slots[i]);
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
		regroup(profile, time, time, FIRST_WIDTH);
	} else if (time < timeline->start) {
		regroup(profile, time, last_start(timeline), 0);
	} else if ((time - timeline->start) / timeline->width >= TIMELINE_SLOTS) {
		regroup(profile, timeline->start, time, 0);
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

void timeline__merge(struct profile *into, const struct profile *from, const size_t *members)
{
	const struct timeline *theirs = &from->timeline;
	struct timeline *ours = &into->timeline;
	const struct timeline *known = ours->nr_slots ? ours : theirs;

	if (!theirs->nr_slots)
		return;
	regroup(into, MIN(known->start, theirs->start), MAX(last_start(known), last_start(theirs)),
		theirs->width);
	for (size_t i = 0; i < theirs->nr_slots; i++) {
		size_t slot = moved(theirs, ours, i);

		add_slot(&ours->slots[slot], &theirs->slots[i]);
		for (size_t m = 0; m < from->nr_members; m++)
			into->members[members[m]].timeline[slot] += from->members[m].timeline[i];
	}
}
