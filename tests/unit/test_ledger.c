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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_block_is_followed_page_by_page),
		cmocka_unit_test(a_page_that_is_taken_again_leaves_its_first_stack),
		cmocka_unit_test(stacks_past_the_bound_keep_their_bytes_and_their_innermost_frame),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
