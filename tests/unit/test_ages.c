// SPDX-License-Identifier: GPL-2.0-only
/* Files expire, and the total claims them, by their true age, whatever the wall clock does. */
#include <fcntl.h>
#include <ftw.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "base/clock.h"
#include "store/ages.h"
#include "store/sweep.h"
#include "unit.h"

#define YEAR INT64_C(31536000)
#define FILE_SIZE 100000

static int64_t passed, wrong_by; /* seconds */
static bool no_attributes;
static char directory[64];
static struct error err;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *now)
{
	if (clock != CLOCK_REALTIME && clock != CLOCK_BOOTTIME)
		return (int)syscall(SYS_clock_gettime, clock, now);
	*now = (struct timespec){ passed + (clock == CLOCK_REALTIME ? 1798200000 + wrong_by : 9),
				  0 };
	return 0;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int fsetxattr(int fd, const char *name, const void *value, size_t size, int flags)
{
	errno = ENOTSUP;
	return no_attributes ? -1 : (int)syscall(SYS_fsetxattr, fd, name, value, size, flags);
}

static int make_directory(void **state)
{
	(void)state;
	passed = wrong_by = 0;
	no_attributes = false;
	snprintf(directory, sizeof(directory), "/tmp/perfrecd-ages-XXXXXX");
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

static struct store *open_store(const char *name, uint64_t keep_seconds)
{
	struct retention retention = { .keep_age = keep_seconds * SEC };
	struct store *store;

	assert_int_equal(store__open(&store, name, &retention, &err), 0);
	return store;
}

static void seal(struct store *store)
{
	struct timespec now = clock__timespec(clock__now(CLOCK_REALTIME));
	char name[STORE_NAME_MAX];
	autoclose int fd = store__create(store, clock__now(CLOCK_REALTIME), name, &err);

	assert_int_equal(ftruncate(fd, FILE_SIZE), 0);
	assert_int_equal(futimens(fd, (struct timespec[]){ now, now }), 0);
	assert_int_equal(store__publish(store, name, &err), 0);
}

static size_t count_files(const char *name)
{
	autofree struct stored_file *files = NULL;
	size_t count;

	assert_int_equal(
		session_dir__list(AT_FDCWD, name, FILES_SEALED | FILES_OPEN, &files, &count), 0);
	return count;
}

/* A file every 10 s that is kept for 45 s makes five, through any steps and restarts. */
static void a_file_lives_as_long_whatever_the_clock_does(void **state)
{
	static const int64_t errors[] = { 0, 60, -60, 3600, YEAR, -YEAR, -50 * YEAR };
	struct store *store;
	uint64_t seed = 1;

	(void)state;
	store = open_store("s", 45);
	for (size_t i = 1; i <= 200; i++) {
		uint64_t when_to_step = random_below(&seed, 4);
		int64_t error = errors[random_below(&seed, ARRAY_SIZE(errors))];

		passed += 10;
		wrong_by = when_to_step == 0 ? error : wrong_by;
		seal(store);
		wrong_by = when_to_step == 1 ? error : wrong_by;
		assert_int_equal(store__retain(store, &err), 0);
		assert_int_equal(count_files("s"), MIN(i, 5));
		if (!random_below(&seed, 5)) {
			store__close(store);
			store = open_store("s", 45);
		}
	}
	store__close(store);
}

static void fill(const char *name, size_t count)
{
	CLEANUP(store__close) struct store *store = open_store(name, 0);

	while (count--) {
		passed += 10;
		seal(store);
		assert_int_equal(store__retain(store, &err), 0);
	}
}

static struct sweep_result sweep(uint64_t keep_seconds, uint64_t total_size)
{
	struct retention limits = { .keep_age = keep_seconds * SEC };
	struct sweep_session sessions[] = { { "a", limits, false, true },
					    { "b", limits, false, true } };
	struct sweep_plan plan = { ".", "./.debug", total_size, sessions, ARRAY_SIZE(sessions) };
	struct sweep_result result;

	assert_int_equal(sweep__run(&plan, &result, &err), 0);
	return result;
}

static void a_stopped_session_expires_on_time(void **state)
{
	(void)state;
	fill("a", 2);
	wrong_by = YEAR;
	assert_int_equal(sweep(100, 0).next_expiry, 90 * SEC);
	wrong_by = -YEAR;
	passed += 95;
	assert_int_equal(sweep(100, 0).next_expiry, 5 * SEC);
	assert_int_equal(count_files("a"), 1);
}

static void the_total_takes_what_is_truly_oldest(void **state)
{
	(void)state;
	wrong_by = YEAR;
	fill("a", 3);
	wrong_by = 0;
	fill("b", 3);
	assert_int_equal(sweep(0, 4 * FILE_SIZE + FILE_SIZE / 2).evicted, 2);
	assert_int_equal(count_files("a"), 1);
	assert_int_equal(count_files("b"), 3);
}

static void a_stamp_in_the_future_does_not_keep_a_file_for_ever(void **state)
{
	(void)state;
	no_attributes = true;
	wrong_by = YEAR;
	fill("a", 2);
	assert_int_equal(unlink("a/" AGES_FILE), 0);
	wrong_by = 0;
	assert_int_equal(sweep(100, 0).next_expiry, 100 * SEC);
	passed += 101;
	sweep(100, 0);
	assert_int_equal(count_files("a"), 0);
}

static void a_boot_with_the_clock_far_behind_costs_no_file(void **state)
{
	struct stored_file file = { { 1798200000, 1, false }, 1, clock__now(CLOCK_REALTIME) };
	struct ages ages = { 0 };

	(void)state;
	ages__look(&ages, &file, 1);
	passed = 30;
	ages__look(&ages, &file, 1);
	ages.boot[0] = '-';
	passed = 0;
	wrong_by = -50 * YEAR;
	ages__look(&ages, &file, 1);
	passed = 5;
	wrong_by = 600;
	ages__look(&ages, &file, 1);
	assert_int_equal(ages__of(&ages, &file), 35 * SEC);
}

static void reboot(const char *name)
{
	autoclose int dir = open(name, O_RDONLY | O_CLOEXEC);
	struct ages ages;

	ages__load(&ages, dir, ".");
	ages.boot[0] = '-';
	ages__save(&ages, dir);
}

static void a_boot_with_the_clock_far_ahead_costs_no_file(void **state)
{
	(void)state;
	fill("a", 2);
	reboot("a");
	wrong_by = YEAR;
	assert_int_equal(sweep(100, 0).next_expiry, 90 * SEC);
	wrong_by = 0;
	passed += 95;
	assert_int_equal(sweep(100, 0).next_expiry, 5 * SEC);
	assert_int_equal(count_files("a"), 1);
}

static void nor_does_it_on_a_file_system_with_no_attributes(void **state)
{
	no_attributes = true;
	a_boot_with_the_clock_far_ahead_costs_no_file(state);
}

/* Each boot seals one file in its 10 s, and 100 are within the limit. */
static void files_expire_through_more_boots_than_are_noted(void **state)
{
	(void)state;
	for (size_t i = 1; i <= 600; i++) {
		fill("a", 1);
		sweep(1000, 0);
		assert_in_range(count_files("a"), MIN(i, 100), 110);
		reboot("a");
		wrong_by += 1000;
	}
}

#define IN_DIRECTORY(test) cmocka_unit_test_setup_teardown(test, make_directory, remove_directory)

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_DIRECTORY(a_file_lives_as_long_whatever_the_clock_does),
		IN_DIRECTORY(a_stopped_session_expires_on_time),
		IN_DIRECTORY(the_total_takes_what_is_truly_oldest),
		IN_DIRECTORY(a_stamp_in_the_future_does_not_keep_a_file_for_ever),
		IN_DIRECTORY(a_boot_with_the_clock_far_behind_costs_no_file),
		IN_DIRECTORY(a_boot_with_the_clock_far_ahead_costs_no_file),
		IN_DIRECTORY(nor_does_it_on_a_file_system_with_no_attributes),
		IN_DIRECTORY(files_expire_through_more_boots_than_are_noted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
