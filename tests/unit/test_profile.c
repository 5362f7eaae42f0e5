// SPDX-License-Identifier: GPL-2.0-only
/* Times as people type them, filters, and the books of a profile. */
#include "analyze/profile/meter.h"
#include "analyze/query/events.h"
#include "base/clock.h"
#include "unit.h"

/* Sunday 2026-03-01 14:02:30 in the zone below. */
#define NOW INT64_C(1772370150)
#define MIDNIGHT (NOW - 50550)

static int use_central_europe(void **state)
{
	(void)state;
	return setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
}

static void times_are_understood(void **state)
{
	static const struct {
		const char *text;
		int64_t seconds;
	} cases[] = {
		{ "14:02", NOW - 30 },
		{ " '2026-03-01  14:02:30'\r\n", NOW },
		{ "2026-03-01T13:02:30Z", NOW },
		{ "2026-03-01t05:02:30-08:00", NOW },
		{ "2026/3/1 18:32:30 +0530", NOW },
		{ "20260301T130230Z", NOW },
		{ "Sun 2026-03-01 14:02:30 CET", NOW },
		{ "Sun Mar  1 13:02:30 UTC 2026", NOW },
		{ "Mar 01 14:02:30", NOW },
		{ "1 March 2026, 2:02:30 PM", NOW },
		{ "26-03-01", MIDNIGHT },
		{ "Today", MIDNIGHT },
		{ "yesterday", MIDNIGHT - 86400 },
		{ "yesterday 14:02:30", NOW - 86400 },
		{ "last Tuesday 14:02:30", NOW - INT64_C(5) * 86400 },
		{ "sunday", MIDNIGHT },
		{ "Last Sunday", MIDNIGHT - INT64_C(7) * 86400 },
		{ "10m ago", NOW - 600 },
		{ "1 hour 30 min AGO", NOW - 5400 },
		{ "-1h", NOW - 3600 },
		{ "now - 5s", NOW - 5 },
		{ "1 month ago", NOW - 2629800 },
		{ "@1772370150", NOW },
		{ "2026-10-25 02:30 CEST", 1792888200 },
		{ "2026-10-25 02:30 CET", 1792891800 },
	};
	struct error err;
	uint64_t moment;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (when__parse(cases[i].text, NOW * SEC, &moment, &err) ||
		    moment != cases[i].seconds * SEC)
			fail_msg("'%s' is misread", cases[i].text);
	assert_int_equal(when__parse(WHEN(NOW * SEC + 250 * MSEC), 0, &moment, &err), 0);
	assert_int_equal(moment, NOW * SEC + 250 * MSEC);
}

static void doubtful_times_are_explained(void **state)
{
	static const char *const cases[][2] = {
		{ "2026-10-25 02:30", "twice" },
		{ "2026-03-29 02:30", "skipped" },
		{ "03/01/2026", "ambiguous" },
		{ "01-03-2026", "ambiguous" },
		{ "2026-02-30", "no such date" },
		{ "25:00", "no such time" },
		{ "Mon 2026-03-01", "week" },
		{ "14:02 PST", "zone" },
		{ "14:02 Mars/Olympus", "zone" },
		{ "10m", "length of time" },
		{ "last 14:02", "no form" },
		{ "1402", "no form" },
		{ "", "no form" },
	};
	struct error err;
	uint64_t moment;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (!when__parse(cases[i][0], NOW * SEC, &moment, &err) || !err.usage ||
		    !strstr(err.cause, cases[i][1]))
			fail_msg("'%s' gives: %s", cases[i][0], err.cause);
}

static void names_match_as_people_mean_them(void **state)
{
	char *wanted[] = { "web.service", "/sys/fs/cgroup/user.slice/" };
	struct filter filter = { .lists[DIM_CGROUP] = { wanted, 2 } };

	(void)state;
	assert_true(filter__has(&filter, DIM_CGROUP, "/system.slice/web.service/worker"));
	assert_true(filter__has(&filter, DIM_CGROUP, "/user.slice"));
	assert_false(filter__has(&filter, DIM_CGROUP, "/system.slice/web.service2"));
	assert_false(filter__has(&filter, DIM_CGROUP, "/other/user.slice"));
	assert_false(filter__has(&filter, DIM_CGROUP, NULL));

	assert_true(event__is_named("cpu-cycles:uS", "Cycles"));
	assert_true(event__is_named("cpu_core/cycles/P", "cycles"));
	assert_false(event__is_named("cycles:k", "cycles:u"));
	assert_false(event__is_named("sched:sched_switch", "sched"));
}

static void audit(struct quality_meter *meter, const struct replay_file *file, uint32_t type,
		  uint64_t time, uint64_t count)
{
	uint64_t words[4] = { 0, count, count };
	struct record record = { .data = (uint8_t *)words, .type = type, .size = sizeof(words) };
	struct replay_record played = { .file = file, .record = &record, .in_range = true };
	struct sample sample = { 0 };
	struct error err;

	played.wall = time;
	played.sample = type == PERF_RECORD_SAMPLE ? &sample : NULL;
	played.enabled = 100;
	played.running = count;
	assert_int_equal(quality_meter__take(meter, &played, &err), 0);
}

static void the_shares_of_a_range_are_exact(void **state)
{
	CLEANUP(profile__free) struct profile *profile = profile__new(0);
	CLEANUP(header__free) struct header *header = header__new();
	struct chosen_file chosen = { .ours = true, .span = { SEC, 2 * SEC } };
	struct replay_file file = { .chosen = &chosen, .header = header, .asked = &RANGE_ALL };
	struct quality_meter meter = { .profile = profile };
	struct error err;

	(void)state;
	assert_int_equal(
		header__add_event(header, &(struct perf_event_attr){ 0 }, "cycles", NULL, 0), 0);
	audit(&meter, &file, PERF_RECORD_SAMPLE, SEC, 75);
	audit(&meter, &file, PERF_RECORD_LOST_SAMPLES, SEC, 4);
	audit(&meter, &file, PERF_RECORD_LOST, SEC, 50);
	audit(&meter, &file, PERF_RECORD_THROTTLE, SEC, 0);
	audit(&meter, &file, PERF_RECORD_UNTHROTTLE, SEC + 4 * MSEC, 0);
	assert_int_equal(quality_meter__end_file(&meter, &file, &err), 0);

	/* perf tells of the same drops twice. */
	chosen = (struct chosen_file){ .span = { 4 * SEC, 5 * SEC } };
	audit(&meter, &file, PERF_RECORD_LOST, 4 * SEC, 5);
	audit(&meter, &file, PERF_RECORD_LOST_SAMPLES, 0, 5);
	assert_int_equal(quality_meter__end_file(&meter, &file, &err), 0);
	assert_int_equal(profile__finish(profile, &(struct query){ .range = RANGE_ALL }), 0);

	assert_int_equal(profile->quality.counts[QUALITY_LOST_SIDEBAND], 50);
	assert_float_equal(quality__lost_share(&profile->quality), 0.9, 1e-6);
	assert_float_equal(quality__throttled_share(&profile->quality), 0.002, 1e-6);
	assert_float_equal(quality__multiplexed_share(&profile->quality), 0.25, 1e-6);
	assert_float_equal(profile->gap_share, 0.5, 1e-6);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(times_are_understood),
		cmocka_unit_test(doubtful_times_are_explained),
		cmocka_unit_test(names_match_as_people_mean_them),
		cmocka_unit_test(the_shares_of_a_range_are_exact),
	};

	return cmocka_run_group_tests(tests, use_central_europe, NULL);
}
