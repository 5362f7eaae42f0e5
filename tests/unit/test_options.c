// SPDX-License-Identifier: GPL-2.0-only
/* The recording options and the splitting of a config line. */
#include <linux/perf_event.h>
#include <string.h>

#include "base/clock.h"
#include "record/spec/options.h"
#include "record/spec/words.h"
#include "unit.h"

#define autooptions CLEANUP(options__free) struct options *

static int try_parse(const char *line, struct options **options, struct error *err)
{
	CLEANUP(words__free) char **words = NULL;
	size_t count;

	assert_int_equal(words__split(line, &words, &count, err), 0);
	return options__parse(options, count, words, err);
}

static struct options *parse(const char *line)
{
	struct options *options = NULL;
	struct error err;

	if (try_parse(line, &options, &err))
		fail_msg("%s: %s", line, err.cause);
	return options;
}

static void assert_words(char **words, const char *joined)
{
	char text[256] = "";

	for (; *words; words++)
		snprintf(text + strlen(text), sizeof(text) - strlen(text), "[%s]", *words);
	assert_string_equal(text, joined);
}

static void defaults(void **state)
{
	autooptions o = parse("");

	(void)state;
	assert_int_equal(o->target, TARGET_SYSTEM);
	assert_string_equal(o->events[0].spec, "cycles");
	assert_int_equal(o->frequency, 99);
	assert_int_equal(o->compression_level, -1);
	assert_int_equal(o->rotate_time, 60 * SEC);
	assert_int_equal(o->rotate_size, 64 << 20);
	assert_int_equal(o->keep_size, 1 << 30);
	assert_int_equal(o->overwrite_size, 16 << 20);
	assert_int_equal(o->trigger_cooldown, 300 * SEC);
	assert_true(o->save_binaries);
}

static void perf_spellings(void **state)
{
	autooptions o = parse("-gsF997 -ecs -z3 -m 3 -N --call-graph=dwarf,1001 -p '7 5,7' -jk");
	autooptions size = parse("--switch-output=100M --switch-max-files 3");
	autooptions time = parse("--switch-output 5m -z 7 -F max");
	autooptions example = parse("-m 10M -e sched:* --overwrite --switch-output -a");
	autooptions both = parse("-m 1M --overwrite --overwrite-size 5M");

	(void)state;
	assert_int_equal(o->frequency, 997);
	assert_true(o->stat && !o->save_binaries);
	assert_int_equal(o->compression_level, 3);
	assert_int_equal(o->ring_size, 4 * sysconf(_SC_PAGESIZE));
	assert_int_equal(o->call_graph, CALL_GRAPH_DWARF);
	assert_int_equal(o->stack_size, 1008);
	assert_int_equal(o->nr_tasks, 2);
	assert_int_equal(o->branch_filter, PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_KERNEL);
	assert_true(size->rotate_size == 100 << 20 && !size->rotate_time && size->keep_files == 3);
	assert_true(time->rotate_time == 300 * SEC && time->compression_level == 7);
	assert_true(time->frequency_max);
	assert_true(example->overwrite && !example->ring_size);
	assert_int_equal(example->overwrite_size, (16 << 20) * sysconf(_SC_NPROCESSORS_ONLN));
	assert_true(both->ring_size == 1 << 20 && both->overwrite_size == 5 << 20);
}

static void commands_and_kept_words(void **state)
{
	autooptions o = parse("--name web -go dir -c 5 ls -l -- x");
	autooptions timed = parse("-C 1 -- sleep 1");

	(void)state;
	assert_int_equal(o->target, TARGET_COMMAND);
	assert_string_equal(o->output, "dir");
	assert_words(o->words, "[-g][-c][5]");
	assert_words(o->command, "[ls][-l][--][x]");
	assert_int_equal(timed->target, TARGET_SYSTEM);
}

static void a_kill_is_a_trigger_without_a_flight_recorder(void **state)
{
	autooptions o = parse("--trigger OOM");

	(void)state;
	assert_true(o->trigger_oom && o->memory && !o->nr_triggers && !o->nr_events);
}

static void triggers(void **state)
{
	autooptions o = parse("--overwrite --trigger Memory:FULL:20% --trigger io:5");

	(void)state;
	assert_string_equal(o->triggers[0].resource, "memory");
	assert_true(o->triggers[0].full && o->triggers[0].percent == 20);
	assert_true(!o->triggers[1].full && o->triggers[1].percent == 5);
}

static void refusals_name_the_cause(void **state)
{
	static const char *const cases[][2] = {
		{ "--namespaces", "'--namespaces' is not supported" },
		{ "-au root", "'-u' is not supported" },
		{ "--rotate-tim=1", "unknown option '--rotate-tim'" },
		{ "-pid 1", "two dashes" },
		{ "-F", "needs a value" },
		{ "--strict=1", "takes no value" },
		{ "-F 9 -c 9", "-F and -c" },
		{ "-F 0", "-F: '0'" },
		{ "-p 1 -t 1", "--pid" },
		{ "-p 1 -a", "-a cannot" },
		{ "-p ''", "empty" },
		{ "-G a,b", "takes one" },
		{ "-C 3-1", "list of CPUs" },
		{ "--name a/b", "session name" },
		{ "--name ..", "session name" },
		{ "--filter x", "must follow" },
		{ "--trigger cpu:5", "--overwrite" },
		{ "--trigger oom --trigger-after 1s", "--overwrite" },
		{ "--overwrite --trigger disk:5", "not a trigger" },
		{ "--switch-output=100", "not a size" },
		{ "--rotate-size 64", "less than" },
		{ "-z --no-compress", "-z cannot" },
		{ "-k realtime", "not supported" },
		{ "-m 0", "one page" },
		{ "--", "no command" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct options *options = NULL;
		struct error err;

		assert_int_equal(try_parse(cases[i][0], &options, &err), -EINVAL);
		if (options || !err.usage || !strstr(err.cause, cases[i][1]))
			fail_msg("%s: %s", cases[i][0], err.cause);
	}
}

static void splitting(void **state)
{
	CLEANUP(words__free) char **words = NULL;
	struct error err;
	size_t count;

	(void)state;
	assert_int_equal(words__split("a 'b", &words, &count, &err), -EINVAL);
	assert_int_equal(words__split(" a'b \\'c \"\\\"\\n\" '' \\ $x*\r\n", &words, &count, &err),
			 0);
	assert_words(words, "[ab \\c][\"\\n][][ $x*]");
	assert_int_equal(count, 4);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(defaults),
		cmocka_unit_test(perf_spellings),
		cmocka_unit_test(commands_and_kept_words),
		cmocka_unit_test(a_kill_is_a_trigger_without_a_flight_recorder),
		cmocka_unit_test(triggers),
		cmocka_unit_test(refusals_name_the_cause),
		cmocka_unit_test(splitting),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
