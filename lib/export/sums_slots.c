// SPDX-License-Identifier: GPL-2.0-only
#include "export/sums_slots.h"

#include "base/clock.h"

static const struct {
	const char *name;
	int ideal;
	bool when_flawed; /* it is left out while it is ideal */
} shares[] = {
	{ "Lost", 0, false },	      { "Throttled", 0, false }, { "Multiplexed", 0, false },
	{ "Whole stacks", 1, false }, { "Named", 1, false },	 { "Folded", 0, true },
};

/* One of those shares, and in samples what it is a share of. */
static struct quality_part share_in(const struct quality *quality, size_t share)
{
	const uint64_t *counts = quality->counts;
	const struct quality_part parts[ARRAY_SIZE(shares)] = {
		{ quality__taken(quality), .share = quality__lost_share(quality) },
		{ counts[QUALITY_RECORDED_TIME], .share = quality__throttled_share(quality) },
		{ counts[QUALITY_ENABLED_TIME], .share = quality__multiplexed_share(quality) },
		quality__stacks(quality),
		quality__names(quality),
		{ counts[QUALITY_SAMPLES], .share = quality__folded_share(quality) },
	};

	return parts[share];
}

struct sums_slots sums_slots__fit(const struct profile *profile, struct range range, size_t most)
{
	struct sums_slots slots = { range, range.since, MAX(range__length(&range), 1), 1 };
	uint64_t end = range.since + slots.step;

	for (uint64_t step = profile->step; step && most > 1; step *= 2) {
		slots = (struct sums_slots){ range, range.since / step * step, step,
					     (end - 1) / step - range.since / step + 1 };
		if (slots.count <= most)
			break;
	}
	return slots;
}

size_t sums_slots__of(const struct sums_slots *slots, uint64_t time)
{
	return MIN((MAX(time, slots->start) - slots->start) / slots->step, slots->count - 1);
}

static json_t *milliseconds(uint64_t ns)
{
	uint64_t whole = ns / MSEC;

	/* In two parts, as a double cannot hold the nanoseconds since 1970. */
	return json_real((double)whole + (double)(ns % MSEC) / MSEC);
}

static void add_share(json_t *list, const char *name, json_t *part, json_t *whole, int ideal,
		      json_t *cause)
{
	json_array_append_new(list, json_pack("{ss so so si so*}", "name", name, "part", part,
					      "whole", whole, "ideal", ideal, "cause", cause));
}

static json_t *shares_json(const struct profile *profile, const struct quality *by_slot,
			   size_t count)
{
	json_t *list = json_array();

	for (size_t s = 0; s < ARRAY_SIZE(shares); s++) {
		struct quality_part all = share_in(&profile->quality, s);
		json_t *part, *whole;

		if (shares[s].when_flawed && all.share == shares[s].ideal)
			continue;
		part = json_array();
		whole = json_array();
		for (size_t i = 0; i < count; i++) {
			struct quality_part slot = share_in(&by_slot[i], s);

			json_array_append_new(part, json_real(slot.share * slot.samples));
			json_array_append_new(whole, json_real(slot.samples));
		}
		add_share(list, shares[s].name, part, whole, shares[s].ideal,
			  all.cause ? json_sprintf("Of the rest, mostly: %s. %s", all.cause,
						   all.cure ?: "") :
				      NULL);
	}
	return list;
}

static uint64_t overlap(struct range a, struct range b)
{
	return MAX(MIN(a.until, b.until), MAX(a.since, b.since)) - MAX(a.since, b.since);
}

json_t *sums_slots__json(const struct sums_slots *slots, const struct profile *profile)
{
	autofree struct quality *by_slot = calloc(slots->count, sizeof(*by_slot));
	autojson json_t *samples = json_array(), *lost = json_array(), *recorded = json_array();
	autojson json_t *missed = json_array(), *lengths = json_array();
	time_t start = slots->start / SEC;
	struct tm local;
	json_t *quality;

	if (!by_slot || !localtime_r(&start, &local))
		return NULL;
	if (!profile->step)
		by_slot[0] = profile->quality;
	for (size_t i = 0; i < profile->nr_slots; i++)
		quality__add(&by_slot[sums_slots__of(slots, profile->slots[i].start)],
			     &profile->slots[i].quality);

	for (size_t i = 0; i < slots->count; i++) {
		uint64_t since = slots->start + i * slots->step, covered = 0;
		struct range slot = { since, since + slots->step };

		for (size_t c = 0; c < profile->nr_covered; c++)
			covered += overlap(slot, profile->covered[c]);
		json_array_append_new(samples,
				      json_real(by_slot[i].counts[QUALITY_SAMPLES] +
						by_slot[i].counts[QUALITY_MEMBER_SAMPLES]));
		json_array_append_new(lost, json_real(by_slot[i].counts[QUALITY_LOST]));
		json_array_append_new(recorded, milliseconds(covered));
		json_array_append_new(lengths, json_real(overlap(slot, slots->range)));
		json_array_append_new(
			missed, json_real(MAX(overlap(slot, slots->range), covered) - covered));
	}
	quality = shares_json(profile, by_slot, slots->count);
	if (profile->gap_share > 0)
		add_share(quality, "Not recorded", json_incref(missed), json_incref(lengths), 0,
			  NULL);
	return json_pack(
		"{so so so so so s{sO sO sO} so}", "since", milliseconds(slots->range.since),
		"until", milliseconds(slots->range.until), "start", milliseconds(slots->start),
		"step", milliseconds(slots->step), "utcOffset",
		profile->has_clock ? json_integer(local.tm_gmtoff) : json_null(), "slots",
		"samples", samples, "lost", lost, "recorded", recorded, "quality", quality);
}
