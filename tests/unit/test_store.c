// SPDX-License-Identifier: GPL-2.0-only
/* Names, publishing and retention in a session's directory. */
#include <fcntl.h>
#include <ftw.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "store/sweep.h"
#include "unit.h"

#define NOON (UINT64_C(1798200000) * SEC)

static char directory[64];
static struct error err;

static int make_directory(void **state)
{
	(void)state;
	snprintf(directory, sizeof(directory), "/tmp/perfrecd-store-XXXXXX");
	return !mkdtemp(directory) || chdir(directory);
}

static int remove_one(const char *path, const struct stat *st, int kind, struct FTW *where)
{
	(void)st, (void)kind, (void)where;
	return remove(path);
}

static int remove_directory(void **state)
{
	(void)state;
	return chdir("/") || nftw(directory, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

static struct store *open_store(struct retention retention)
{
	struct store *store;

	assert_int_equal(store__open(&store, directory, &retention, &err), 0);
	return store;
}

static void add(struct store *store, uint64_t when, off_t size, char name[STORE_NAME_MAX])
{
	autoclose int fd = store__create(store, when, name, &err);

	assert_int_equal(ftruncate(fd, size), 0);
	assert_int_equal(store__publish(store, name, &err), 0);
	assert_int_equal(store__retain(store, &err), 0);
}

static void assert_usage(struct store *store, uint64_t files, uint64_t bytes)
{
	autofree struct stored_file *listed = NULL;
	struct store_usage usage;
	size_t count;

	store__usage(store, &usage);
	assert_int_equal(usage.files, files);
	assert_int_equal(usage.bytes, bytes);
	assert_int_equal(
		session_dir__list(AT_FDCWD, directory, FILES_SEALED | FILES_OPEN, &listed, &count),
		0);
	assert_int_equal(count, files);
}

static void only_our_names_parse(void **state)
{
	static const char *const strangers[] = {
		"perf.data",
		"20261225T120000Z-1.perf.data",
		"20261225T120000Z-000001.perf.data.bak",
		"20260231T120000Z-000001.perf.data",
		"20261225T120000Z--00001.perf.data",
	};
	struct file_name name;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(strangers); i++)
		assert_false(names__parse(strangers[i], &name));
	assert_true(names__parse("20261225T120000Z-999999.perf.data", &name));
	assert_int_equal(name.start, NOON / SEC);
	name = names__next(&name, name.start);
	assert_string_equal(NAME_TEXT(&name), "20261225T120001Z-000001.perf.data.open");
}

static void names_rise_whatever_the_clock_does(void **state)
{
	char last[STORE_NAME_MAX] = "", name[STORE_NAME_MAX];
	uint64_t seed = 1;

	(void)state;
	for (int restarts = 1; restarts <= 4; restarts++) {
		CLEANUP(store__close) struct store *store = open_store((struct retention){ 0 });

		for (int i = 0; i < 5; i++) {
			add(store, NOON + random_below(&seed, 1000) * SEC, 1, name);
			assert_true(strcmp(name, last) > 0);
			memcpy(last, name, sizeof(last));
		}
		assert_usage(store, 5 * restarts, 5 * restarts);
	}
}

static void publishing_replaces_nothing_and_may_be_repeated(void **state)
{
	CLEANUP(store__close) struct store *store = open_store((struct retention){ 0 });
	char name[STORE_NAME_MAX];

	(void)state;
	close(store__create(store, NOON, name, &err));
	close(creat(name, 0600));
	assert_int_equal(store__publish(store, name, &err), -EEXIST);
	unlink(name);
	assert_int_equal(store__publish(store, name, &err), 0);
	assert_int_equal(store__publish(store, name, &err), 0);
	assert_usage(store, 1, 0);
}

static void size_spares_the_newest_but_age_does_not(void **state)
{
	struct store *store = open_store((struct retention){ .keep_size = 250, .keep_files = 3 });
	char name[STORE_NAME_MAX];

	(void)state;
	for (int i = 0; i < 5; i++)
		add(store, NOON, 10, name);
	assert_usage(store, 3, 30);
	add(store, NOON, 240, name);
	assert_usage(store, 2, 250);
	add(store, NOON, 1000, name);
	assert_usage(store, 1, 1000);
	store__close(store);

	assert_int_equal(utimensat(AT_FDCWD, name, (struct timespec[]){ { 1, 0 }, { 1, 0 } }, 0),
			 0);
	store = open_store((struct retention){ .keep_age = 60 * SEC });
	assert_int_equal(store__retain(store, &err), 0);
	assert_usage(store, 0, 0);
	store__close(store);
}

static void others_may_delete_files_or_the_directory(void **state)
{
	CLEANUP(store__close)
	struct store *store = open_store((struct retention){ .keep_files = 3 });
	char names[4][STORE_NAME_MAX];

	(void)state;
	for (int i = 0; i < 3; i++)
		add(store, NOON, 1 << i, names[i]);
	/* Past the resolution of the directory's mtime. */
	usleep(20000);
	unlink(names[1]);
	add(store, NOON, 8, names[3]);
	assert_usage(store, 3, 1 + 4 + 8);

	assert_int_equal(remove_directory(NULL), 0);
	add(store, NOON, 16, names[0]);
	assert_usage(store, 1, 16);
	assert_true(strcmp(names[0], names[3]) > 0);
}

static void below_the_floor_new_files_replace_old_ones(void **state)
{
	struct store *store = open_store((struct retention){ 0 });
	char name[STORE_NAME_MAX];

	(void)state;
	for (int i = 0; i < 6; i++)
		add(store, NOON, 100, name);
	store__close(store);
	store = open_store((struct retention){ .free_floor = UINT64_MAX });
	assert_int_equal(store__retain(store, &err), 0);
	assert_usage(store, 6, 600);
	add(store, NOON, 150, name);
	assert_usage(store, 5, 550);
	add(store, NOON, 50, name);
	assert_usage(store, 6, 600);
	store__close(store);
}

static void an_open_file_that_holds_nothing_is_dropped(void **state)
{
	struct store *store = open_store((struct retention){ 0 });
	char name[STORE_NAME_MAX];

	(void)state;
	close(store__create(store, NOON, name, &err));
	store__close(store);
	store = open_store((struct retention){ 0 });
	assert_usage(store, 0, 0);
	store__close(store);
}

static void a_file_that_waits_is_found_and_counted_until_it_is_summed(void **state)
{
	CLEANUP(store__close)
	struct store *store = open_store((struct retention){ .keep_files = 1, .summarized = true });
	char first[STORE_NAME_MAX], second[STORE_NAME_MAX], place[PATH_MAX];
	autofree struct stored_file *files = NULL;
	struct file_counts counts = { 0 };
	struct history_progress progress;
	size_t count;

	(void)state;
	add(store, NOON, 1, first);
	add(store, NOON, 2, second);
	assert_int_equal(session_dir__list(AT_FDCWD, directory, FILES_ALL, &files, &count), 0);
	assert_int_equal(count, 2);
	assert_int_equal(access(session_dir__next_place(first, place), F_OK), 0);
	/* Past the resolution of mtimes, so that these counts are kept. */
	usleep(50000);
	session_dir__count(directory, 1, &counts);
	assert_int_equal(counts.files, 1);
	assert_int_equal(counts.unsent_bytes, 2);
	assert_int_equal(counts.unsummed, 2);

	progress = (struct history_progress){ .start = files->name.start,
					      .sequence = files->name.sequence };
	assert_int_equal(history_progress__write(AT_FDCWD, directory, &progress), 0);
	assert_int_equal(access(place, F_OK), -1);
	session_dir__count(directory, 1, &counts);
	assert_int_equal(counts.unsummed, 1);
}

static void a_sweep_reads_the_sent_list_once_for_all_its_deletions(void **state)
{
	struct sweep_session session = { .name = "s", .live = true };
	struct sweep_plan plan = { directory, PATH_IN(directory, ".debug"), 1, &session, 1 };
	autoclose int watch = inotify_init1(IN_NONBLOCK);
	CLEANUP(store__close) struct store *store = NULL;
	char name[STORE_NAME_MAX], events[4096];
	struct sweep_result result;

	(void)state;
	assert_int_equal(store__open(&store, "s", &session.retention, &err), 0);
	for (int i = 0; i < 9; i++)
		add(store, NOON, 100, name);
	assert_int_equal(upload_state__set_destination(directory, 1), 0);
	assert_int_equal(io__make_directory(SENT_DIR), 0);
	assert_int_equal(io__replace_file(SENT_DIR "/s", "", 0), 0);
	assert_true(inotify_add_watch(watch, SENT_DIR "/s", IN_OPEN | IN_CLOSE) >= 0);

	assert_int_equal(sweep__run(&plan, &result, &err), 0);
	assert_int_equal(result.evicted, 8);
	assert_int_equal(upload_state__read(directory).deleted_unsent, 8);
	assert_int_equal(read(watch, events, sizeof(events)), 2 * sizeof(struct inotify_event));
}

#define IN_DIRECTORY(test) cmocka_unit_test_setup_teardown(test, make_directory, remove_directory)

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_our_names_parse),
		IN_DIRECTORY(names_rise_whatever_the_clock_does),
		IN_DIRECTORY(publishing_replaces_nothing_and_may_be_repeated),
		IN_DIRECTORY(size_spares_the_newest_but_age_does_not),
		IN_DIRECTORY(others_may_delete_files_or_the_directory),
		IN_DIRECTORY(below_the_floor_new_files_replace_old_ones),
		IN_DIRECTORY(an_open_file_that_holds_nothing_is_dropped),
		IN_DIRECTORY(a_file_that_waits_is_found_and_counted_until_it_is_summed),
		IN_DIRECTORY(a_sweep_reads_the_sent_list_once_for_all_its_deletions),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
