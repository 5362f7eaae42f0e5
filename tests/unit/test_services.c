// SPDX-License-Identifier: GPL-2.0-only
/* From a sample to its unit's counts: through a worker's messages, and into the supervisor. */
#include "unit.h"

#include "record/recorder/internal.h"
#include "supervisor/services.h"

#define MINUTE (60 * SEC)
#define ROOT 1

struct fixture {
	struct plan_event event;
	struct plan_group group;
	struct plan plan;
	struct options options;
	struct worker_config config;
	struct worker worker;
	struct lane cpu;
	struct services services;
	uint64_t now, last_cgroup;
	size_t largest_message;
};

static void receive(void *context, const json_t *message)
{
	struct fixture *f = context;

	f->largest_message = MAX(f->largest_message, json_dumpb(message, NULL, 0, JSON_COMPACT));
	services__add(&f->services, json_object_get(message, "counted"), ++f->now);
}

/* A session of cycles on whole CPUs. */
static int set_up(void **state)
{
	struct fixture *f = *state = calloc(1, sizeof(*f));

	f->event = (struct plan_event){
		(char *)"cycles", .attr = { .sample_freq = 1000,
					    .freq = 1,
					    .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP |
							   PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
							   PERF_SAMPLE_PERIOD | PERF_SAMPLE_CGROUP }
	};
	f->group = (struct plan_group){ .events = &f->event, .nr_events = 1 };
	f->plan = (struct plan){ .groups = &f->group, .nr_groups = 1 };
	f->config = (struct worker_config){ .name_events = services__name_events,
					    .send = receive,
					    .context = f };
	f->worker =
		(struct worker){ &f->config, &f->options, .stream = stream__new(&f->plan, false) };
	f->cpu.event = f->worker.stream->events;
	f->now = MINUTE;
	f->last_cgroup = ROOT;
	return worker__start_counts(&f->worker) ?:
		       tasks__add_cgroup(&f->worker.stream->tasks, ROOT, "/");
}

static int tear_down(void **state)
{
	struct fixture *f = *state;

	services__release(&f->services);
	stream__free(f->worker.stream);
	free(f->cpu.baseline);
	free(f);
	return 0;
}

static uint64_t new_cgroup(struct fixture *f, const char *path)
{
	assert_int_equal(tasks__add_cgroup(&f->worker.stream->tasks, ++f->last_cgroup, path), 0);
	return f->last_cgroup;
}

static void sample(struct fixture *f, uint64_t after, pid_t pid, uint64_t cgroup, uint64_t cycles)
{
	struct {
		struct sample_head head;
		uint64_t period, cgroup;
	} record = { { { PERF_RECORD_SAMPLE, 0, sizeof(record) }, 1, 0, pid, pid, f->now += after },
		     cycles,
		     cgroup };
	struct stream *stream = f->worker.stream;
	struct stream_sample taken;
	int ret = stream__take(
		stream, &(struct ring_record){ &f->cpu, f->now, &record.head.header }, &taken);

	assert_int_equal(ret == STREAM_SAMPLE ? stream__write_sample(stream, &taken) : ret, 0);
	stream->out.size = 0;
}

static void report(struct fixture *f)
{
	autojson json_t *message = json_object();

	worker__add_counts(&f->worker, message);
	receive(f, message);
}

/* -1 if the unit is not shown. */
static json_int_t cycles_of(const struct fixture *f, const char *unit)
{
	autojson json_t *status = services__status(&f->services);
	const json_t *counts = json_object_get(json_object_get(status, unit), "counts");

	assert_in_range(json_object_size(status), 1, SERVICES_PLACES + 2);
	return counts ? json_integer_value(json_object_get(counts, "cycles")) : -1;
}

static uint64_t milliseconds_of(const struct fixture *f, const char *unit)
{
	autojson json_t *status = services__status(&f->services);
	const json_t *seconds = json_object_get(json_object_get(status, unit), "cpu_seconds");

	return (uint64_t)(1000 * json_real_value(seconds) + 0.5);
}

/* Each is new, and counts one cycle. */
static void run_units(struct fixture *f, int count, const char *type)
{
	char path[128];

	while (count--) {
		snprintf(path, sizeof(path), "/system.slice/run-%064ju.%s",
			 (uintmax_t)f->last_cgroup, type);
		sample(f, 1, 7, new_cgroup(f, path), 1);
	}
}

static void cycles_give_the_time_for_which_a_cpu_was_busy(void **state)
{
	struct fixture *f = *state;
	uint64_t web = new_cgroup(f, "/web.service/worker"), db = new_cgroup(f, "/db.service");

	for (int i = 0; i < 100; i++)
		sample(f, MSEC, 7, web, 3000000);
	/* It wakes for a millisecond in each ten, and is outside our pid namespace. */
	for (int i = 0; i < 20; i++)
		sample(f, 10 * MSEC, 0, db, 3000000);
	sample(f, MSEC, 0, ROOT, 3000000);
	sample(f, 2 * MSEC, 8, ROOT, 6000000);
	sample(f, MSEC, 9, 999, 3000000);
	report(f);
	assert_int_equal(milliseconds_of(f, "web.service"), 100);
	assert_int_equal(milliseconds_of(f, "db.service"), 20);
	assert_int_equal(milliseconds_of(f, "[none]"), 3);
	assert_int_equal(cycles_of(f, "[none]"), 12000000);
	assert_int_equal(cycles_of(f, "[other]"), 0);
}

static void each_part_is_scaled_by_its_own_turns(void **state)
{
	static const struct {
		uint64_t enabled, running, cycles;
		json_int_t sum;
	} parts[] = {
		{ SEC, SEC / 4, 1000, 4000 },
		{ USEC, 1, 1000, 8000 },
		{ 9 * SEC - USEC, 9 * SEC - 1, 10, 8010 },
		{ SEC, 0, 0, 8010 },
	};
	struct fixture *f = *state;
	uint64_t web = new_cgroup(f, "/web.service");

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		f->cpu.event->stats.enabled_by_read += parts[i].enabled;
		f->cpu.event->stats.running_by_read += parts[i].running;
		sample(f, MSEC, 7, web, parts[i].cycles);
		report(f);
		assert_int_equal(cycles_of(f, "web.service"), parts[i].sum);
	}
}

static void samples_that_the_disk_cannot_take_still_count(void **state)
{
	struct fixture *f = *state;

	f->worker.stream->dropping = true;
	sample(f, MSEC, 7, new_cgroup(f, "/web.service"), 5);
	report(f);
	assert_int_equal(cycles_of(f, "web.service"), 5);
}

static void the_rest_have_one_name_and_messages_stay_small(void **state)
{
	struct fixture *f = *state;

	run_units(f, 3000, "scope");
	report(f);
	assert_int_equal(cycles_of(f, "[other]"), 3000 - SERVICES_PLACES);
	assert_in_range(f->largest_message, 1, 40 << 10);
	assert_int_equal(HASH_COUNT(f->services.units), 1 + SERVICES_PLACES + SERVICES_WAITING);
}

static void a_service_gets_a_place_among_endless_scopes(void **state)
{
	struct fixture *f = *state;
	uint64_t web = new_cgroup(f, "/web.service");
	json_int_t others = 0, missed = 0;

	run_units(f, SERVICES_PLACES, "scope");
	report(f);
	for (int minute = 1; minute <= 25; minute++) {
		sample(f, MINUTE, 7, web, 1000000);
		run_units(f, 600, "scope");
		report(f);
		assert_true(cycles_of(f, "[other]") >= others);
		others = cycles_of(f, "[other]");
		missed += cycles_of(f, "web.service") < 0;
	}
	assert_int_equal(missed, 9);
	assert_int_equal(cycles_of(f, "web.service"), (25 - missed) * 1000000);
	assert_int_equal(others / 1000000, missed);
}

static void a_service_that_returns_goes_on_from_its_count(void **state)
{
	struct fixture *f = *state;

	sample(f, MSEC, 7, new_cgroup(f, "/backup.service"), 40);
	report(f);
	for (int i = 0; i < 10; i++) {
		f->now += SERVICES_GRACE;
		run_units(f, SERVICES_PLACES, "scope");
		report(f);
		assert_int_equal(cycles_of(f, "backup.service"), -1);
	}
	assert_int_equal(HASH_COUNT(f->services.units), 1 + SERVICES_PLACES + SERVICES_RETIRED);
	sample(f, SERVICES_GRACE, 7, new_cgroup(f, "/backup.service"), 2);
	report(f);
	assert_int_equal(cycles_of(f, "backup.service"), 42);
	assert_int_equal(cycles_of(f, "[other]"), 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(cycles_give_the_time_for_which_a_cpu_was_busy),
		TEST(each_part_is_scaled_by_its_own_turns),
		TEST(samples_that_the_disk_cannot_take_still_count),
		TEST(the_rest_have_one_name_and_messages_stay_small),
		TEST(a_service_gets_a_place_among_endless_scopes),
		TEST(a_service_that_returns_goes_on_from_its_count),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
