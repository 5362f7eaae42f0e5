// SPDX-License-Identifier: GPL-2.0-only
/* Summaries of made-up stacks, whose sums the tests work out for themselves. */
#include <ftw.h>
#include <limits.h>
#include <sys/stat.h>

#include "analyze/history/ageing.h"
#include "analyze/history/dictionary.h"
#include "analyze/history/growth.h"
#include "analyze/history/key.h"
#include "analyze/history/packing.h"
#include "analyze/history/references.h"
#include "analyze/history/summed_files.h"
#include "analyze/history/tally.h"
#include "store/session_dir.h"
#include "unit.h"

#define MINUTE (60 * SEC)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define EPOCH (20000 * DAY)
#define NR_FUNCTIONS 60
#define MAX_DEPTH 12
#define WIDTH 3

#define OK(call)                                   \
	do {                                       \
		if ((call) < 0)                    \
			fail_msg("%s", err.cause); \
	} while (0)

/* For each function, and for each of two binaries. */
struct truth {
	uint64_t own[NR_FUNCTIONS][WIDTH], total[NR_FUNCTIONS][WIDTH], binaries[2][WIDTH];
};

static struct error err;
static char state[64], folder[128];
static struct history *history;
static struct truth truth;
static uint64_t seed;

static int begin(void **unused)
{
	char path[PATH_MAX];

	(void)unused;
	snprintf(state, sizeof(state), "%s", access("/dev/shm", W_OK) ? "/tmp" : "/dev/shm");
	snprintf(strchr(state, '\0'), 32, "/perfrecd-history-XXXXXX");
	assert_non_null(mkdtemp(state));
	snprintf(folder, sizeof(folder), "%s/web", state);
	snprintf(path, sizeof(path), "%s/" HISTORY_DIR, folder);
	assert_false(mkdir(folder, 0700) || mkdir(path, 0700));
	OK(history__open(folder, true, &history, &err));
	truth = (struct truth){ 0 };
	seed = 1;
	return 0;
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *where)
{
	(void)status, (void)type, (void)where;
	return remove(path);
}

static int end(void **unused)
{
	(void)unused;
	history__close(TAKE_PTR(history));
	return nftw(state, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

static void add_values(uint64_t *sum, const uint64_t *values, uint64_t times)
{
	for (size_t i = 0; i < WIDTH; i++)
		sum[i] += times * values[i];
}

static void note_stack(const uint32_t *frames, size_t depth, const uint64_t *values)
{
	bool seen[NR_FUNCTIONS] = { false }, seen_binary[2] = { false };

	add_values(truth.own[frames[0]], values, 1);
	for (size_t i = 0; i < depth; i++) {
		add_values(truth.total[frames[i]], values, !TAKE(seen[frames[i]], true));
		add_values(truth.binaries[frames[i] % 2], values,
			   !TAKE(seen_binary[frames[i] % 2], true));
	}
}

/* The first stack is heavy, and the same each time. */
static void add_minute(uint64_t start, size_t nr_stacks, size_t nr_keys)
{
	struct stack_tally tally = { .dictionary = &history->dictionary };
	autosummary struct summary summary = EMPTY_SUMMARY;
	autoloose struct loose_stacks loose = { 0 };
	char name[32];

	for (int i = 0; i < NR_FUNCTIONS; i++) {
		snprintf(name, sizeof(name), "%d", i);
		OK(stack_tally__learn(
			&tally,
			&(struct stored_function){ .name = name, .binary = i % 2 ? "1" : "0" },
			&err));
	}
	for (size_t n = 0; n < nr_stacks; n++) {
		uint64_t samples = n ? 1 + random_below(&seed, 5) : 5 * nr_stacks;
		uint64_t values[WIDTH] = { samples, samples * 1000 + random_below(&seed, 50),
					   random_below(&seed, 3) };
		size_t depth = n ? 1 + random_below(&seed, MAX_DEPTH) : 5;
		autobuf struct buf key = { 0 };
		uint32_t frames[MAX_DEPTH], id;

		for (size_t i = 0; i < depth; i++)
			frames[i] = n ? random_below(&seed,
						     1 + NR_FUNCTIONS * (depth - i - 1) / depth) :
					i;
		snprintf(name, sizeof(name), "task%zu", n % nr_keys);
		key__add(&key, FIELD_MEMBER, "cycles");
		key__add(&key, FIELD_MEMBER, "faults");
		key__add(&key, FIELD_COMM, name);
		OK(dictionary__add(&history->dictionary, ENTRY_TEXT, key.data, key.size, &id,
				   &err));
		OK(stack_tally__add(&tally, summary__block(&summary, id, WIDTH), &loose, frames,
				    depth, values, &err));
		note_stack(frames, depth, values);
	}
	stack_tally__release(&tally);
	assert_false(spans__cover(&summary.spans, &summary.nr_spans,
				  (struct range){ start, start + MINUTE }));
	OK(history__add(history, start, &summary, &loose, &err));
}

static void read_part(const struct history_part *part, struct truth *found)
{
	autosummary struct summary summary = EMPTY_SUMMARY;

	OK(history__load(history, part, ALL_SUMMARY_TABLES, &summary, &err));
	for (size_t i = 0; i < summary.nr_blocks; i++) {
		for (int table = TABLE_OWN; table <= TABLE_CALLERS; table++) {
			const struct sums *sums = &summary.blocks[i].tables[table];

			for (size_t row = 0; row < sums->count; row++) {
				const uint64_t *values = sums__at(sums, row);
				struct stored_function function;
				long number;

				OK(dictionary__function(&history->dictionary, sums->ids[row],
							&function, &err));
				number = strtol(function.name, NULL, 10);
				add_values(found->binaries[*function.binary == '1'], values,
					   function.kind ? UINT64_MAX : 1);
				add_values(found->total[number], values, !function.kind);
				add_values(found->own[number], values, table == TABLE_OWN);
			}
		}
	}
}

/* Both from the roots, and from the finest parts that are left. */
static void check_sums(void)
{
	for (int finest = 0; finest < 2; finest++) {
		autoparts struct history_parts parts = { 0 };
		struct truth found = { 0 };

		OK(history__roots(history, &parts, &err));
		for (size_t i = 0; i < parts.count; i++) {
			struct history_part part = parts.items[i];

			if (finest && part.has_children)
				OK(history__children(history, &part, &parts, &err));
			else
				read_part(&part, &found);
		}
		assert_memory_equal(&found, &truth, sizeof(truth));
	}
}

static int64_t count_parts(enum resolution resolution)
{
	int64_t count;

	OK(database__number(&history->database, "SELECT count(*) FROM parts WHERE grain = ?",
			    NUMBERS(resolution), &count, &err));
	return count;
}

static uint64_t size(void)
{
	uint64_t bytes;

	OK(database__size(&history->database, &bytes, &err));
	return bytes;
}

static void numbers_of_every_size_come_back(void **unused)
{
	(void)unused;
	for (int round = 0; round < 50; round++) {
		autosummary struct summary in = EMPTY_SUMMARY, out = EMPTY_SUMMARY;
		struct sums *sums = summary__block(&in, UINT32_MAX - round, WIDTH)->tables;
		autobuf struct buf blob = { 0 };

		for (size_t rows = random_below(&seed, 600); rows; rows--) {
			uint64_t *row = sums__row(sums, (seed * 77) >> (32 + round % 32));

			for (size_t i = 0; i < WIDTH; i++) {
				uint64_t shift = random_below(&seed, 64);

				row[i] = round % 2 && i ? row[0] * 99 + shift : seed >> shift;
			}
			if (round % 5 == 1)
				row[1] = row[WIDTH - 1] * 1000 + round;
		}
		assert_false(summary__pack_table(&in, TABLE_OWN, round % 3, &blob));
		assert_false(summary__unpack_table(&out, TABLE_OWN, blob.data, blob.size));
		assert_int_equal(out.blocks->key, in.blocks->key);
		assert_int_equal(out.blocks->tables->count, sums->count);
		for (size_t row = 0; row < sums->count; row++)
			assert_memory_equal(sums__row(out.blocks->tables, sums->ids[row]),
					    sums__at(sums, row), WIDTH * sizeof(uint64_t));
		blob.data[random_below(&seed, blob.size)] ^= 4;
		assert_int_equal(summary__unpack_table(&out, TABLE_STACKS, blob.data, blob.size),
				 -EBADMSG);
	}
}

static void a_folded_stack_keeps_both_ends(void **unused)
{
	const uint32_t stack[] = { 1, 2, 3, 4, 5, 6 }, folded[] = { 1, 2, FOLDED_FUNCTION, 5, 6 };
	uint32_t steps[7], frames[8];

	(void)unused;
	path__from_stack(stack, 6, steps);
	assert_int_equal(path__to_stack(steps, 7, frames), 6);
	assert_memory_equal(frames, stack, sizeof(stack));
	assert_int_equal(path__to_stack(steps, 4, frames), 5);
	assert_memory_equal(frames, folded, sizeof(folded));
}

/* Gives the samples of whole stacks. No leaf has more in its stacks than it has of its own. */
static uint64_t check_stacks(struct summary *summary, size_t *count, uint64_t *heaviest)
{
	struct sums *own = &summary->blocks->tables[TABLE_OWN];
	const struct sums *stacks = &summary->blocks->tables[TABLE_STACKS];
	uint64_t whole = 0;

	for (size_t row = 0, length; row < stacks->count; row++) {
		autobuf struct buf steps = { 0 };
		const uint32_t *path;

		OK(dictionary__path(&history->dictionary, stacks->ids[row], &steps, &length, &err));
		path = (uint32_t *)steps.data;
		for (size_t i = 0; i < WIDTH; i++) {
			assert_true(sums__row(own, *path)[i] >= sums__at(stacks, row)[i]);
			sums__row(own, *path)[i] -= sums__at(stacks, row)[i];
		}
		*count += path[1] != PATH_END;
		if (path__is_whole(path, length)) {
			whole += *sums__at(stacks, row);
			*heaviest = MAX(*heaviest, *sums__at(stacks, row));
		}
	}
	return whole;
}

static void only_rare_stacks_are_folded_and_they_are_counted(void **unused)
{
	static const size_t sizes[] = { 1000, 30000 };

	(void)unused;
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		autosummary struct summary summary = EMPTY_SUMMARY;
		autoparts struct history_parts parts = { 0 };
		uint64_t total[WIDTH] = { 0 }, heaviest = 0;
		size_t count = 0;

		add_minute(EPOCH + i * MINUTE, sizes[i], 1);
		OK(history__close_minutes(history, 0, &err));
		OK(history__roots(history, &parts, &err));
		OK(history__load(history, &parts.items[i], ALL_SUMMARY_TABLES, &summary, &err));
		sums__total(summary.blocks->tables, total);
		assert_int_equal(check_stacks(&summary, &count, &heaviest),
				 *total - summary.folded);
		assert_int_equal(heaviest, 5 * sizes[i]);
		assert_int_equal(!!summary.folded, i);
		assert_in_range(count, i ? 3000 : 1, resolution__stacks(RESOLUTION_MINUTE));
	}
	check_sums();
}

static void too_many_keys_lose_their_names_but_no_sums(void **unused)
{
	(void)unused;
	add_minute(EPOCH, 6000, 5000);
	check_sums();
}

static void a_minute_of_two_files_is_one_part_and_a_late_one_another(void **unused)
{
	(void)unused;
	add_minute(EPOCH, 50, 2);
	OK(history__close_minutes(history, EPOCH + 30 * SEC, &err));
	add_minute(EPOCH, 50, 2);
	OK(history__close_minutes(history, 0, &err));
	assert_int_equal(count_parts(RESOLUTION_MINUTE), 1);
	add_minute(EPOCH, 50, 2);
	assert_int_equal(count_parts(RESOLUTION_MINUTE), 2);
	check_sums();
}

static void minutes_become_hours_and_days_within_the_size(void **unused)
{
	uint64_t full;

	(void)unused;
	for (uint64_t at = 0; at < 3 * DAY; at += 20 * MINUTE) {
		add_minute(EPOCH + at, 100, 3);
		OK(history__close_minutes(history, 0, &err));
	}
	assert_int_equal(count_parts(RESOLUTION_HOUR), 71);
	assert_int_equal(count_parts(RESOLUTION_DAY), 2);
	full = size();
	for (uint64_t limit = full * 9 / 10; limit > 200000; limit = limit * 2 / 3) {
		OK(history__age(history, limit, NULL, 0, &err));
		assert_in_range(size(), 0, limit);
		assert_true(limit < full * 9 / 10 || count_parts(RESOLUTION_MINUTE) > 50);
		check_sums();
		OK(history__check(history, &err));
	}
	assert_int_equal(count_parts(RESOLUTION_MINUTE), 0);
	OK(history__age(history, 1, NULL, 0, &err));
	assert_int_equal(count_parts(RESOLUTION_DAY), 1);
	OK(history__check(history, &err));
}

static void a_small_history_does_not_fall_into_pieces(void **unused)
{
	(void)unused;
	for (uint64_t at = 0; at < 3 * HOUR; at += 5 * MINUTE) {
		add_minute(EPOCH + at, 300, 2);
		OK(history__close_minutes(history, 0, &err));
		OK(history__age(history, 100000, NULL, 0, &err));
	}
	assert_in_range(count_parts(RESOLUTION_DAY), 1, 2);
	check_sums();
}

static void a_clock_far_ahead_costs_no_day(void **unused)
{
	(void)unused;
	for (uint64_t step = 0; step < 500; step++) {
		add_minute(EPOCH + step * 10 * MINUTE + step % 2 * 3650 * DAY, 5, 1);
		OK(history__close_minutes(history, 0, &err));
	}
	OK(history__age(history, size() * 3 / 4, NULL, 0, &err));
	check_sums();
}

/* Gives how many parts it took. One that fails has arrived all the same, unknown to the sender. */
static size_t send_some(struct truth *received, int64_t *last_received, bool fails)
{
	autoparts struct history_parts parts = { 0 };
	struct history_cursor cursor;
	uint64_t skipped = 0;

	history_cursor__load(&cursor, folder, "fleet");
	OK(history_cursor__check(&cursor, history, &err));
	OK(history__unsent(history, &cursor, 1 + random_below(&seed, 4), 0, &parts, &skipped,
			   &err));
	assert_false(history_cursor__save(&cursor, folder, "fleet"));
	assert_int_equal(skipped, 0);
	for (size_t i = 0; i < parts.count; i++) {
		if (parts.items[i].last <= *last_received)
			continue;
		assert_int_equal(parts.items[i].first, *last_received + 1);
		*last_received = parts.items[i].last;
		read_part(&parts.items[i], received);
	}
	history_cursor__advance(&cursor, &parts);
	assert_false(!fails && history_cursor__save(&cursor, folder, "fleet"));
	return parts.count;
}

static void a_sender_gets_each_sample_once_through_outages_and_ageing(void **unused)
{
	struct truth received = { 0 };
	int64_t last_received = 0;

	(void)unused;
	for (uint64_t step = 0; step < 300; step++) {
		autofree struct history_cursor *cursors = NULL;
		uint64_t late = random_below(&seed, 10) ? 0 : random_below(&seed, step + 1);
		size_t count = 0;

		add_minute(EPOCH + (step - late) * 10 * MINUTE, 20, 2);
		OK(history__close_minutes(history, EPOCH + step * 10 * MINUTE, &err));
		if (step % 100 < 14)
			send_some(&received, &last_received, !random_below(&seed, 3));
		assert_false(history_cursors__load(folder, &cursors, &count));
		OK(history__age(history, 400000, cursors, count, &err));
	}
	assert_in_range(count_parts(RESOLUTION_MINUTE), 0, 200);
	OK(history__close_minutes(history, 0, &err));
	while (send_some(&received, &last_received, false))
		;
	assert_memory_equal(&received, &truth, sizeof(truth));
	check_sums();
}

static void files_are_known_after_they_have_gone(void **unused)
{
	int64_t rows;

	(void)unused;
	for (uint32_t i = 1; i <= 500; i++)
		if (i != 20)
			OK(history__note_files(
				history,
				&(struct file_run){ { 60 * (int64_t)i, i, false },
						    { 60 * (int64_t)i, i, false },
						    { i * MINUTE, (i + 1) * MINUTE } },
				&err));
	OK(history__compact_files(history, &(struct file_name){ 29700, 495, false }, &err));
	OK(database__number(&history->database, "SELECT count(*) FROM files", NO_NUMBERS, &rows,
			    &err));
	assert_int_equal(rows, 64 + 6);
	for (uint32_t i = 1; i <= 502; i++)
		assert_int_equal(history__has_file(history,
						   &(struct file_name){ 60 * (int64_t)i, i, false },
						   &err),
				 i != 20 && i <= 500);
	assert_false(history__has_file(history, &(struct file_name){ 90000, 3, false }, &err));
}

static void a_reader_sees_only_what_was_committed(void **unused)
{
	struct history *writer = history;
	struct truth committed;

	(void)unused;
	add_minute(EPOCH, 50, 2);
	OK(history__commit(writer, &err));
	committed = truth;
	add_minute(EPOCH, 50, 2);
	truth = committed;
	OK(history__open(folder, false, &history, &err));
	OK(history__commit(writer, &err));
	check_sums();
	history__close(TAKE(history, writer));
}

static void damage_and_newer_schemas_are_told(void **unused)
{
	(void)unused;
	add_minute(EPOCH, 50, 2);
	OK(database__run(&history->database, "UPDATE functions SET data = data || 'x' WHERE id = 2",
			 NO_NUMBERS, &err));
	assert_int_equal(history__check(history, &err), -EBADMSG);
	OK(database__run(&history->database, "PRAGMA user_version = 3", NO_NUMBERS, &err));
	OK(history__commit(history, &err));
	history__close(TAKE_PTR(history));
	assert_int_equal(history__open(folder, false, &history, &err), -EPROTONOSUPPORT);
	assert_int_equal(history__open(folder, true, &history, &err), -EPROTONOSUPPORT);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, begin, end)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(numbers_of_every_size_come_back),
		TEST(a_folded_stack_keeps_both_ends),
		TEST(only_rare_stacks_are_folded_and_they_are_counted),
		TEST(too_many_keys_lose_their_names_but_no_sums),
		TEST(a_minute_of_two_files_is_one_part_and_a_late_one_another),
		TEST(minutes_become_hours_and_days_within_the_size),
		TEST(a_small_history_does_not_fall_into_pieces),
		TEST(a_clock_far_ahead_costs_no_day),
		TEST(a_sender_gets_each_sample_once_through_outages_and_ageing),
		TEST(files_are_known_after_they_have_gone),
		TEST(a_reader_sees_only_what_was_committed),
		TEST(damage_and_newer_schemas_are_told),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
