// SPDX-License-Identifier: GPL-2.0-only
#include "record/plan/attrs.h"

#include <time.h>

#include "code/unwind/unwind.h"

/* The registers that a stack dump comes with: all that the kernel gives, as perf asks. */
#if defined(__x86_64__)
#define USER_REGISTERS UINT64_C(0xff0fff)
#elif defined(__aarch64__)
#define USER_REGISTERS ((UINT64_C(1) << 33) - 1)
#elif defined(__i386__) || defined(__arm__)
#define USER_REGISTERS UINT64_C(0xffff)
#elif defined(__powerpc__) || defined(__s390__)
#define USER_REGISTERS ((UINT64_C(1) << 34) - 1)
#else
#define USER_REGISTERS UINT64_C(0xffffffff)
#endif

#define SAMPLE_ID_FIELDS (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)

bool plan__follows_tasks(const struct options *options)
{
	return options->target == TARGET_PIDS || options->target == TARGET_TIDS ||
	       options->target == TARGET_COMMAND;
}

static bool samples_cgroups(const struct options *options, const struct plan_host *host)
{
	return host->has[KERNEL_CGROUP_RECORDS] &&
	       (!plan__follows_tasks(options) || options->sample_type & PERF_SAMPLE_CGROUP);
}

static void set_shared(struct perf_event_attr *attr, const struct plan_host *host)
{
	attr->size = sizeof(*attr);
	attr->sample_id_all = 1;
	attr->read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID;
	if (host->has[KERNEL_LOST_COUNTS])
		attr->read_format |= PERF_FORMAT_LOST;
	if (host->has[KERNEL_CLOCKID]) {
		attr->use_clockid = 1;
		attr->clockid = CLOCK_MONOTONIC;
	}
}

struct perf_event_attr attrs__counting(const struct request *request, const struct plan_host *host)
{
	struct perf_event_attr attr = request->attr;

	set_shared(&attr, host);
	attr.freq = 0;
	attr.sample_period = 0;
	attr.sample_type = SAMPLE_ID_FIELDS | PERF_SAMPLE_IP | PERF_SAMPLE_CPU;
	return attr;
}

static void set_rate(struct perf_event_attr *attr, const struct request *request,
		     const struct options *options, const struct plan_host *host)
{
	bool every_hit = attr->type == PERF_TYPE_TRACEPOINT || attr->type == PERF_TYPE_BREAKPOINT;

	if (request->attr.sample_period) {
		attr->freq = request->attr.freq;
		attr->sample_period = request->attr.sample_period;
	} else if (every_hit && !options->rate_given) {
		attr->sample_period = 1;
	} else if (options->period) {
		attr->sample_period = options->period;
	} else {
		attr->freq = 1;
		attr->sample_freq =
			options->frequency_max ? host->max_sample_rate : options->frequency;
	}
	/*
	 * PERIOD makes a software event with a fixed period sample every hit. That is right only
	 * for a tracepoint with period 1, some of which count a quantity with each hit.
	 */
	if (attr->freq || (attr->type == PERF_TYPE_TRACEPOINT && attr->sample_period == 1))
		attr->sample_type |= PERF_SAMPLE_PERIOD;
}

static void set_call_graph(struct perf_event_attr *attr, const struct request *request,
			   const struct options *options)
{
	if (request->call_graph == CALL_GRAPH_NONE)
		return;
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	attr->sample_max_stack = request->max_stack;
	attr->exclude_callchain_user = options->kernel_callchains;
	attr->exclude_callchain_kernel = options->user_callchains;
	if (request->call_graph == CALL_GRAPH_DWARF) {
		attr->sample_type |= STACK_COPY_FIELDS;
		attr->sample_regs_user = USER_REGISTERS;
		attr->sample_stack_user = request->stack_size ?: DEFAULT_STACK_SIZE;
		attr->exclude_callchain_user = 1;
	} else if (request->call_graph == CALL_GRAPH_AUTO) {
		if (!unwind_arch__native() || attr->exclude_callchain_user)
			return;
		attr->sample_type |= STACK_COPY_FIELDS;
		attr->sample_regs_user = unwind_arch__perf_registers(unwind_arch__native());
		attr->sample_stack_user = request->stack_size ?: DEFAULT_AUTO_STACK_SIZE;
	} else if (request->call_graph == CALL_GRAPH_LBR) {
		attr->branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
					   PERF_SAMPLE_BRANCH_NO_CYCLES |
					   PERF_SAMPLE_BRANCH_NO_FLAGS |
					   PERF_SAMPLE_BRANCH_HW_INDEX;
	}
}

struct perf_event_attr attrs__sampling(const struct request *request, const struct options *options,
				       const struct plan_host *host)
{
	struct perf_event_attr attr = attrs__counting(request, host);

	attr.sample_type |= options->sample_type & ~(uint64_t)PERF_SAMPLE_CGROUP;
	if (samples_cgroups(options, host))
		attr.sample_type |= PERF_SAMPLE_CGROUP;
	if (attr.type == PERF_TYPE_TRACEPOINT)
		attr.sample_type |= PERF_SAMPLE_RAW;
	set_rate(&attr, request, options, host);
	attr.branch_sample_type = request->branch_filter;
	set_call_graph(&attr, request, options);
	/* Newer kernels want the right to sample the kernel unless its frames are excluded too. */
	if (attr.sample_type & PERF_SAMPLE_CALLCHAIN && !host->has[KERNEL_SAMPLES])
		attr.exclude_callchain_kernel = 1;
	if (attr.branch_sample_type)
		attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
	return attr;
}

struct perf_event_attr attrs__sideband(const struct options *options, const struct plan_host *host)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_period = 1,
		.sample_type = SAMPLE_ID_FIELDS,
		.disabled = 1,
		.inherit = plan__follows_tasks(options) && !options->no_inherit,
		.enable_on_exec = options->target == TARGET_COMMAND,
		.exclude_kernel = !host->has[KERNEL_SAMPLES],
		.exclude_hv = !host->has[KERNEL_SAMPLES],
		.comm = 1,
		.comm_exec = 1,
		.mmap = 1,
		.mmap2 = 1,
		.task = 1,
		.build_id = host->has[KERNEL_BUILD_IDS],
		.cgroup = samples_cgroups(options, host),
	};

	set_shared(&attr, host);
	return attr;
}
