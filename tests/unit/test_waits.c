// SPDX-License-Identifier: GPL-2.0-only
/* The books of waits, on made-up switches whose true times are known. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/clock.h"
#include "record/stream/stream.h"
#include "record/waits/wait_records.h"
#include "record/waits/waits.h"

/* Each wait's caller is told by its stack's cgroup, and its site by its pc. */
#define NR_CALLERS 4
#define UNREAD 0

struct fixture {
	struct perf_event_attr attr;
	struct waits waits;
	struct timed_thread *timed;
	uint64_t time;
	unsigned int seed;
};

static int set_up(void **state)
{
	struct fixture *f = *state = calloc(1, sizeof(*f));

	f->attr.sample_type = PERF_SAMPLE_CGROUP;
	f->waits.attr = &f->attr;
	f->timed = waits__get(&f->waits, 7, 7);
	f->time = SEC;
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *f = *state;

	waits__release(&f->waits);
	free(f);
	return 0;
}

/* A pc of 0 is a switch that was not sampled. */
static void block(struct fixture *f, uint64_t pc)
{
	if (pc)
		waits__place(&f->waits, f->timed, &(struct wait_place){ .pc = pc }, f->time);
	waits__set_state(&f->waits, f->timed, THREAD_BLOCKED, f->time);
}

static void read_stack(struct fixture *f, uint64_t caller, uint64_t done_at)
{
	struct wait_place place = { .cgroup = caller, .pc = f->timed->at.place.pc };
	struct wait_stack *stack = wait_stack__new(7, false, &place, CUT_UNREAD);

	stack->read_at = done_at;
	waits__set_stack(&f->waits, f->timed, stack);
}

static void wake_after(struct fixture *f, uint64_t span)
{
	waits__switch_in(&f->waits, f->timed, f->time += span);
}

/* Adds up the samples so far by caller, or by pc, and forgets them. */
static uint64_t take_sums(struct fixture *f, bool by_pc, uint64_t sums[NR_CALLERS])
{
	struct buf *out = &f->waits.out;
	uint64_t total = 0;

	memset(sums, 0, NR_CALLERS * sizeof(*sums));
	for (size_t at = 0; at < out->size;) {
		const struct sample_head *head = (const void *)(out->data + at);
		uint64_t period = wait_sample__period(&f->attr, &head->header);

		at += head->header.size;
		sums[by_pc ? head->ip : ((const uint64_t *)(out->data + at))[-1]] += period;
		total += period;
	}
	out->size = 0;
	return total;
}

static void a_long_wait_is_written_as_it_passes(void **state)
{
	struct fixture *f = *state;
	uint64_t sums[NR_CALLERS];

	block(f, 1);
	read_stack(f, 1, f->time + MSEC);
	waits__write(&f->waits, f->time + 100 * MSEC, false);
	assert_int_equal(take_sums(f, false, sums), 100 * MSEC);
	wake_after(f, 300 * MSEC);
	take_sums(f, false, sums);
	assert_int_equal(sums[1], 200 * MSEC);
}

static void a_stack_that_was_read_too_late_is_not_used(void **state)
{
	struct fixture *f = *state;
	uint64_t sums[NR_CALLERS];

	block(f, 1);
	read_stack(f, 1, f->time + 21 * MSEC);
	wake_after(f, 20 * MSEC);
	waits__write(&f->waits, f->time, true);
	assert_int_equal(take_sums(f, false, sums), 20 * MSEC);
	assert_int_equal(sums[UNREAD], 20 * MSEC);
}

static void a_stack_whose_addresses_are_void_is_read_again(void **state)
{
	struct fixture *f = *state;
	uint64_t sums[NR_CALLERS];

	block(f, 1);
	read_stack(f, 1, f->time);
	assert_int_equal(
		wait_stack__set_chain(f->timed->stack, &(uint64_t){ PERF_CONTEXT_USER }, 1), 0);
	waits__forget_chains(&f->waits);
	assert_ptr_equal(f->waits.unread, f->timed);
	read_stack(f, 2, f->time);
	wake_after(f, SEC);
	take_sums(f, false, sums);
	assert_int_equal(sums[2], SEC);
}

static void a_wait_whose_end_was_missed_counts_no_further(void **state)
{
	struct fixture *f = *state;
	uint64_t sums[NR_CALLERS];

	block(f, 1);
	f->time += 60 * SEC;
	block(f, 1);
	wake_after(f, MSEC);
	wake_after(f, 60 * SEC);
	waits__write(&f->waits, f->time, true);
	assert_int_equal(take_sums(f, false, sums), MSEC);
}

/* Three callers share one site, with waits of about 50 us, 2 ms and 300 ms. */
static void callers_at_one_site_keep_their_shares(void **state)
{
	static const uint64_t spans[NR_CALLERS] = { 0, 50 * USEC, 2 * MSEC, 300 * MSEC };
	uint64_t truth[NR_CALLERS] = { 0 }, sums[NR_CALLERS], total = 0, next_read = 0;
	struct fixture *f = *state;

	for (int i = 0; i < 400000; i++) {
		unsigned int roll = rand_r(&f->seed) % 10000;
		uint64_t caller = !roll ? 3 : roll < 250 ? 2 : 1;
		uint64_t span = spans[caller] / 2 + rand_r(&f->seed) % spans[caller];

		block(f, 1);
		if (next_read < f->time + span)
			read_stack(f, caller, MAX(next_read, f->time));
		while (next_read < f->time + span)
			next_read += LONG_WAIT / 2 + rand_r(&f->seed) % LONG_WAIT;
		wake_after(f, span);
		truth[caller] += span;
		total += span;
	}
	waits__write(&f->waits, f->time, true);
	assert_int_equal(take_sums(f, false, sums), total);
	assert_int_equal(sums[3], truth[3]);
	for (size_t i = 1; i < 3; i++)
		assert_in_range(sums[i], truth[i] - total / 25, truth[i] + total / 25);
}

static void unsampled_waits_are_shared_out_like_sampled_ones(void **state)
{
	struct fixture *f = *state;
	uint64_t sums[NR_CALLERS];

	for (int i = 0; i < 1000; i++) {
		block(f, i < 100 ? 1 + i % 2 : 0);
		wake_after(f, i % 2 ? 30 * USEC : 10 * USEC);
	}
	waits__write(&f->waits, f->time, true);
	assert_int_equal(take_sums(f, true, sums), 20 * MSEC);
	assert_in_range(sums[2], 15 * MSEC - 1, 15 * MSEC + 1);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_long_wait_is_written_as_it_passes),
		TEST(a_stack_that_was_read_too_late_is_not_used),
		TEST(a_stack_whose_addresses_are_void_is_read_again),
		TEST(a_wait_whose_end_was_missed_counts_no_further),
		TEST(callers_at_one_site_keep_their_shares),
		TEST(unsampled_waits_are_shared_out_like_sampled_ones),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
