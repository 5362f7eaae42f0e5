// SPDX-License-Identifier: GPL-2.0-only
#include "system/host/describe.h"

#include <sys/utsname.h>

#include "base/cpus.h"
#include "base/io.h"
#include "system/host/pmu.h"

#define CPU_DIR "%s/sys/devices/system/cpu"
#define TEXT_SIZE 4096

/* The value of the first "key : value" line of a file in /proc, or "". */
static const char *proc_value(const char *root, const char *file, const char *key,
			      char value[TEXT_SIZE])
{
	autofclose FILE *in = io__open_text("%s/proc/%s", root, file);
	size_t length = strlen(key);

	/* Stop at the first blank line: each further CPU of cpuinfo costs the kernel work. */
	while (in && fgets(value, TEXT_SIZE, in) && *value != '\n') {
		char *rest;

		if (strncmp(value, key, length) != 0)
			continue;
		rest = value + length + strspn(value + length, " \t");
		if (*rest++ != ':')
			continue;
		rest[strcspn(rest, "\n")] = '\0';
		return rest + strspn(rest, " \t");
	}
	return "";
}

#define CPU_VALUE(root, key) proc_value(root, "cpuinfo", key, (char[TEXT_SIZE]){ 0 })

const char *host__name(const char *own)
{
	const char *given = getenv("PERFRECD_HOSTNAME");

	return given && *given ? given : own;
}

static int describe_system(struct header *header, const char *root)
{
	char name[TEXT_SIZE], release[TEXT_SIZE], line[TEXT_SIZE];
	uint64_t memory_kb = strtoull(proc_value(root, "meminfo", "MemTotal", line), NULL, 10);
	struct utsname system;

	uname(&system);
	io__read_line(name, sizeof(name), "%s/proc/sys/kernel/hostname", root);
	io__read_line(release, sizeof(release), "%s/proc/sys/kernel/osrelease", root);
	return header__set_text(header, FEATURE_HOSTNAME,
				host__name(*name ? name : system.nodename)) ||
	       header__set_text(header, FEATURE_OSRELEASE, *release ? release : system.release) ||
	       header__set_text(header, FEATURE_VERSION, "perfrecd " PERFRECD_VERSION) ||
	       header__set_text(header, FEATURE_ARCH, system.machine) ||
	       header__set_feature(header, FEATURE_TOTAL_MEM, &memory_kb, sizeof(memory_kb));
}

/* CPUID is what perf picks its tables of events by: vendor and model on x86, MIDR on arm64. */
static int describe_model(struct header *header, const char *root, int first_cpu)
{
	const char *vendor = CPU_VALUE(root, "vendor_id"), *model = CPU_VALUE(root, "model name");
	char id[TEXT_SIZE];

	if (*vendor)
		snprintf(id, sizeof(id), "%.64s,%.16s,%.16s,%.16s", vendor,
			 CPU_VALUE(root, "cpu family"), CPU_VALUE(root, "model"),
			 CPU_VALUE(root, "stepping"));
	else if (io__read_line(id, sizeof(id), CPU_DIR "/cpu%d/regs/identification/midr_el1", root,
			       first_cpu))
		strcpy(id, "unknown");
	return header__set_text(header, FEATURE_CPUDESC, *model ? model : id) ||
	       header__set_text(header, FEATURE_CPUID, id);
}

/* Adds the distinct values of one of the topology's CPU lists. */
static void add_cpu_lists(struct buf *out, const char *root, const struct cpus *online,
			  const char *file)
{
	struct cpus listed = { 0 }, siblings;
	autobuf struct buf lists = { 0 };
	char list[TEXT_SIZE];
	uint32_t count = 0;

	cpus__for_each(cpu, online) {
		if (cpus__has(&listed, cpu))
			continue;
		if (io__read_line(list, sizeof(list), CPU_DIR "/cpu%d/topology/%s", root, cpu,
				  file) ||
		    cpus__parse(list, &siblings))
			continue;
		cpus__for_each(sibling, &siblings)
			cpus__add(&listed, sibling);
		header__write_string(&lists, list);
		count++;
	}
	buf__add_u32(out, count);
	buf__add(out, lists.data, lists.size);
	out->failed |= lists.failed;
}

static int topology_id(const char *root, int cpu, const char *file)
{
	char text[32];

	if (io__read_line(text, sizeof(text), CPU_DIR "/cpu%d/topology/%s", root, cpu, file))
		return -1;
	return strtol(text, NULL, 10);
}

static int describe_cpus(struct header *header, const char *root, const struct cpus *online)
{
	uint32_t counts[] = { 0, cpus__count(online) };
	struct buf topology = { 0 };
	char list[TEXT_SIZE];
	struct cpus present;

	if (io__read_line(list, sizeof(list), CPU_DIR "/present", root) ||
	    cpus__parse(list, &present))
		present = *online;
	cpus__for_each(cpu, &present)
		counts[0] = cpu + 1;

	add_cpu_lists(&topology, root, online, "core_siblings_list");
	add_cpu_lists(&topology, root, online, "thread_siblings_list");
	for (int cpu = 0; cpu < (int)counts[0]; cpu++) {
		int package = topology_id(root, cpu, "physical_package_id");

		buf__add_u32(&topology, topology_id(root, cpu, "core_id"));
		/* perf refuses a package number above the number of CPUs; -1 is unknown. */
		buf__add_u32(&topology, package > (int)counts[0] ? -1 : package);
	}
	/* In a pipe, perf takes the padding for a list of dies unless there is one. */
	add_cpu_lists(&topology, root, online, "die_cpus_list");
	for (int cpu = 0; cpu < (int)counts[0]; cpu++)
		buf__add_u32(&topology, topology_id(root, cpu, "die_id"));

	return header__take_feature(header, FEATURE_CPU_TOPOLOGY, &topology) ||
	       header__set_feature(header, FEATURE_NRCPUS, counts, sizeof(counts));
}

/* Adds the count and the pairs of a PMU's capabilities, such as how many branches it keeps. */
static void add_capabilities(struct buf *out, const struct pmu *pmu)
{
	autolisting struct listing caps;
	char value[TEXT_SIZE];

	listing__read(&caps, "%s/caps", pmu->directory);
	buf__add_u32(out, caps.count);
	listing__for_each(name, &caps) {
		io__read_line(value, sizeof(value), "%s/caps/%s", pmu->directory, name);
		header__write_string(out, name);
		header__write_string(out, value);
	}
}

static int describe_cores(struct header *header, const struct pmus *pmus)
{
	autobuf struct buf caps = { 0 }, topology = { 0 };
	char list[TEXT_SIZE];

	if (pmus->nr_cores == 1 && !strcmp(pmus->items->name, "cpu")) {
		add_capabilities(&caps, pmus->items);
		return header__take_feature(header, FEATURE_CPU_PMU_CAPS, &caps);
	}
	if (pmus->nr_cores < 2)
		return 0;
	buf__add_u32(&caps, pmus->nr_cores);
	buf__add_u32(&topology, pmus->nr_cores);
	for (const struct pmu *pmu = pmus->items; pmu < pmus->items + pmus->nr_cores; pmu++) {
		add_capabilities(&caps, pmu);
		header__write_string(&caps, pmu->name);
		io__read_line(list, sizeof(list), "%s/cpus", pmu->directory);
		header__write_string(&topology, pmu->name);
		header__write_string(&topology, list);
	}
	return header__take_feature(header, FEATURE_PMU_CAPS, &caps) ||
	       header__take_feature(header, FEATURE_HYBRID_TOPOLOGY, &topology);
}

static int describe_pmus(struct header *header, const char *root)
{
	struct buf mappings = { 0 };
	autopmus struct pmus pmus;

	if (pmus__load(&pmus, root))
		return -ENOMEM;
	buf__add_u32(&mappings, pmus.count);
	pmus__for_each(pmu, &pmus) {
		buf__add_u32(&mappings, pmu->type);
		header__write_string(&mappings, pmu->name);
	}
	return header__take_feature(header, FEATURE_PMU_MAPPINGS, &mappings) ||
	       describe_cores(header, &pmus);
}

int host__describe(struct header *header, const char *root, struct error *err)
{
	struct cpus online;
	int ret = cpus__online(root, &online);

	if (ret)
		return error__errno(err, -ret, "cannot read " CPU_DIR "/online", root);
	if (describe_system(header, root) || describe_model(header, root, cpus__next(&online, 0)) ||
	    describe_cpus(header, root, &online) || describe_pmus(header, root))
		return error__oom(err);
	return 0;
}
