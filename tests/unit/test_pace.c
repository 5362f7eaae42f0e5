// SPDX-License-Identifier: GPL-2.0-only
#include "unit.h"

#include "base/clock.h"
#include "record/plan/pace.h"

#define FREQUENCY 99

/* One counter that takes the pace's period at once, as the kernel would give it samples. */
struct source {
	struct pace pace;
	uint64_t time, count, next, samples;
	uint64_t sampled; /* the count at the last sample that was kept */
};

/* Gives the counts that samples of this stretch stand for. */
static uint64_t count_for(struct source *source, uint64_t span, uint64_t a_second)
{
	uint64_t began = source->time, before = source->sampled;

	for (uint64_t n = 1; n <= a_second * span / SEC; n++) {
		if (++source->count < source->next)
			continue;
		if (pace__take(&source->pace, 1, source->count, began + n * SEC / a_second)) {
			source->samples++;
			source->sampled = source->count;
		}
		source->next = source->count + source->pace.period;
	}
	source->time = began + span;
	return source->sampled - before;
}

static void review(struct source *source, uint64_t count)
{
	struct pace_reading reading = { count, SEC };

	pace__review(&source->pace, reading, reading, SEC);
}

static void any_steady_rate_comes_to_about_the_frequency(void **state)
{
	(void)state;
	for (uint64_t rate = 1000; rate <= 1000000; rate *= 10) {
		struct source source = { 0 };

		pace__init(&source.pace, FREQUENCY, false, false);
		for (int second = 0; second < 3; second++) {
			source.samples = 0;
			count_for(&source, SEC, rate);
			review(&source, rate);
		}
		assert_in_range(source.samples, FREQUENCY / 2, FREQUENCY * 2);
	}
}

static void a_sudden_flood_takes_few_samples(void **state)
{
	struct source source = { 0 };

	(void)state;
	pace__init(&source.pace, FREQUENCY, false, false);
	review(&source, 5);
	assert_int_equal(source.pace.period, 1);
	assert_in_range(count_for(&source, SEC, 5000000), 4900000, 5000000);
	assert_in_range(source.samples, FREQUENCY, 10 * FREQUENCY);
}

/* The kernel's frequency mode leaves most of such counts to whatever runs between the bursts. */
static void bursts_keep_their_counts(void **state)
{
	uint64_t seed = 1, in_bursts = 0, made = 0, last = 0;
	struct source source = { 0 };

	(void)state;
	pace__init(&source.pace, FREQUENCY, false, false);
	for (int burst = 1; burst <= 200; burst++) {
		uint64_t span = (1 + random_below(&seed, 4)) * MSEC;

		in_bursts += count_for(&source, span, 1000000);
		made += span / USEC;
		count_for(&source, 100 * MSEC - span, 100);
		if (burst % 10 == 0) {
			review(&source, source.count - last);
			last = source.count;
		}
	}
	assert_in_range(in_bursts, made * 98 / 100, made * 102 / 100);
}

static void a_copy_with_an_old_period_is_thinned(void **state)
{
	struct pace pace;
	int kept = 0;

	(void)state;
	pace__init(&pace, FREQUENCY, false, false);
	for (uint64_t n = 1; n <= 100000; n++)
		kept += pace__take(&pace, 7, n, n * 10 * USEC);
	assert_in_range(kept, FREQUENCY, 10 * FREQUENCY);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_steady_rate_comes_to_about_the_frequency),
		cmocka_unit_test(a_sudden_flood_takes_few_samples),
		cmocka_unit_test(bursts_keep_their_counts),
		cmocka_unit_test(a_copy_with_an_old_period_is_thinned),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
