// SPDX-License-Identifier: GPL-2.0-only
#include "drawn_minutes.h"

#include <math.h>

#include "analyze/profile/build.h"
#include "analyze/summarizer/minutes.h"

#define RATE 99
#define PERIOD (SEC / RATE)
/* How far one sample's step of the clock is from the period: a timer's jitter, generously. */
#define JITTER (20.0 * USEC)
#define MAX_SECONDS 4096
#define NR_WEIGHTS 3

struct error err;

void check(int ret)
{
	if (!ret)
		return;
	fprintf(stderr, "%s: %s\n", program_invocation_short_name, err.cause);
	exit(EXIT_FAILURE);
}

static void *need(void *memory)
{
	check(memory ? 0 : error__oom(&err));
	return memory;
}

static double gaussian(void)
{
	return sqrt(-2 * log(1 - drand48())) * cos(2 * M_PI * drand48());
}

static uint64_t poisson(double mean)
{
	double left = drand48(), chance = exp(-mean);
	uint64_t count = 0;

	if (mean > 50)
		return (uint64_t)MAX(0, mean + sqrt(mean) * gaussian() + 0.5);
	while ((left -= chance) > 0 && count < 200)
		chance *= mean / (double)++count;
	return count;
}

/*
 * minute borrows all from the recording but its stacks and weights. Its members are a clock,
 * another that samples as often if it counts enough, and the hidden count of that one's samples.
 */
static void draw(const struct profile *recording, unsigned int cpus, struct profile *minute)
{
	const struct profile_member *other = &recording->members[1];
	double mix[MAX_SECONDS], total = 0, counted = 0, wanted = cpus * RATE * 60.0, period;

	for (size_t i = 0; i < MAX_SECONDS; i++)
		mix[i] = -log(1 - drand48());
	for (size_t i = 0; i < recording->nr_stacks; i++) {
		double part = mix[recording->stacks[i].key->slot / SEC % MAX_SECONDS];

		total += part * (double)recording->members[0].weights[i];
		counted += part * (double)other->weights[i];
	}
	period = MAX(floor(counted / total * PERIOD), 1);
	minute->nr_stacks = minute->samples = 0;
	for (size_t i = 0; i < recording->nr_stacks; i++) {
		struct profile_stack stack = recording->stacks[i];
		double share = mix[stack.key->slot / SEC % MAX_SECONDS] / total;
		uint64_t samples =
			poisson(share * (double)recording->members[0].weights[i] * wanted);
		uint64_t own =
			poisson(share * (double)other->weights[i] * wanted * PERIOD / period);

		if (!samples && !own)
			continue;
		minute->members[0].weights[minute->nr_stacks] =
			samples * PERIOD + (int64_t)(sqrt((double)samples) * JITTER * gaussian());
		minute->members[1].weights[minute->nr_stacks] = own * (uint64_t)period;
		minute->members[2].weights[minute->nr_stacks] = own;
		minute->samples += stack.samples = samples;
		minute->stacks[minute->nr_stacks++] = stack;
	}
}

uint64_t add_minutes(struct history *history, const struct profile *recording, unsigned int cpus,
		     struct range range)
{
	struct profile *minute =
		need(memcpy(need(malloc(sizeof(*minute))), recording, sizeof(*minute)));
	struct chosen_file file = { .mark = clock__now(CLOCK_REALTIME) };
	struct profile_slot slot;
	struct range span;
	uint64_t samples = 0;

	minute->stacks = need(calloc(minute->nr_stacks, sizeof(*minute->stacks)));
	minute->members = need(calloc(NR_WEIGHTS, sizeof(*minute->members)));
	for (size_t m = 0; m < NR_WEIGHTS; m++) {
		minute->members[m] = recording->members[m];
		minute->members[m].weights = need(calloc(minute->nr_stacks, sizeof(uint64_t)));
	}
	minute->slots = &slot;
	minute->covered = &span;
	minute->nr_slots = minute->nr_covered = 1;
	for (slot.start = range.since; slot.start < range.until; slot.start += MINUTE) {
		draw(recording, cpus, minute);
		span = (struct range){ slot.start, slot.start + MINUTE };
		slot.quality = (struct quality){ .counts[QUALITY_RECORDED_TIME] = MINUTE };
		samples += slot.quality.counts[QUALITY_SAMPLES] = minute->samples;
		check(history__add_profile(history, minute, &file, &(struct strings){ 0 }, &err));
	}
	for (size_t m = 0; m < NR_WEIGHTS; m++)
		free(minute->members[m].weights);
	free(minute->members);
	free(minute->stacks);
	free(minute);
	return samples;
}

const struct profile *load_recording(const char *folder)
{
	static struct query query;
	static struct found_files found;
	static struct selection *selection;
	static struct profile *recording;

	query = (struct query){ .range = RANGE_ALL, .step = SEC };
	check(strings__add(&query.sources, folder) ? error__oom(&err) : 0);
	check(sources__find(&query, &found, &err));
	check(selection__choose(&query, &found, &selection, &err));
	recording = need(profile__new(query.step));
	check(profile__read(recording, selection, SUMMARY_PROFILE_FLAGS, &err));
	check(profile__finish(recording, &query) ? error__oom(&err) : 0);
	if (profile__nr_columns(recording) != 1 + NR_WEIGHTS)
		check(error__set(&err, EINVAL, "%s must be of a clock and one member that samples",
				 folder));
	return recording;
}
