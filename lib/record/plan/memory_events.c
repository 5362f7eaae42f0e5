// SPDX-License-Identifier: GPL-2.0-only
#include "record/plan/memory_events.h"

#include <string.h>

#include "code/unwind/unwind.h"
#include "perfdata/memory_events.h"
#include "record/plan/attrs.h"
#include "system/host/proc.h"
#include "system/host/tracefs.h"

/* What one sampled page stands for, at the least. */
#define FINEST_GRAIN (256 << 10)
/* A record has 64 KiB, and needs room for the frames and registers too. */
#define MAX_COPY (60 * 1024)
/* The parent of the kernel's threads. */
#define KTHREADD 2

/*
 * A process's pages, and the page cache's, may be high, may be moved and may wait for a file
 * system: bits 1, 3 and 7. The kernel's own are not all three. A failure has the frame -1.
 */
#define FOR_PROCESSES \
	" && gfp_flags & 8 && gfp_flags & 2 && gfp_flags & 128 && pfn < 0x10000000000000"

static const struct {
	const char *system, *name, *field;
} sources[NR_MEMORY_TRACEPOINTS] = {
	[PAGE_ALLOCATED] = { "kmem", "mm_page_alloc", "pfn" },
	[PAGE_FREED] = { "kmem", "mm_page_free", "pfn" },
	[PAGE_CACHED] = { "filemap", "mm_filemap_add_to_page_cache", "pfn" },
	[PROCESS_KILLED] = { "oom", "mark_victim", "pid" },
	[MIGRATION_BEGUN] = { "migrate", "mm_migrate_pages_start", NULL },
	[MIGRATION_ENDED] = { "migrate", "mm_migrate_pages", NULL },
	[COLLAPSE_BEGUN] = { "huge_memory", "mm_collapse_huge_page_isolate", NULL },
	[COLLAPSE_ENDED] = { "huge_memory", "mm_collapse_huge_page", NULL },
};

static int find_tracepoints(struct memory_plan *memory, const char *root, struct error *err)
{
	char mount[PATH_MAX];

	if (tracefs__find(root, mount, err))
		return error__prefix(err, "--memory");
	for (size_t i = 0; i < NR_MEMORY_TRACEPOINTS; i++) {
		struct memory_tracepoint *found = &memory->tracepoints[i];
		autobuf struct buf format = { 0 };
		int ret = tracefs__read_format(mount, sources[i].system, sources[i].name, &format);

		if (ret && ret != -ENOENT) {
			error__errno(err, -ret, "--memory cannot read %s:%s in %s",
				     sources[i].system, sources[i].name, mount);
			return error__cure(err, "Run it through the service, or with sudo.");
		}
		found->id = tracefs__id(&format);
		if (!sources[i].field)
			continue;
		found->subject = tracefs__offset(&format, sources[i].field);
		found->order = tracefs__offset(&format, "order");
		if (!found->id || !found->subject || (!found->order && i != PROCESS_KILLED)) {
			error__set(err, EOPNOTSUPP, "--memory needs the tracepoint %s:%s",
				   sources[i].system, sources[i].name);
			return error__cure(err, "Linux has it in this form from 5.18 on.");
		}
	}
	return 0;
}

static pid_t find_khugepaged(const char *root)
{
	autopids struct pid_list all = { 0 };
	struct task_status status;
	char comm[COMM_SIZE];

	if (proc__is_in_host_namespace("pid"))
		proc__processes(root, &all);
	for (const pid_t *pid = all.pids; pid && pid < all.pids + all.nr; pid++)
		if (!proc__comm(root, *pid, comm) && !strcmp(comm, "khugepaged") &&
		    !proc__status(root, *pid, &status) && status.parent == KTHREADD)
			return *pid;
	return 0;
}

/*
 * One page is sampled of each aligned run of 2^shift: the one whose low bits repeat the next bits
 * up. Its place in the run thus rotates, and falls in step with no pattern of a program's. A larger
 * block passes if that page is in it.
 */
static char *make_filter(unsigned int shift, const char *more)
{
	struct buf text = { 0 };

	/* The highest bit changes most rarely, which the CPU predicts best. */
	for (unsigned int bit = shift; bit-- > 0;) {
		unsigned long long low = 1ULL << bit, high = low << shift;

		buf__printf(&text, "%s(!(pfn & %llu) || (pfn & %llu && pfn & %llu) || order > %u)",
			    text.size ? " && " : "", low | high, low, high, bit);
	}
	buf__printf(&text, "%s", more);
	if (text.failed)
		buf__release(&text);
	return (char *)text.data;
}

static int add_event(struct plan *plan, struct plan_event event, const char *name, const char *more)
{
	struct plan_group *group = ARRAY_APPEND(plan->groups, plan->nr_groups);
	struct plan_event *added = group ? ARRAY_APPEND(group->events, group->nr_events) : NULL;

	if (!added)
		return -ENOMEM;
	*added = event;
	added->name = strdup(name);
	added->filter = make_filter(plan->memory.shift, more);
	return added->name && added->filter ? 0 : -ENOMEM;
}

static struct perf_event_attr plan_attr(const struct plan *plan, const struct options *options,
					const struct plan_host *host, bool allocated)
{
	struct request request = {
		.attr = { .type = PERF_TYPE_TRACEPOINT,
			  .config =
				  plan->memory.tracepoints[allocated ? PAGE_ALLOCATED : PAGE_FREED]
					  .id,
			  .sample_period = 1,
			  .disabled = 1 },
		/* Of a free, one frame tells whether the task still has its address space. */
		.call_graph = allocated ? CALL_GRAPH_AUTO : CALL_GRAPH_FP,
		.max_stack = !allocated,
		.stack_size = options->call_graph == CALL_GRAPH_AUTO ? options->stack_size : 0,
	};
	struct options plain = { .target = options->target,
				 .user_callchains = true,
				 .sample_type = options->sample_type & PERF_SAMPLE_CGROUP };
	struct perf_event_attr attr = attrs__sampling(&request, &plain, host);

	attr.sample_stack_user = MIN(attr.sample_stack_user, MAX_COPY);
	return attr;
}

static int check_rights(const struct plan_host *host, struct error *err)
{
	if (!unwind_arch__native() || !host->has[KERNEL_CLOCKID])
		return error__set(err, EOPNOTSUPP,
				  "--memory needs x86-64 or arm64, and events on CLOCK_MONOTONIC");
	if (host->has[KERNEL_SAMPLES])
		return 0;
	error__set(err, EACCES, "--memory needs CAP_PERFMON, to see the kernel's tracepoints");
	return error__cure(err, "Run it through the service, or with sudo.");
}

int memory_events__add(struct plan *plan, const struct options *options,
		       const struct plan_host *host, struct error *err)
{
	struct memory_plan *memory = &plan->memory;
	struct plan_event allocated = { .memory = MEMORY_ALLOCATED },
			  held = { .memory = MEMORY_HELD };

	if (check_rights(host, err) || find_tracepoints(memory, host->root, err))
		return -err->code;
	memory->khugepaged = find_khugepaged(host->root);
	memory->shift = 1;
	while (getpagesize() << memory->shift < FINEST_GRAIN ||
	       sysconf(_SC_PHYS_PAGES) >> memory->shift > MAX_SAMPLED_PAGES)
		memory->shift++;
	allocated.attr = plan_attr(plan, options, host, true);
	held.attr = plan_attr(plan, options, host, false);
	if (add_event(plan, held, HELD_EVENT, "") ||
	    add_event(plan, allocated, ALLOCATED_EVENT, FOR_PROCESSES))
		return error__oom(err);
	return 0;
}
