// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/query/holes.h"

#include "base/buf.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/compare.h"
#include "base/hash.h"

/* A recorder that runs books a loss within this long of its end. */
#define BOOKING_DELAY SEC
/* A silence is suspect if it lasts this long, and this many of its lane's usual intervals. */
#define LEAST_SILENCE MSEC
#define LEAST_INTERVALS 4
/* A lane's rate is taken over about this many samples, and trusted after four times as many. */
#define RATE_SAMPLES 32
/* With no silence before it, a sample needs this much excess to be put down to a loss. */
#define CLEAR_EXCESS 8
/* A hole is left out if the likeliest one is this many times as likely. */
#define ODDS 16
#define MAX_HOLES 16
#define MAX_SUSPECTS 65536

struct hole_lane {
	UT_hash_handle hh;
	int32_t id;
	uint64_t last, samples;
	uint64_t booked; /* a loss has been put in its silence up to this time */
	double interval;
};

/* A silence in a lane, or a sample with an excess, or the one and then the other. */
struct suspect {
	struct range silence; /* may be empty */
	struct seen_sample end;
	double missed; /* samples, at the lane's rate */
	double trust;
	bool open; /* no sample ended it */
	double weight;
};

static struct suspect silence_of(const struct hole_lane *lane, uint64_t until)
{
	struct suspect suspect = {
		.silence = { MAX(lane->last, lane->booked), until },
		.end = { .place.time = until, .lane = lane->id, .enabled = UINT64_MAX }
	};
	uint64_t length = range__length(&suspect.silence);

	if (!lane->samples || length < LEAST_SILENCE ||
	    (double)length < LEAST_INTERVALS * lane->interval) {
		suspect.silence.since = until;
		return suspect;
	}
	suspect.missed = lane->interval > 0 ? (double)length / lane->interval : 1;
	suspect.trust = MIN(1, (double)lane->samples / (4 * RATE_SAMPLES));
	return suspect;
}

static int add_suspect(struct hole_finder *finder, const struct suspect *suspect)
{
	struct suspect *slot;

	if (!range__length(&suspect->silence) && suspect->end.excess < LEAST_EXCESS)
		return 0;
	if (finder->nr_suspects == MAX_SUSPECTS) {
		finder->nr_suspects /= 2;
		memcpy(finder->suspects, finder->suspects + finder->nr_suspects,
		       finder->nr_suspects * sizeof(*slot));
	}
	slot = ARRAY_APPEND(finder->suspects, finder->nr_suspects);
	if (slot)
		*slot = *suspect;
	return slot ? 0 : -ENOMEM;
}

static int add_open_silence(struct hole_finder *finder, const struct hole_lane *lane, uint64_t time)
{
	struct suspect suspect = silence_of(lane, time);

	suspect.open = true;
	return add_suspect(finder, &suspect);
}

/* Gives a share of a record to those of the silences that began before it. */
static int add_spread(struct hole_finder *finder, const struct place *place, int32_t tid,
		      double share, const struct suspect *silences, size_t count)
{
	struct spread *spread = ARRAY_APPEND(place->spreads->items, place->spreads->count);
	double total = 0;

	if (!spread)
		return -ENOMEM;
	*spread = (struct spread){ place->time,
				   finder->event,
				   tid,
				   place->time + place->wall_offset,
				   calloc(count + 1, sizeof(*spread->holes)),
				   0 };
	if (!spread->holes)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		struct range when = { silences[i].silence.since + finder->wall_offset,
				      MIN(silences[i].silence.until, place->time) +
					      finder->wall_offset };

		if (!range__length(&when) || silences[i].weight <= 0)
			continue;
		spread->holes[spread->nr_holes++] = (struct hole){ when, silences[i].weight };
		total += silences[i].weight;
	}
	for (size_t i = 0; i < spread->nr_holes; i++)
		spread->holes[i].share *= share / total;
	return 0;
}

static bool may_carry(const struct hole_finder *finder, const struct seen_sample *sample)
{
	return sample->excess >= LEAST_EXCESS && sample->excess <= 1.5 * finder->uncarried;
}

static int carry(struct hole_finder *finder, const struct seen_sample *sample,
		 const struct suspect *silences, size_t count)
{
	finder->uncarried -= sample->excess;
	return add_spread(finder, &sample->place, sample->tid,
			  sample->excess / (sample->excess + 1), silences, count);
}

/* A thread has a counter on each CPU, so its counts may turn up long after the hole. */
static int carry_late(struct hole_finder *finder, const struct seen_sample *sample)
{
	struct suspect own[MAX_HOLES];
	size_t count = 0;

	for (size_t i = 0; i < finder->nr_chosen; i++)
		if (finder->chosen[i].end.lane == sample->lane)
			own[count++] = finder->chosen[i];
	return count ? carry(finder, sample, own, count) :
		       carry(finder, sample, finder->chosen, finder->nr_chosen);
}

/* Whether the silence before a sample is long enough for the samples that it stands for. */
static bool explains_excess(const struct suspect *suspect)
{
	return 2 * suspect->missed >= suspect->end.excess;
}

static void learn_rate(struct hole_lane *lane, uint64_t time)
{
	double interval = (double)(time - MIN(time, lane->last));

	/* One hole must not hide the next. */
	if (lane->samples > RATE_SAMPLES && lane->interval > 0)
		interval = MIN(interval, RATE_SAMPLES * lane->interval);
	if (lane->samples)
		lane->interval +=
			(interval - lane->interval) / (double)MIN(lane->samples, RATE_SAMPLES);
	lane->samples++;
	lane->last = time;
}

int hole_finder__sample(struct hole_finder *finder, const struct seen_sample *sample)
{
	struct hole_lane *lane;
	struct suspect suspect;
	bool after_hole;

	HASH_FIND_INT(finder->lanes, &sample->lane, lane);
	if (!lane) {
		lane = calloc(1, sizeof(*lane));
		if (!lane)
			return -ENOMEM;
		lane->id = sample->lane;
		HASH_ADD_INT(finder->lanes, id, lane);
	}
	suspect = silence_of(lane, sample->place.time);
	suspect.end = *sample;
	after_hole = TAKE(lane->booked, 0);
	learn_rate(lane, sample->place.time);
	finder->last_sample = sample->place.time;

	if (may_carry(finder, sample) &&
	    (after_hole || (sample->excess >= CLEAR_EXCESS && !explains_excess(&suspect))))
		return carry_late(finder, sample);
	return add_suspect(finder, &suspect);
}

int hole_finder__exit(struct hole_finder *finder, int32_t tid, uint64_t time)
{
	autofree struct hole_lane *lane = NULL;

	HASH_FIND_INT(finder->lanes, &tid, lane);
	if (!lane)
		return 0;
	HASH_DEL(finder->lanes, lane);
	return add_open_silence(finder, lane, time);
}

static bool is_known_to_run(const struct suspect *suspect)
{
	return suspect->end.enabled != UINT64_MAX &&
	       suspect->end.enabled >= range__length(&suspect->silence) / 8;
}

/* A silence that would hold far more samples than were lost is more likely a sleep. */
static double weigh(const struct suspect *suspect, double lost)
{
	double missed = suspect->missed;
	double weight = suspect->trust * (missed <= lost ? missed : lost * lost / missed);

	if (!range__length(&suspect->silence))
		return 0;
	if (suspect->end.enabled != UINT64_MAX && !is_known_to_run(suspect))
		weight /= 2 * ODDS;
	return explains_excess(suspect) ? MAX(weight, MIN(suspect->end.excess, lost)) : weight;
}

static int by_weight(const void *left, const void *right)
{
	const struct suspect *a = left, *b = right;

	return COMPARE(b->weight, a->weight);
}

/* Where no silence fits: the time just before the booking, back to the last sample at least. */
static struct suspect guess(const struct hole_finder *finder, uint64_t time)
{
	uint64_t since = MIN(time - MIN(time, BOOKING_DELAY / 2), finder->last_sample);

	since = MAX(since, MAX(finder->booked, finder->began));
	return (struct suspect){ .silence = { since, time }, .end.lane = -1, .weight = 1 };
}

/* Takes the likeliest silence that ends in time, and those that go with it. */
static void choose(struct hole_finder *finder, uint64_t time, double lost)
{
	struct suspect *suspects = finder->suspects, *end = suspects + finder->nr_suspects, *best;
	uint64_t earliest;

	finder->nr_chosen = 0;
	for (struct suspect *suspect = suspects; suspect < end; suspect++)
		suspect->weight = weigh(suspect, lost);
	if (finder->nr_suspects)
		qsort(suspects, finder->nr_suspects, sizeof(*suspects), by_weight);
	for (best = suspects; best < end; best++)
		if (best->open || best->silence.until + BOOKING_DELAY >= time)
			break;
	if (best == end || best->weight <= 0) {
		finder->chosen[finder->nr_chosen++] = guess(finder, time);
		return;
	}

	/* Rings fill at different times, and a thread that moves to another is sampled again. */
	earliest = best->silence.since -
		   MIN(best->silence.since, MAX(range__length(&best->silence), BOOKING_DELAY));
	finder->chosen[finder->nr_chosen++] = *best;
	for (const struct suspect *suspect = suspects;
	     suspect < end && finder->nr_chosen < MAX_HOLES; suspect++) {
		struct suspect hole = *suspect;

		if (suspect == best || suspect->weight * ODDS < best->weight)
			continue;
		if (is_known_to_run(suspect) ? hole.silence.until <= earliest :
					       hole.silence.until <= best->silence.since)
			continue;
		hole.silence.since = MAX(hole.silence.since, earliest);
		hole.weight *= (double)range__length(&hole.silence) /
			       (double)range__length(&suspect->silence);
		finder->chosen[finder->nr_chosen++] = hole;
	}
}

/* The samples that came between the start of a loss and its booking. */
static int find_carriers(struct hole_finder *finder, uint64_t time)
{
	uint64_t start = time;
	int ret = 0;

	for (size_t i = 0; i < finder->nr_chosen; i++)
		start = MIN(start, finder->chosen[i].silence.since);
	for (size_t i = 0; !ret && i < finder->nr_suspects; i++) {
		const struct suspect *suspect = &finder->suspects[i];
		uint64_t at = suspect->end.place.time;

		if (!may_carry(finder, &suspect->end))
			continue;
		if (explains_excess(suspect) && (at > start || at + BOOKING_DELAY / 2 > time))
			ret = carry(finder, &suspect->end, suspect, 1);
		else if (at > start && suspect->end.excess >= CLEAR_EXCESS)
			ret = carry_late(finder, &suspect->end);
	}
	return ret;
}

int hole_finder__loss(struct hole_finder *finder, const struct place *place, uint64_t lost)
{
	struct hole_lane *lane;
	int ret = 0;

	finder->chosen = finder->chosen ?: calloc(MAX_HOLES, sizeof(*finder->chosen));
	for (lane = finder->lanes; !ret && lane; lane = lane->hh.next)
		ret = add_open_silence(finder, lane, place->time);
	if (ret || !finder->chosen)
		return -ENOMEM;
	choose(finder, place->time, (double)lost);
	for (size_t i = 0; i < finder->nr_chosen; i++) {
		HASH_FIND_INT(finder->lanes, &finder->chosen[i].end.lane, lane);
		if (lane && finder->chosen[i].open)
			lane->booked = place->time;
	}

	finder->booked = place->time;
	finder->wall_offset = place->wall_offset;
	finder->uncarried = (double)lost;
	ret = add_spread(finder, place, SPREAD_OF_LOSS, 1, finder->chosen, finder->nr_chosen);
	ret = ret ?: find_carriers(finder, place->time);
	finder->nr_suspects = 0;
	return ret;
}

void hole_finder__release(struct hole_finder *finder)
{
	HASH_FREE_ALL(finder->lanes);
	free(TAKE_PTR(finder->suspects));
	free(TAKE_PTR(finder->chosen));
}
