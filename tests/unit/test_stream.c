// SPDX-License-Identifier: GPL-2.0-only
#include "unit.h"

#include <sys/mman.h>

#include "base/clock.h"
#include "record/stream/stream.h"

#define SAMPLE_TYPE                                                                     \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | \
	 PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_READ)
#define IDS(pid, tid) ((uint64_t)(tid) << 32 | (pid))

/* The words of a stored sample. */
enum {
	TID = 3,
	LEADER_SUM = 6,
	MEMBER_SUM = 8
};

struct fixture {
	struct plan_event events[2];
	struct plan_group group;
	struct plan plan;
	struct stream *stream;
	struct lane cpus[2], sideband;
	uint64_t time;
};

static int set_up(void **state)
{
	struct fixture *f = *state = calloc(1, sizeof(*f));

	for (int i = 0; i < 2; i++)
		f->events[i].attr =
			(struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
						  .sample_period = !i,
						  .sample_type = SAMPLE_TYPE,
						  .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID,
						  .inherit = 1 };
	f->group = (struct plan_group){ .events = f->events, .nr_events = 2 };
	f->plan = (struct plan){ .groups = &f->group, .nr_groups = 1 };
	f->stream = stream__new(&f->plan, true);
	f->cpus[0].event = f->cpus[1].event = f->stream->events;
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *f = *state;

	stream__free(f->stream);
	free(f);
	return 0;
}

#define FEED(f, lane, type, misc, ...)                            \
	feed(f, lane, type, misc, (uint64_t[]){ 0, __VA_ARGS__ }, \
	     sizeof((uint64_t[]){ 0, __VA_ARGS__ }))

static void feed(struct fixture *f, struct lane *lane, uint32_t type, uint16_t misc,
		 uint64_t *words, size_t size)
{
	struct perf_event_header header = { type, misc, size };
	struct ring_record record = { lane, f->time += MSEC, (void *)words };
	struct stream_sample taken;
	int ret;

	memcpy(words, &header, sizeof(header));
	ret = stream__take(f->stream, &record, &taken);
	if (ret == STREAM_SAMPLE)
		ret = stream__find_maps(f->stream, &taken) ?:
							     stream__write_sample(f->stream, &taken);
	assert_int_equal(ret, 0);
}

static void sample(struct fixture *f, int cpu, pid_t pid, uint64_t id, uint64_t instance,
		   uint64_t leader, uint64_t member)
{
	FEED(f, &f->cpus[cpu], PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, id, 0x1800, IDS(pid, pid),
	     0, instance, 2, leader, id, member, id + 1);
}

static void task(struct fixture *f, uint32_t type, pid_t pid, pid_t parent)
{
	FEED(f, &f->sideband, type, 0, IDS(pid, parent), IDS(pid, parent), 0);
}

static void map(struct fixture *f, pid_t pid, uint64_t start, uint64_t size, char name)
{
	FEED(f, &f->sideband, PERF_RECORD_MMAP2, 0, IDS(pid, pid), start, size, 0, 0, name, 0,
	     PROT_EXEC, name);
}

/* How many records of a type the output holds, and the last of them. */
static size_t find(struct fixture *f, uint32_t type, const uint64_t **last)
{
	size_t count = 0;

	for (size_t at = 0; at < f->stream->out.size;) {
		const struct perf_event_header *record = (void *)(f->stream->out.data + at);

		if (record->type == type) {
			count++;
			*last = (const void *)record;
		}
		at += record->size;
	}
	return count;
}

static void next_file(struct fixture *f)
{
	f->stream->out.size = 0;
	stream__begin_file(f->stream, 0, NULL);
}

/* However threads move, exit and reuse tids, each stored step is the thread's true step. */
static void steps_are_true_across_files_and_reused_tids(void **state)
{
	enum {
		THREADS = 6
	};
	uint64_t counters[THREADS][2][2] = { 0 }, lives[THREADS] = { 0 }, sums[2] = { 0 }, seed = 7;
	struct fixture *f = *state;

	for (int i = 0; i < 20000; i++) {
		int t = random_below(&seed, THREADS), cpu = random_below(&seed, 2);
		uint64_t steps[] = { 1 + random_below(&seed, 1000), random_below(&seed, 50) };
		uint64_t *counter = counters[t][cpu];
		const uint64_t *stored = NULL;

		if (!random_below(&seed, 50)) {
			/* Half the time the side band misses it. */
			if (random_below(&seed, 2)) {
				task(f, PERF_RECORD_EXIT, 100 + t, 1);
				task(f, PERF_RECORD_FORK, 100 + t, 1);
			}
			memset(counters[t], 0, sizeof(counters[t]));
			lives[t]++;
		}
		if (!random_below(&seed, 100)) {
			next_file(f);
			sums[0] = sums[1] = 0;
		}
		sample(f, cpu, 100 + t, 10 + 2 * cpu, 1000 + (lives[t] * THREADS + t) * 2 + cpu,
		       counter[0] += steps[0], counter[1] += steps[1]);

		assert_true(find(f, PERF_RECORD_SAMPLE, &stored));
		assert_int_equal(stored[TID], IDS(100 + t, 100 + t));
		assert_int_equal(stored[LEADER_SUM], sums[0] += steps[0]);
		assert_int_equal(stored[MEMBER_SUM], sums[1] += steps[1]);
	}
}

static void a_thread_attached_twice_counts_once(void **state)
{
	struct fixture *f = *state;

	buf__add(&f->stream->events->opened_ids, (uint64_t[]){ 10, 20 }, 2 * sizeof(uint64_t));
	for (uint64_t n = 1; n <= 5; n++) {
		sample(f, 0, 100, 10, 500, 100 * n, n);
		sample(f, 0, 100, 20, 20, 100 * n, n);
	}
	assert_int_equal(f->stream->events[0].stats.samples, 5);
	assert_int_equal(f->stream->events[0].stats.count, 500);
}

static void dropped_samples_are_booked_and_weigh_on_no_other(void **state)
{
	struct fixture *f = *state;
	const uint64_t *record = NULL;

	f->stream->dropping = true;
	sample(f, 0, 100, 10, 10, 100, 1);
	f->stream->dropping = false;
	sample(f, 0, 100, 10, 10, 200, 2);
	assert_int_equal(find(f, PERF_RECORD_SAMPLE, &record), 1);
	assert_int_equal(record[LEADER_SUM], 100);

	/* The ring and read() tell of the same seven. */
	FEED(f, &f->cpus[0], PERF_RECORD_LOST, 0, 10, 7);
	f->stream->events[0].stats.lost_by_read = 7;
	stream__book_losses(f->stream);
	stream__book_losses(f->stream);
	assert_int_equal(find(f, PERF_RECORD_LOST_SAMPLES, &record), 1);
	assert_int_equal(record[1], 8);
}

static void each_file_gets_just_the_maps_that_it_needs(void **state)
{
	struct fixture *f = *state;
	const uint64_t *record = NULL;

	map(f, 100, 0x1000, 0x1000, 'a');
	map(f, 100, 0x9000, 0x1000, 'b');
	task(f, PERF_RECORD_FORK, 200, 100);
	for (uint64_t n = 1; n <= 4; n += 2) {
		next_file(f);
		sample(f, 0, 200, 10, 10, n, n);
		sample(f, 0, 200, 10, 10, n + 1, n + 1);
		assert_int_equal(find(f, PERF_RECORD_MMAP2, &record), 1);
		assert_int_equal(record[1], IDS(200, 200));
		assert_string_equal((const char *)&record[9], "a");
	}
	map(f, 200, 0x1800, 0x100, 'c');
	sample(f, 0, 200, 10, 10, 9, 9);
	assert_int_equal(find(f, PERF_RECORD_MMAP2, &record), 2);
	assert_string_equal((const char *)&record[9], "c");
}

static void the_dead_are_forgotten(void **state)
{
	struct fixture *f = *state;

	for (pid_t pid = 100; pid < 5000; pid++) {
		task(f, PERF_RECORD_FORK, pid, 1);
		map(f, pid, 0x1000, 0x1000, 'a');
		task(f, PERF_RECORD_EXIT, pid, 1);
	}
	assert_in_range(HASH_COUNT(f->stream->tasks.processes), 1, 40);
	tasks__reap(&f->stream->tasks, f->time + SEC);
	assert_null(f->stream->tasks.threads);
	assert_null(f->stream->tasks.dsos);
}

static void later_mappings_replace_what_they_overlap(void **state)
{
	enum {
		PAGES = 64
	};
	uint64_t owner[PAGES] = { 0 }, offset[PAGES] = { 0 }, seed = 3;
	struct maps maps = { 0 };
	struct dso *dsos = NULL;

	(void)state;
	for (uint64_t n = 1; n < 2000; n++) {
		uint64_t start = random_below(&seed, PAGES);
		uint64_t end = start + 1 + random_below(&seed, MIN(PAGES - start, 12));
		struct mapping mapping = { start, end, n, .identity.inode = n, .path = "x" };

		assert_int_equal(maps__insert(&maps, &dsos, &mapping), 0);
		for (uint64_t page = 0; page < PAGES; page++) {
			const struct map *found = maps__find(&maps, page);

			if (page >= start && page < end) {
				owner[page] = n;
				offset[page] = n + page - start;
			}
			assert_int_equal(found ? found->dso->identity.inode : 0, owner[page]);
			assert_int_equal(found ? found->offset + page - found->start : 0,
					 offset[page]);
		}
	}
	maps__clear(&maps);
	assert_null(dsos);
}

static void a_child_shares_its_maps_but_no_later_change(void **state)
{
	enum {
		PAGES = 256,
		SPACES = 4
	};
	uint64_t owner[SPACES][PAGES] = { 0 }, seed = 5;
	struct maps maps[SPACES] = { 0 };
	struct dso *dsos = NULL;

	(void)state;
	for (uint64_t n = 1; n < 2000; n++) {
		uint64_t space = random_below(&seed, SPACES), start = random_below(&seed, PAGES);
		uint64_t end = start + 1 + random_below(&seed, MIN(PAGES - start, 6));
		struct mapping mapping = { start, end, n, .identity.inode = n, .path = "x" };

		if (n % 20 == 0 && space) {
			maps__copy(&maps[space], &maps[0]);
			memcpy(owner[space], owner[0], sizeof(owner[0]));
			assert_ptr_equal(maps__next(&maps[space], 0), maps__next(&maps[0], 0));
		}
		assert_int_equal(maps__insert(&maps[space], &dsos, &mapping), 0);
		while (start < end)
			owner[space][start++] = n;
		for (size_t i = 0; i < (size_t)SPACES * PAGES; i++) {
			const struct map *found = maps__find(&maps[i / PAGES], i % PAGES);

			assert_int_equal(found ? found->dso->identity.inode : 0,
					 owner[i / PAGES][i % PAGES]);
		}
	}
	for (size_t i = 0; i < SPACES; i++)
		maps__clear(&maps[i]);
	assert_null(dsos);
}

#define STREAM_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		STREAM_TEST(steps_are_true_across_files_and_reused_tids),
		STREAM_TEST(a_thread_attached_twice_counts_once),
		STREAM_TEST(dropped_samples_are_booked_and_weigh_on_no_other),
		STREAM_TEST(each_file_gets_just_the_maps_that_it_needs),
		STREAM_TEST(the_dead_are_forgotten),
		cmocka_unit_test(a_child_shares_its_maps_but_no_later_change),
		cmocka_unit_test(later_mappings_replace_what_they_overlap),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
