// SPDX-License-Identifier: GPL-2.0-only
#include "fake_root.h"

#include <ftw.h>
#include <limits.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"

#define EVENTS "../../../kernel/tracing/events/"

static char root[] = "/tmp/perfrecd-root-XXXXXX";

static const char *const files[][2] = {
	{ "software/type", "1" },
	{ "tracepoint/type", "2" },
	{ "cpu_core/type", "4" },
	{ "cpu_core/cpus", "0-3" },
	{ "cpu_core/format/event", "config:0-7,32-35" },
	{ "cpu_core/format/umask", "config:8-15" },
	{ "cpu_core/format/ldlat", "config1:0-15" },
	{ "cpu_core/format/late", "config3:0-7" },
	{ "cpu_core/format/garbled", "config:70" },
	{ "cpu_core/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3" },
	{ "cpu_core/events/mem-loads-aux", "event=0x03,umask=0x82" },
	{ "cpu_core/events/slots", "event=0x00,umask=0x4" },
	{ "cpu_core/events/Open", "event=0x1,umask=?" },
	{ "cpu_core/events/slow", "event=0x2,period=777" },
	{ "cpu_core/events/broken", "event=0x2,," },
	{ "cpu_atom/type", "10" },
	{ "cpu_atom/cpus", "4-7" },
	{ "cpu_atom/format/event", "config:0-7" },
	{ "cpu_atom/events/mem-loads", "event=0xd0" },
	{ "imc_0/type", "20" },
	{ "imc_0/cpumask", "0,4" },
	{ "imc_0/events/reads", "config=5" },
	{ "imc_0/events/reads.unit", "MiB" },
	{ "imc_1/type", "21" },
	{ "imc_1/events/reads", "config=5" },
	{ "intel_pt/type", "8" },
	{ EVENTS "header_page", "page" },
	{ EVENTS "header_event", "event" },
	{ EVENTS "sched/enable", "0" },
	{ EVENTS "sched/sched_switch/id", "300" },
	{ EVENTS "sched/sched_switch/format", "name: sched_switch\nID: 300" },
	{ EVENTS "sched/sched_waking/id", "301" },
	{ EVENTS "sched/sched_waking/format", "name: sched_waking\nID: 301" },
	{ EVENTS "irq/softirq_entry/id", "40" },
	{ EVENTS "irq/softirq_entry/format", "name: softirq_entry\nID: 40" },
	{ EVENTS "ftrace/print/id", "5" },
	{ EVENTS "ftrace/print/format", "name: print\nID: 5" },
};

static void write_file(const char *file, const char *text)
{
	autofclose FILE *out = NULL;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/sys/bus/event_source/devices/%s", root, file);
	for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}
	out = fopen(path, "we");
	if (!out || fprintf(out, "%s\n", text) < 0)
		abort();
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	(void)status, (void)kind, (void)place;
	return remove(path);
}

static void remove_root(void)
{
	nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const char *fake_root__path(void)
{
	static bool made;

	if (made)
		return root;
	made = true;
	/* Its CPU has no vendor events, whichever this one is. */
	if (setenv("PERF_CPUID", "none", 1) || !mkdtemp(root) || atexit(remove_root))
		abort();
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		write_file(files[i][0], files[i][1]);
	return root;
}
