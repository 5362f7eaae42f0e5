// SPDX-License-Identifier: GPL-2.0-only
/* The ledger of --memory, fed with made-up hits of its tracepoints. */
#include "ledger_feed.h"
#include "unit.h"

static void a_block_is_followed_page_by_page(void **state)
{
	autofeed struct feed feed;

	(void)state;
	feed__open(&feed);
	feed__hit(&feed, PAGE_ALLOCATED, 1024, 9, 1);
	assert_int_equal(feed.ledger->nr_held, 512 >> FEED_SHIFT);
	feed__hit(&feed, PAGE_FREED, 1024 + 16, 0, 0);
	feed__hit(&feed, PAGE_FREED, 1024 + 256, 8, 0);
	assert_int_equal(feed.ledger->nr_held, (256 >> FEED_SHIFT) - 1);
	feed__hit(&feed, PAGE_FREED, 1024, 9, 0);
	assert_int_equal(feed.ledger->nr_held, 0);
	assert_int_equal(ledger__write(feed.ledger, LEDGER_CHANGES), 0);
	assert_int_equal(feed.ledger->allocated->stats.count, 512 * getpagesize());
	assert_null(feed.ledger->holdings.owners);
}

static void a_page_that_is_taken_again_leaves_its_first_stack(void **state)
{
	autofeed struct feed feed;

	(void)state;
	feed__open(&feed);
	feed__hit(&feed, PAGE_ALLOCATED, 65, 0, 1);
	feed__hit(&feed, PAGE_ALLOCATED, 65, 0, 2);
	assert_int_equal(ledger__write(feed.ledger, LEDGER_CHANGES), 0);
	assert_int_equal(feed.ledger->nr_held, 1);
	assert_int_equal(HASH_COUNT(feed.ledger->holdings.by_stack), 1);
	assert_int_equal(feed.ledger->holdings.by_stack->chain[3], 2);
}

static void stacks_past_the_bound_keep_their_bytes_and_their_innermost_frame(void **state)
{
	const uint64_t count = MAX_WHOLE_HOLDINGS + 1000;
	autofeed struct feed feed;

	(void)state;
	feed__open(&feed);
	for (uint64_t i = 0; i < count; i++)
		feed__hit(&feed, PAGE_ALLOCATED, i << FEED_SHIFT, 0, i + 1);
	assert_true(feed.ledger->holdings.has_cut_stacks);
	assert_int_equal(HASH_COUNT(feed.ledger->holdings.by_stack), MAX_WHOLE_HOLDINGS + 1);
	assert_int_equal(feed.ledger->nr_held, count);
}

#define SAMPLED(n) ((uint64_t)(n) << FEED_SHIFT)

static void hit_pages(struct feed *feed, uint16_t which, int first, int count, uint64_t caller)
{
	for (int i = first; i < first + count; i++)
		feed__hit(feed, which, SAMPLED(i), 0, caller);
}

static uint32_t held_by(const struct feed *feed, uint64_t caller)
{
	for (struct holding *each = feed->ledger->holdings.by_stack; each; each = each->hh.next)
		if (each->chain[3] == caller)
			return each->held;
	return 0;
}

static void a_huge_page_inherits_from_those_that_it_replaces(void **state)
{
	autofeed struct feed feed;

	(void)state;
	feed__open(&feed);
	hit_pages(&feed, PAGE_ALLOCATED, 0, 2, 1);
	hit_pages(&feed, PAGE_ALLOCATED, 3, 4, 2);
	feed__hit(&feed, PAGE_ALLOCATED, 1024, 9, 3);
	feed__hit(&feed, COLLAPSE_BEGUN, 0, 0, 0);
	hit_pages(&feed, PAGE_FREED, 0, 7, 0);
	feed__hit(&feed, COLLAPSE_ENDED, 0, 0, 0);
	assert_int_equal(held_by(&feed, 1), 2);
	assert_int_equal(held_by(&feed, 2), 5);
	assert_int_equal(feed.ledger->nr_held, 7);
	feed__hit(&feed, PAGE_FREED, 1024, 9, 0);
	assert_int_equal(feed.ledger->nr_held, 0);
	assert_int_equal(ledger__write(feed.ledger, LEDGER_CHANGES), 0);
	assert_int_equal(feed.ledger->allocated->stats.count, 6 * feed.ledger->grain);
}

static void migrated_pages_stay_and_leave_with_the_stacks_others(void **state)
{
	autofeed struct feed feed;

	(void)state;
	feed__open(&feed);
	feed__hit(&feed, MIGRATION_BEGUN, 0, 0, 0); /* whose end came too early to be seen */
	hit_pages(&feed, PAGE_ALLOCATED, 0, 96, 1);
	hit_pages(&feed, PAGE_ALLOCATED, 100, 100, 2);
	feed__hit(&feed, MIGRATION_BEGUN, 0, 0, 0);
	hit_pages(&feed, PAGE_ALLOCATED, 300, 50, 3);
	hit_pages(&feed, PAGE_FREED, 32, 168, 0);
	feed__hit(&feed, MIGRATION_ENDED, 0, 0, 0);
	assert_int_equal(feed.ledger->nr_held, 196);
	hit_pages(&feed, PAGE_FREED, 0, 16, 0);
	assert_int_equal(held_by(&feed, 1), 48);
	hit_pages(&feed, PAGE_FREED, 16, 16, 0);
	assert_int_equal(held_by(&feed, 1), 0);

	ledger__compare(feed.ledger, 90 * feed.ledger->grain);
	assert_int_equal(held_by(&feed, 2), 100);
	ledger__compare(feed.ledger, 20 * feed.ledger->grain);
	assert_in_range(held_by(&feed, 2), 20, 21);
}

static void a_command_keeps_its_level_when_another_task_clears_up_after_it(void **state)
{
	autofeed struct feed feed;

	(void)state;
	feed__open(&feed);
	feed.options.target = TARGET_COMMAND;
	feed.ledger->command = FEED_PID;
	hit_pages(&feed, PAGE_ALLOCATED, 0, 10, 1);
	feed.pid = FEED_PID + 1;
	hit_pages(&feed, PAGE_FREED, 0, 4, 0);
	tasks__exit(&feed.stream->tasks, tasks__find(&feed.stream->tasks, FEED_PID), 1);
	hit_pages(&feed, PAGE_FREED, 4, 6, 0);
	assert_int_equal(feed.ledger->nr_held, 6);
}

/* What is left of 100 pages after a loss of frees, in which the kernel's figure fell from 500. */
static uint64_t held_after_loss(uint64_t figure, uint64_t lost_allocations)
{
	autofeed struct feed feed;

	feed__open(&feed);
	hit_pages(&feed, PAGE_ALLOCATED, 0, 100, 1);
	ledger__compare(feed.ledger, 500 * feed.ledger->grain);
	feed.ledger->held->stats.dropped += 10000;
	feed.ledger->allocated->stats.dropped += lost_allocations;
	ledger__release_ended(feed.ledger, 0);
	ledger__compare(feed.ledger, figure * feed.ledger->grain);
	return feed.ledger->nr_held;
}

static void a_loss_costs_the_level_only_if_it_may_be_of_our_pages(void **state)
{
	(void)state;
	assert_int_equal(held_after_loss(498, 0), 100);
	assert_int_equal(held_after_loss(470, 0), 0);
	assert_int_equal(held_after_loss(500, 1), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_block_is_followed_page_by_page),
		cmocka_unit_test(a_page_that_is_taken_again_leaves_its_first_stack),
		cmocka_unit_test(stacks_past_the_bound_keep_their_bytes_and_their_innermost_frame),
		cmocka_unit_test(a_huge_page_inherits_from_those_that_it_replaces),
		cmocka_unit_test(migrated_pages_stay_and_leave_with_the_stacks_others),
		cmocka_unit_test(a_command_keeps_its_level_when_another_task_clears_up_after_it),
		cmocka_unit_test(a_loss_costs_the_level_only_if_it_may_be_of_our_pages),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
