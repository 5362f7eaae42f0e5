// SPDX-License-Identifier: GPL-2.0-only
/* Changes and deploys in seeded days of a profile that is made by hand. */
#include <math.h>

#include "analyze/series/changes.h"
#include "analyze/series/deploys.h"
#include "base/clock.h"
#include "unit.h"

#define MINUTE (60 * SEC)
#define START (UINT64_C(1772323200) * SEC)
#define MINUTES 1440
#define FUNCTIONS 40
#define NONE (-1)

struct day {
	unsigned short seed;
	double samples; /* a minute, at the busiest time of day */
	double jitter;	/* how much each function's load varies from minute to minute */
	int function;	/* that gains a part of the whole for some minutes, or NONE */
	double from, to, gain;
};

static double draw_normal(unsigned short state[3])
{
	return sqrt(-2 * log(1 - erand48(state))) * cos(2 * M_PI * erand48(state));
}

static uint64_t draw_count(unsigned short state[3], double mean)
{
	uint64_t count = 0;

	if (mean > 50)
		return llround(fmax(mean + sqrt(mean) * draw_normal(state), 0));
	while ((mean += log(1 - erand48(state))) > 0)
		count++;
	return count;
}

static uint32_t frame_of(struct profile *profile, int function)
{
	char name[16];

	snprintf(name, sizeof(name), "f%d", function);
	return profile__frame(profile, &(struct location){ .function = name, .binary = "/app" });
}

static const struct profile_key *key_of(struct profile *profile, uint64_t minute,
					const char *labels)
{
	return profile__key(profile, &(struct profile_key){ .values[DIM_LABELS] = labels,
							    .slot = START + minute * MINUTE });
}

static void add(struct profile *profile, const struct profile_key *key, uint32_t frame,
		uint64_t samples)
{
	int stack = profile__stack(profile, key, &frame, 1);

	assert_true(stack >= 0);
	profile__add_samples(profile, stack, samples);
	profile__add_weight(profile, stack, 0, samples * 10 * MSEC, samples);
}

/* The load swings through the day, and the shares fall from a half to one in thousands. */
static struct profile *make_day(const struct day *day)
{
	unsigned short state[3] = { 1, 7919 * day->seed, day->seed };
	struct profile *profile = profile__new(MINUTE);

	assert_int_equal(profile__member(profile, "cpu-clock", "nanoseconds"), 0);
	for (int f = 0; f < FUNCTIONS; f++)
		assert_int_equal(frame_of(profile, f), f);
	for (int minute = 0; minute < MINUTES; minute++) {
		const struct profile_key *key = key_of(profile, minute, NULL);
		double load = day->samples * (0.6 + 0.4 * sin(minute * 2 * M_PI / MINUTES));
		double inside = fmax(fmin(day->to, minute + 1) - fmax(day->from, minute), 0);

		for (int f = 0; f < FUNCTIONS; f++) {
			double share =
				0.6 / (f + 1) / (f + 1) * exp(day->jitter * draw_normal(state));

			share += f == day->function ? day->gain * inside : 0;
			add(profile, key, f, draw_count(state, load * share));
		}
	}
	assert_int_equal(profile__cover(profile, (struct range){ START, START + MINUTES * MINUTE }),
			 0);
	assert_int_equal(profile__finish(profile, &(struct query){ .range = RANGE_ALL }), 0);
	return profile;
}

/* Gives how many changes there are, once the first has proved to be the planted one. */
static size_t search(const struct day *day)
{
	CLEANUP(profile__free) struct profile *profile = make_day(day);
	struct breakdown_options by = { 0 };
	struct changes changes = { 0 };
	struct series series = { 0 };
	struct error err;

	assert_int_equal(breakdown__parse(&by, "function", &err), 0);
	assert_int_equal(series__build(&series, profile,
				       &(struct series_options){ &by, 1000, .by_peak = true },
				       &err),
			 0);
	assert_int_equal(changes__find(&changes, &series, 0), 0);
	if (day->function != NONE) {
		const struct change *first = changes.items;

		assert_true(changes.count > 0);
		assert_int_equal(strtol(first->row->names[0] + 1, NULL, 10), day->function);
		assert_in_range(first->when.since - START, (day->from - 1) * MINUTE,
				(day->from + 1) * MINUTE);
		assert_in_range(first->when.until - START, (day->to - 1) * MINUTE,
				(day->to + 1) * MINUTE);
		assert_int_equal(first->after > first->before, day->gain > 0);
	}
	free(changes.items);
	series__release(&series);
	return changes.count;
}

static void days_with_no_change_give_nothing(void **state)
{
	/* A quiet service, a busy host, and that with ten times the noise of sampling and more. */
	static const struct day kinds[] = { { .samples = 100 },
					    { .samples = 380000 },
					    { .samples = 380000, .jitter = 0.05 } };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		struct day day = kinds[i];
		int quiet = 0;

		day.function = NONE;
		for (day.seed = 1; day.seed <= 20; day.seed++)
			quiet += !search(&day);
		assert_in_range(quiet, 19, 20);
	}
}

static void a_planted_change_comes_first_within_a_minute(void **state)
{
	static const struct day days[] = {
		{ 1, 6000, 0, 9, 840, MINUTES, 0.05 },	 { 2, 6000, 0, 30, 300, 301, 0.05 },
		{ 3, 6000, 0, 5, 300.5, 301.5, 0.2 },	 { 4, 6000, 0, 3, 100.3, 460.6, 0.1 },
		{ 5, 380000, 0, 20, 1000, 1001, 0.003 }, { 6, 380000, 0.05, 2, 7, 8, 0.1 },
		{ 7, 380000, 0.05, 7, 700, 760, 0.02 },	 { 8, 6000, 0, 1, 1439, MINUTES, 0.2 },
		{ 9, 6000, 0, 1, 600, 900, -0.1 },	 { 10, 200, 0, 39, 400, 401, 0.3 },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(days); i++)
		search(&days[i]);
}

/* Each letter is the build that ran in a slot; a space is none, and a digit both a and b. */
static void assert_deploys(const char *builds, const char *expected)
{
	CLEANUP(profile__free) struct profile *profile = profile__new(MINUTE);
	struct deploys deploys = { 0 };
	autobuf struct buf found = { 0 };

	assert_int_equal(profile__member(profile, "cpu-clock", "nanoseconds"), 0);
	for (size_t slot = 0; builds[slot]; slot++) {
		for (int build = 'a'; build <= 'c'; build++) {
			char labels[64];

			snprintf(labels, sizeof(labels), "build=%c\nprogram=app\nunit=%zu\n", build,
				 slot);
			if (builds[slot] == build || (builds[slot] == '2' && build < 'c'))
				add(profile, key_of(profile, slot, labels), frame_of(profile, 0),
				    1);
		}
	}
	assert_int_equal(deploys__find(&deploys, profile), 0);
	buf__printf(&found, "%s", "");
	for (const struct deploy *each = deploys.items; each < deploys.items + deploys.count;
	     each++)
		buf__printf(&found, "%s>%s@%d ", each->from, each->to,
			    (int)((each->time - START) / MINUTE));
	assert_string_equal((char *)found.data, expected);
	deploys__release(&deploys);
}

static void deploys_are_new_builds_and_rollbacks(void **state)
{
	(void)state;
	assert_deploys("aaaa", "");
	assert_deploys("2222", "");
	assert_deploys("aa  bbcc", "a>b@4 b>c@6 ");
	assert_deploys("aa22bbcc", "a>b@2 b>c@6 ");
	assert_deploys("aabbbbaa", "a>b@2 b>a@6 ");
	assert_deploys("aabbbbaaaabb", "a>b@2 b>a@6 a>b@10 ");
	assert_deploys("aa      aa", "");
	assert_deploys("abababab", "a>b@1 ");
	assert_deploys("2aaaaa2aaaaa2aaa", "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(days_with_no_change_give_nothing),
		cmocka_unit_test(a_planted_change_comes_first_within_a_minute),
		cmocka_unit_test(deploys_are_new_builds_and_rollbacks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
