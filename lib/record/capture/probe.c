// SPDX-License-Identifier: GPL-2.0-only
#include "record/capture/probe.h"

#include <limits.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>

#include "base/io.h"
#include "record/capture/internal.h"
#include "system/host/kernel.h"
#include "system/host/unit.h"

/* Another session's trial holds counters too, but only for a moment. */
#define COUNTER_ATTEMPTS 3
#define COUNTER_PAUSE_US 2000

struct prober {
	struct plan_host host; /* first, so that the callback finds the rest */
	/* The caller's own thread, or -1 for whole CPUs: a task's first event waits for RCU. */
	pid_t pid;
	int cpu;
	struct cpus online;
	bool open_tracepoints;
};

struct probe {
	const char *feature;
	const char *summary;
	struct perf_event_attr attr; /* what it adds to the plainest event */
	bool kernel;		     /* it samples the kernel too */
	bool hardware;		     /* it is carried by cycles */
	bool all_cpus;
	/* Finds the highest value that opens. */
	int (*measure)(const struct prober *prober, struct perf_event_attr attr, uint64_t *limit);
};

static int try_open(const struct perf_event_attr *attr, pid_t pid, int cpu)
{
	autoclose int fd = event__open(attr, pid, cpu, -1, 0);

	return MIN(fd, 0);
}

/*
 * Opening checks a group against an empty PMU. A pinned one goes before all that take turns, and
 * if it still finds no room, the kernel makes its read() give nothing.
 */
static bool is_turned_away(const struct perf_event_attr *attrs, size_t nr_attrs, pid_t pid, int cpu)
{
	int fds[PLAN_MAX_GROUP_SIZE], fd = 0;
	bool turned_away = false;
	size_t count = 0;
	uint64_t value;

	for (size_t i = 0; i < nr_attrs && fd >= 0; i++) {
		struct perf_event_attr attr = attrs[i];

		/* These take no counter, and closing them is slow. */
		if (attr.type == PERF_TYPE_TRACEPOINT || attr.type == PERF_TYPE_BREAKPOINT)
			continue;
		attr.pinned = attr.disabled = !count;
		attr.read_format = 0;
		fd = event__open(&attr, pid, cpu, count ? fds[0] : -1, 0);
		if (fd >= 0)
			fds[count++] = fd;
	}
	if (fd >= 0 && count && !ioctl(fds[0], PERF_EVENT_IOC_ENABLE, 0))
		turned_away = read(fds[0], &value, sizeof(value)) == 0;
	/* The leader goes first: each member that leaves a live group reschedules the PMU. */
	for (size_t i = 0; i < count; i++)
		close(fds[i]);
	return turned_away;
}

static bool fits(const struct perf_event_attr *attrs, size_t nr_attrs, pid_t pid, int cpu)
{
	for (int attempt = 1; is_turned_away(attrs, nr_attrs, pid, cpu); attempt++) {
		if (attempt == COUNTER_ATTEMPTS)
			return false;
		usleep(COUNTER_PAUSE_US);
	}
	return true;
}

bool probe__has_counters(const struct perf_event_attr *attrs, size_t nr_attrs, pid_t pid,
			 const struct cpus *cpus)
{
	cpu_set_t before[MAX_CPUS / CPU_SETSIZE], only[MAX_CPUS / CPU_SETSIZE] = { 0 };
	int cpu = cpus__next(cpus, 0);
	struct cpus online;
	bool result;

	if (cpu < 0)
		return fits(attrs, nr_attrs, pid, pid ? sched_getcpu() : -1);
	if (cpus__online("", &online))
		return true;
	while (cpu >= 0 && !cpus__has(&online, cpu))
		cpu = cpus__next(cpus, cpu + 1);
	if (cpu < 0 || pid)
		return cpu < 0 || fits(attrs, nr_attrs, pid, cpu);

	/* A thread's group is put on a PMU only while the thread runs there. */
	CPU_SET_S(cpu, sizeof(only), only);
	if (sched_getaffinity(0, sizeof(before), before) ||
	    sched_setaffinity(0, sizeof(only), only))
		return true;
	result = fits(attrs, nr_attrs, pid, cpu);
	sched_setaffinity(0, sizeof(before), before);
	return result;
}

/* Whether cycles opens and gets its turn, and yet counts nothing. */
static bool pmu_is_dead(void)
{
	struct perf_event_attr cycles = { .type = PERF_TYPE_HARDWARE,
					  .config = PERF_COUNT_HW_CPU_CYCLES,
					  .read_format = PERF_FORMAT_TOTAL_TIME_RUNNING,
					  .exclude_kernel = 1,
					  .exclude_hv = 1 };
	autoclose int fd = event__open(&cycles, 0, -1, -1, 0);
	char *page = fd < 0 ? MAP_FAILED :
			      mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct {
		uint64_t count, running;
	} reading;

	if (page == MAP_FAILED)
		return false;
	/* Something to count: thousands of cycles, with a trip through the kernel among them. */
	for (volatile char *at = page; at < page + getpagesize(); at++)
		*at = 1;
	munmap(page, getpagesize());
	return read(fd, &reading, sizeof(reading)) == sizeof(reading) && reading.running &&
	       !reading.count;
}

const char *probe__counters_advice(void)
{
	char text[16];

	if (!io__read_line(text, sizeof(text), "/proc/sys/kernel/nmi_watchdog") &&
	    strcmp(text, "0") != 0)
		return "pinned events hold counters, as the NMI watchdog can: set "
		       "kernel.nmi_watchdog=0, stop any program that pins them, or split the group";
	return "pinned events of another program hold counters: stop it, or split the group";
}

/* The sysctl is the answer unless it is hidden or has just been lowered; then search. */
static int measure_rate(const struct prober *prober, struct perf_event_attr attr, uint64_t *limit)
{
	uint64_t opens = 0, refused;
	char text[32];
	int ret;

	io__read_line(text, sizeof(text), "/proc/sys/kernel/perf_event_max_sample_rate");
	attr.sample_freq = strtoull(text, NULL, 10) ?: INT_MAX;
	refused = attr.sample_freq + 1;
	do {
		ret = try_open(&attr, prober->pid, prober->cpu);
		if (ret && ret != -EINVAL)
			return ret;
		*(ret ? &refused : &opens) = attr.sample_freq;
		attr.sample_freq = (opens + refused) / 2;
	} while (attr.sample_freq > opens);
	*limit = opens;
	return opens ? 0 : -EINVAL;
}

static int measure_precision(const struct prober *prober, struct perf_event_attr attr,
			     uint64_t *limit)
{
	int ret;

	while ((ret = try_open(&attr, prober->pid, prober->cpu)) && attr.precise_ip > 1)
		attr.precise_ip--;
	*limit = ret ? 0 : attr.precise_ip;
	return ret;
}

enum {
	PROBE_SAMPLE_RATE = NR_KERNEL_FEATURES,
	/* A plan needs none of the rest, since it tries the very events that it wants. */
	NR_PLAN_PROBES
};

static const struct probe probes[NR_PROBES] = {
	[KERNEL_INHERITED_READS] = { FALLBACK_INHERITED_READS,
				     "groups that read their members can inherit (Linux 6.12)",
				     .attr = { .inherit = 1,
					       .sample_type =
						       PERF_SAMPLE_READ | PERF_SAMPLE_TID } },
	[KERNEL_LOST_COUNTS] = { FALLBACK_LOST_COUNTS,
				 "events count their lost samples (Linux 6.0)",
				 .attr = { .read_format = PERF_FORMAT_LOST } },
	[KERNEL_BUILD_IDS] = { FALLBACK_BUILD_IDS, "mappings come with build-ids (Linux 5.12)",
			       .attr = { .mmap2 = 1, .build_id = 1 } },
	[KERNEL_CGROUP_RECORDS] = { FALLBACK_CGROUP_RECORDS,
				    "samples carry their cgroup (Linux 5.7)",
				    .attr = { .cgroup = 1, .sample_type = PERF_SAMPLE_CGROUP } },
	[KERNEL_CLOCKID] = { FALLBACK_CLOCKID, "times on CLOCK_MONOTONIC (Linux 4.1)",
			     .attr = { .use_clockid = 1, .clockid = CLOCK_MONOTONIC } },
	[KERNEL_SAMPLES] = { FALLBACK_KERNEL_SAMPLES, "samples in the kernel", .kernel = true },
	[PROBE_SAMPLE_RATE] = { FALLBACK_SAMPLE_RATE, "the most samples a second",
				.attr = { .freq = 1 }, .measure = measure_rate },
	{ FALLBACK_HARDWARE_PMU, "hardware events, such as cycles", .hardware = true },
	{ FALLBACK_PRECISE_IP, "the most precise sampling (p, pp, ppp)",
	  .attr = { .precise_ip = 3 }, .hardware = true, .measure = measure_precision },
	{ FALLBACK_BRANCH_STACK, "taken branches (-b, -j)",
	  .attr = { .sample_type = PERF_SAMPLE_BRANCH_STACK,
		    .branch_sample_type = PERF_SAMPLE_BRANCH_ANY },
	  .hardware = true },
	{ "system-wide", "whole CPUs and cgroups", .all_cpus = true },
};

static struct perf_event_attr minimal_attr(const struct probe *probe)
{
	struct perf_event_attr attr = probe->attr;

	attr.type = probe->hardware ? PERF_TYPE_HARDWARE : PERF_TYPE_SOFTWARE;
	attr.config = probe->hardware ? PERF_COUNT_HW_CPU_CYCLES : PERF_COUNT_SW_DUMMY;
	attr.sample_period = 1000000;
	attr.disabled = 1;
	attr.exclude_kernel = attr.exclude_hv = !probe->kernel;
	attr.exclude_guest = probe->hardware;
	return attr;
}

static struct probe_result run_probe(const struct prober *prober, const struct probe *probe)
{
	struct probe_result result = { .feature = probe->feature, .summary = probe->summary };
	struct perf_event_attr attr = minimal_attr(probe);
	pid_t pid = probe->all_cpus ? -1 : prober->pid;

	if (probe->measure) {
		result.error = -probe->measure(prober, attr, &result.limit);
		return result;
	}
	result.error = -try_open(&attr, pid, prober->cpu);
	/* EINVAL has many causes, so it counts only if a second kind of event gets it too. */
	if (result.error == EINVAL && !probe->hardware) {
		attr.config = PERF_COUNT_SW_CPU_CLOCK;
		result.error = -try_open(&attr, pid, prober->cpu);
	}
	if (!result.error && probe->hardware && pmu_is_dead())
		result.error = ENODATA;
	return result;
}

/* Runs the first probes, once the plainest event has shown that any can open at all. */
static int run_probes(struct prober *prober, struct probe_result *results, size_t count,
		      const char *name, struct error *err)
{
	struct perf_event_attr plain = minimal_attr(&(struct probe){ 0 });
	autoclose int control = -1;
	int ret = cpus__online("", &prober->online);

	if (ret)
		return error__errno(err, -ret, "cannot read the online CPUs from /sys");
	prober->cpu = cpus__next(&prober->online, 0);
	control = event__open(&plain, prober->pid, prober->cpu, -1, 0);
	if (control < 0)
		return event__explain(err, control, name, &plain, prober->pid, prober->cpu);

	for (size_t i = 0; i < count; i++) {
		results[i] = run_probe(prober, &probes[i]);
		ret = results[i].error;
		/* A shortage says nothing about the feature. */
		if (ret == EMFILE || ret == ENFILE || ret == ENOMEM)
			return event__explain(err, ret, name, &plain, prober->pid, prober->cpu);
	}
	return 0;
}

int probe__all(struct probe_result results[NR_PROBES], struct error *err)
{
	return run_probes(&(struct prober){ 0 }, results, NR_PROBES, "dummy", err);
}

bool probe__lacks(uint32_t type, uint64_t config)
{
	struct perf_event_attr attr = minimal_attr(&(struct probe){ .hardware = true });
	int ret;

	attr.type = type;
	attr.config = config;
	attr.sample_period = 0;
	ret = try_open(&attr, 0, -1);
	if (ret == -EINVAL || ret == -EOPNOTSUPP) {
		attr.exclude_guest = 0;
		ret = try_open(&attr, 0, -1);
	}
	if (!ret && type != PERF_TYPE_SOFTWARE)
		return pmu_is_dead();
	return ret && ret != -EACCES && ret != -EPERM;
}

static int try_group(const struct plan_host *host, const struct perf_event_attr *attrs,
		     size_t nr_attrs, const struct cpus *cpus, const char *name, struct error *err)
{
	const struct prober *prober = (const struct prober *)host;
	int fds[PLAN_MAX_GROUP_SIZE], cpu = cpus__next(cpus, 0), ret = 0;
	size_t count = 0;

	while (cpu >= 0 && !cpus__has(&prober->online, cpu))
		cpu = cpus__next(cpus, cpu + 1);
	if (cpu < 0)
		cpu = prober->cpu;
	for (size_t i = 0; i < nr_attrs && ret >= 0; i++) {
		struct perf_event_attr attr = attrs[i];

		/* Closing a tracepoint waits for RCU, and there is no fallback to learn from it. */
		if (attr.type == PERF_TYPE_TRACEPOINT && !prober->open_tracepoints)
			continue;
		attr.disabled = !count;
		ret = event__open(&attr, prober->pid, cpu, count ? fds[0] : -1, 0);
		if (ret >= 0)
			fds[count++] = ret;
	}
	while (count)
		close(fds[--count]);
	return ret < 0 ? event__explain(err, ret, name, &attrs[nr_attrs - 1], prober->pid, cpu) : 0;
}

static const char *why_no_counters(const struct plan_host *host,
				   const struct perf_event_attr *attrs, size_t nr_attrs,
				   const struct cpus *cpus)
{
	const struct prober *prober = (const struct prober *)host;

	return probe__has_counters(attrs, nr_attrs, prober->pid, cpus) ? NULL :
									 probe__counters_advice();
}

/* A unit that is not there is for the attach to report. */
static bool needs_tasks_for_unit(const struct options *options)
{
	struct unit_place place;
	struct error ignored;

	return options->target == TARGET_UNIT &&
	       !unit__locate("", options->cgroup, &place, &ignored) && !place.takes_events;
}

static int plan_for(struct plan **plan, const struct options *options, bool unit_by_tasks,
		    struct error *err)
{
	struct probe_result results[NR_PLAN_PROBES] = { 0 };
	struct prober prober = {
		.host = { .root = "",
			  .try_group = try_group,
			  .why_no_counters = why_no_counters,
			  .pmu_is_dead = pmu_is_dead,
			  .why_kernel_hidden = kernel__why_hidden(""),
			  .unit_by_tasks = unit_by_tasks },
		.pid = plan__follows_tasks(options) ? 0 : -1,
		.open_tracepoints = options->dry_run,
	};
	int ret = run_probes(&prober, results, NR_PLAN_PROBES,
			     options->nr_events ? options->events[0].spec : "--memory", err);

	if (ret)
		return ret;
	cpus__for_each(cpu, &options->cpus) {
		if (!cpus__has(&prober.online, cpu)) {
			error__set(err, ENODEV, "CPU %d is offline or does not exist", cpu);
			return error__cure(err, "/sys/devices/system/cpu/online lists the CPUs.");
		}
	}
	for (size_t i = 0; i < NR_KERNEL_FEATURES; i++)
		prober.host.has[i] = !results[i].error;
	prober.host.max_sample_rate = results[PROBE_SAMPLE_RATE].limit ?: INT_MAX;
	return plan__make(plan, options, &prober.host, err);
}

int probe__plan(struct plan **plan, const struct options *options, struct error *err)
{
	struct options as_pids = *options;

	if (!needs_tasks_for_unit(options))
		return plan_for(plan, options, false, err);
	as_pids.target = TARGET_PIDS;
	as_pids.no_inherit = false;
	return plan_for(plan, &as_pids, true, err);
}
