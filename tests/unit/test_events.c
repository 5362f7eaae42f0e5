// SPDX-License-Identifier: GPL-2.0-only
/* From an event list to a plan, on a made-up hybrid machine whose kernel the tests play. */
#include <string.h>

#include "fake_root.h"
#include "perfdata/tracing.h"
#include "record/plan/planner.h"
#include "record/spec/words.h"
#include "system/host/pmu.h"
#include "unit.h"

#define autoplan CLEANUP(plan__free) struct plan *

static bool takes_pmu_in_number = true;

/* Like Intel's: loads with a data source need their helper, and only samplers can be precise. */
static int try_group(const struct plan_host *host, const struct perf_event_attr *attrs,
		     size_t count, const struct cpus *cpus, const char *name, struct error *err)
{
	const struct perf_event_attr *attr = &attrs[count - 1];

	(void)host, (void)cpus;
	if (attr->type == PERF_TYPE_HARDWARE && attr->config >> 32 && !takes_pmu_in_number)
		return error__set(err, ENOENT, "%s", name);
	if (attr->config == 0x1cd && attr->sample_type & PERF_SAMPLE_DATA_SRC &&
	    attrs->config != 0x8203)
		return error__set(err, ENODATA, "%s", name);
	if (attr->sample_period ? attr->type >= 20 : attr->precise_ip)
		return error__set(err, EINVAL, "%s", name);
	return 0;
}

static struct plan *try_plan(const char *line, struct error *err)
{
	struct plan_host host = { .root = fake_root__path(),
				  .max_sample_rate = 100000,
				  .try_group = try_group };
	CLEANUP(options__free) struct options *options = NULL;
	CLEANUP(words__free) char **words = NULL;
	struct plan *plan = NULL;
	size_t count;

	memset(host.has, true, sizeof(host.has));
	assert_int_equal(words__split(line, &words, &count, err), 0);
	if (!options__parse(&options, count, words, err))
		plan__make(&plan, options, &host, err);
	return plan;
}

/* Each group is "FIRST_CPU: NAME TYPE:CONFIG[:CONFIG1] [@RATE]...", and the fallbacks follow. */
static void assert_plan(const char *line, const char *expected)
{
	struct error err;
	autoplan plan = try_plan(line, &err);
	autobuf struct buf text = { 0 };

	if (!plan) {
		fail_msg("%s: %s", line, err.cause);
		return;
	}
	for (const struct plan_group *g = plan->groups; g < plan->groups + plan->nr_groups; g++) {
		buf__printf(&text, "%s%d:", text.size ? " | " : "", cpus__next(&g->cpus, 0));
		for (const struct plan_event *e = g->events; e < g->events + g->nr_events; e++) {
			buf__printf(&text, " %s %u:%llx", e->name, e->attr.type, e->attr.config);
			if (e->attr.config1)
				buf__printf(&text, ":%llx", e->attr.config1);
			if (e->attr.sample_period)
				buf__printf(&text, " @%llu", e->frequency ?: e->attr.sample_period);
			if (e->filter)
				buf__printf(&text, " if %s", e->filter);
		}
	}
	for (size_t i = 0; i < plan->nr_fallbacks; i++)
		buf__printf(&text, " (%s)", plan->fallbacks[i].effect);
	assert_string_equal((char *)text.data, expected);
}

static void formats(void **state)
{
	static const char *const bad[] = {
		"",	      "config",	    "config:",	  "config:64",
		"config:7-0", "config12:0", "confog:0-7", "config:0-7x"
	};
	struct pmu_format format;

	(void)state;
	assert_int_equal(pmu_format__parse(&format, "config2:0-3,8,60-63"), 0);
	assert_int_equal(format.word, 2);
	assert_int_equal(pmu_format__max(&format), 0x1ff);
	assert_int_equal(pmu_format__put(&format, 0xfff, 0x125), 0x9000000000000ef5);
	assert_int_equal(pmu_format__parse(&format, "config:0-63"), 0);
	assert_int_equal(pmu_format__max(&format), UINT64_MAX);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_int_equal(pmu_format__parse(&format, bad[i]), -EINVAL);
}

static void terms_and_aliases(void **state)
{
	(void)state;
	assert_plan("-e 'CPU_core / EVENT = 0x1C2 , umask=3 / u'",
		    "0: cpu_core/event=0x1c2,umask=3/u 4:1000003c2 @99");
	assert_plan("-e cpu_core/ldlat=12,Mem-Loads/",
		    "0: cpu_core/mem-loads,ldlat=12/ 4:1cd:c @99");
	assert_plan("-e cpu_core/open,umask=2,name=Mine/k", "0: Mine 4:201 @99");
	assert_plan("-e cpu_core/slow/", "0: cpu_core/slow/ 4:2 @777");
	assert_plan("-e cpu_core/slow/ -F 5", "0: cpu_core/slow/ 4:2 @5");
	assert_plan("-e cpu_core/slow,period=6/ -F 5", "0: cpu_core/slow,period=6/ 4:2 @6");
	assert_plan("-e {cpu-clock,imc_0/reads/}:S -C 1-5",
		    "4: cpu-clock 1:0 @99 imc_0/reads/ 20:5 (imc_0/reads/ cannot sample, so it is "
		    "read at the samples of cpu-clock, and its split by code is an estimate)");
}

static void hybrid_groups(void **state)
{
	(void)state;
	assert_plan(
		"-e {cycles,mem-loads,cs}:S",
		"0: cpu_core/cycles/ 0:400000000 @99 cpu_core/mem-loads/ 4:1cd:3 @99 cs 1:3 @99 | "
		"4: cpu_atom/cycles/ 0:a00000000 @99 cpu_atom/mem-loads/ 10:d0 @99 cs#2 1:3 @99");
	assert_plan("-e r1a8,cs -C 5", "5: cpu_atom/r1a8/ 10:1a8 @99 | 5: cs 1:3 @99");
	assert_plan("-e {cycles,cpu_atom/event=1/}:S",
		    "4: cpu_atom/cycles/ 0:a00000000 @99 cpu_atom/event=1/ 10:1 @99");
	assert_plan("-e slots", "0: cpu_core/slots/ 4:400 @99 (cpu_atom/slots/ is not recorded)");

	takes_pmu_in_number = false;
	assert_plan("-e instructions",
		    "0: cpu_core/instructions/ 0:1 @99 | 4: cpu_atom/instructions/ 0:1 @99");
	takes_pmu_in_number = true;
}

static void leaders_that_cannot_sample(void **state)
{
	(void)state;
	assert_plan("-d -e {cpu_core/mem-loads-aux/,mem-loads}:SP",
		    "0: cpu_core/mem-loads-aux/ 4:8203 cpu_core/mem-loads/ 4:1cd:3 @99");
	assert_plan("-e {cpu_core/event=3,umask=0x82/,r1}:S",
		    "0: cpu_core/event=3,umask=0x82/ 4:8203 cpu_core/r1/ 4:1 @99");
	assert_plan("-e {cpu_core/slots/,r1}:S", "0: cpu_core/slots/ 4:400 cpu_core/r1/ 4:1 @99");
	assert_plan("-e {cpu_core/slots/,r1}", "0: cpu_core/slots/ 4:400 @99 cpu_core/r1/ 4:1 @99");
}

static int list_tracepoint(void *text, uint64_t id, const char *system, const char *name)
{
	buf__printf(text, "%s:%s=%d ", system, name, (int)id);
	return 0;
}

static void tracepoints(void **state)
{
	autobuf struct buf text = { 0 };
	struct error err;
	autoplan plan = try_plan("-e sched:*,*:*,ftrace:print", &err);

	(void)state;
	assert_int_equal(plan->nr_groups, 6);
	tracing_data__for_each(&plan->tracing_data, list_tracepoint, &text);
	assert_string_equal((char *)text.data, "ftrace:print=5 irq:softirq_entry=40 "
					       "sched:sched_switch=300 sched:sched_waking=301 ");
	assert_plan(
		"-e {SCHED:*,cs}:S --filter a>1 -e irq:*",
		"-1: sched:sched_switch 2:12c @1 if a>1 sched:sched_waking 2:12d if a>1 cs 1:3 | "
		"-1: irq:softirq_entry 2:28 @1");
}

static void errors(void **state)
{
	/* The words, part of the cause, and part of the cure, which begins with the marked place.
	 */
	static const char *const rows[][3] = {
		{ "-e cs,cyclez", "unknown event 'cyclez'", "\n   ^\nDid you mean 'cycles'?" },
		{ "-e mem-laods", "unknown event", "'cpu_core/mem-loads/'?" },
		{ "-e sched_switch", "unknown event", "'sched:sched_switch'?" },
		{ "-e shed:sched_switch", "unknown event", "'sched:sched_switch'?" },
		{ "-e sched:x*", "no tracepoint matches", "perfrecd-ctl events" },
		{ "-e cycles:x", "not a set of modifiers", "\n       ^\n" },
		{ "-e cpu/event=1/", "no PMU 'cpu'", "'cpu_core' and 'cpu_atom'" },
		{ "-e imc/reads/", "no PMU 'imc'", "such as 'imc_0'" },
		{ "-e nothing/reads/", "unknown event or PMU", "" },
		{ "-e cpu_core/umsak=1/", "unknown term", "\n         ^\nDid you mean 'umask'?" },
		{ "-e cpu_core/mem-lods/", "no event or term", "'mem-loads'?" },
		{ "-e cpu_core/slots,slow/", "already named", "\n               ^\n" },
		{ "-e cpu_core/umask=256/", "largest value, 0xff", "" },
		{ "-e cpu_core/umask=x/", "umask: ", "" },
		{ "-e cpu_core/late=1/", "config3 is not supported", "" },
		{ "-e cpu_core/garbled=1/", "format/garbled", "config=" },
		{ "-e cpu_core/broken/", "is defined as", "Write out" },
		{ "-e cpu_core/open/", "'umask'", "umask=NUMBER" },
		{ "-e imc_0/reads.unit/", "no event or term", "" },
		{ "-e cycles/umask=1/", "unknown term", "period, freq" },
		{ "-e cs/period=0/", "period: ", "" },
		{ "-e cs/period/", "needs a value", "" },
		{ "-e cs/no-inherit/", "'no-inherit' is not supported", "" },
		{ "-e reads", "more than one PMU", "'imc_0/reads/' or 'imc_1/reads/'" },
		{ "-e imc_0/reads/", "not sampled", "{cpu-clock,imc_0/reads/}:S" },
		{ "-e {cs,imc_0/reads/}:S -p 1", "whole package", "-a" },
		{ "-e intel_pt//", "AUX", "" },
		{ "-e tracepoint/config=300/", "by number", "" },
		{ "-e {cpu_core/r1/,cpu_atom/r1/}", "every PMU", "one kind of core" },
		{ "-e cpu_atom/r1/ -C 0", "every PMU", "-C" },
		{ "-e slots -C 4", "no CPU to record has", "-C" },
		{ "-e cs --filter a>1", "no tracepoint", "" },
		{ "-e mem:0x10:wx", "not a breakpoint", "" },
		{ "-e mem:0x10/9", "not a breakpoint", "" },
		{ "-e mem:here", "not a breakpoint", "" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		struct error err = { 0 };
		autoplan plan = try_plan(rows[i][0], &err);

		if (plan || !strstr(err.cause, rows[i][1]) || !strstr(err.cure, rows[i][2]))
			fail_msg("%s: %s\n%s", rows[i][0], err.cause, err.cure);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(formats),	 cmocka_unit_test(terms_and_aliases),
		cmocka_unit_test(hybrid_groups), cmocka_unit_test(leaders_that_cannot_sample),
		cmocka_unit_test(tracepoints),	 cmocka_unit_test(errors),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
