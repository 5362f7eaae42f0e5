// SPDX-License-Identifier: GPL-2.0-only
#include "record/plan/fit.h"

#include <inttypes.h>
#include <string.h>

#include "perfdata/turns.h"
#include "record/plan/attrs.h"

/* The kernel's timer for cpu-clock and task-clock never fires sooner than this. */
#define MIN_CLOCK_PERIOD 10000

enum verdict {
	FITS,
	ABSENT,	     /* this machine cannot count it */
	COUNTS_ONLY, /* it opens, but not to sample */
	NO_ROOM,     /* it opens, but not in this group */
	NO_COUNTER,  /* it opens in this group, but others hold the counter that it needs */
};

struct fitter {
	const struct request_group *wanted;
	const struct options *options;
	const struct plan_host *host;
	struct error *err;
	struct plan *notes; /* holds the fallbacks until the group is final */

	/* The events taken so far; the one on trial is just past them. */
	struct request events[PLAN_MAX_GROUP_SIZE];
	struct perf_event_attr attrs[PLAN_MAX_GROUP_SIZE];
	size_t count;
	const struct perf_event_attr *sampler; /* the first of them that samples, or NULL */
	bool kept_off;			       /* even the events taken so far find no counters */
	size_t *nr_tried; /* if set, the group ends before an event that finds no room */
};

#define NOTE(f, feature, ...) \
	(plan__extend_fallback((f)->notes, feature, __VA_ARGS__) ? error__oom((f)->err) : 0)

static bool is_software(const struct perf_event_attr *attr, uint64_t config)
{
	return attr->type == PERF_TYPE_SOFTWARE && attr->config == config;
}

static bool is_generic(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

static bool is_cycles(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE &&
	       (attr->config & PERF_HW_EVENT_MASK) == PERF_COUNT_HW_CPU_CYCLES;
}

/* Opens the group so far, from its event first, with the request as its last event. */
static int try_event(struct fitter *f, const struct request *request, bool samples, size_t first)
{
	struct perf_event_attr *attr = &f->attrs[f->count];

	*attr = samples ? attrs__sampling(request, f->options, f->host) :
			  attrs__counting(request, f->host);
	if (attr->freq)
		attr->sample_freq = MIN(attr->sample_freq, f->host->max_sample_rate);
	if (f->count == first) {
		attr->disabled = 1;
		attr->pinned = !!(f->wanted->modifiers & MODIFIER_PINNED);
		attr->exclusive = !!(f->wanted->modifiers & MODIFIER_EXCLUSIVE);
	}
	return f->host->try_group(f->host, f->attrs + first, f->count + 1 - first, &f->wanted->cpus,
				  REQUEST_NAME(request), f->err);
}

static bool is_refusal(int ret)
{
	return ret == -EINVAL || ret == -EOPNOTSUPP;
}

/*
 * A precise sample has the registers of an earlier moment than its copy of the stack. The events
 * that tell of memory accesses need their precision all the same.
 */
static bool unwinding_forbids_precision(const struct request *request,
					const struct options *options)
{
	return request->call_graph == CALL_GRAPH_AUTO && is_generic(&request->attr) &&
	       !(options->sample_type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT_TYPE));
}

/* Lowers the precision until the event opens. The request changes only if it does. */
static int try_precisions(struct fitter *f, struct request *request, bool samples, size_t first)
{
	bool guests_chosen = request->modifiers & (MODIFIER_GUEST | MODIFIER_HOST);
	struct request trial = *request;
	int ret;

	if (samples && unwinding_forbids_precision(request, f->options))
		trial.attr.precise_ip = 0;
	for (;; trial.attr.precise_ip--) {
		trial.attr.exclude_guest = request->attr.exclude_guest;
		ret = try_event(f, &trial, samples, first);
		/* Some PMUs cannot tell guests from the host, and some count only the host. */
		if (is_refusal(ret) && !guests_chosen) {
			trial.attr.exclude_guest = !trial.attr.exclude_guest;
			ret = try_event(f, &trial, samples, first);
		}
		if (!ret)
			*request = trial;
		/* AMD hands precise events to another PMU, which may be absent. */
		if (!trial.attr.precise_ip || !(is_refusal(ret) || ret == -ENOENT))
			return ret;
	}
}

/* arm64 before Linux 6.6 takes no PMU in a generic event's number, but goes by the CPU. */
static int try_numbers(struct fitter *f, struct request *request, bool samples, size_t first)
{
	int ret = try_precisions(f, request, samples, first);
	struct request plain = *request;

	plain.attr.config &= PERF_HW_EVENT_MASK;
	if (ret != -ENOENT || !is_generic(&plain.attr) || plain.attr.config == request->attr.config)
		return ret;
	ret = try_precisions(f, &plain, samples, first);
	if (!ret)
		*request = plain;
	return ret;
}

static int try_variants(struct fitter *f, struct request *request, bool samples, size_t first)
{
	int ret = try_numbers(f, request, samples, first);
	struct request plain = *request;

	if (!is_refusal(ret) || !samples ||
	    (!plain.branch_filter && plain.call_graph != CALL_GRAPH_LBR))
		return ret;
	plain.branch_filter = 0;
	if (plain.call_graph == CALL_GRAPH_LBR)
		plain.call_graph = CALL_GRAPH_FP;
	ret = try_numbers(f, &plain, samples, first);
	if (!ret)
		*request = plain;
	return ret;
}

static bool means_absent(int ret, const struct perf_event_attr *attr)
{
	/* x86 answers EINVAL for a generic event that its model lacks. */
	if (ret == -EINVAL)
		return is_generic(attr);
	return attr__needs_counter(attr) &&
	       (ret == -ENOENT || ret == -ENODEV || ret == -EOPNOTSUPP || ret == -ENXIO);
}

/* For an event that has opened. */
static int judge_pmu(struct fitter *f, const struct request *request)
{
	if (!(is_generic(&request->attr) || request->attr.type == PERF_TYPE_RAW) ||
	    !f->host->pmu_is_dead || !f->host->pmu_is_dead())
		return FITS;
	error__set(f->err, ENODATA, "'%s' opens, but this machine's PMU never counts",
		   REQUEST_NAME(request));
	error__cure(f->err, "Have the hypervisor pass the PMU through, or record cpu-clock.");
	return NOTE(f, FALLBACK_HARDWARE_PMU, "the PMU opens but never counts") ?: ABSENT;
}

/* Returns a verdict, or a negative errno. One refusal proves nothing, so it narrows the cause. */
static int judge(struct fitter *f, struct request *request, bool samples)
{
	struct request trial = *request;
	struct error first;
	int ret, bare;

	if (request->absent) {
		error__set(f->err, ENOENT, "no CPU to record has the event '%s'",
			   REQUEST_NAME(request));
		error__cure(f->err, "Only another kind of core has it: leave out -C.");
		return ABSENT;
	}
	ret = try_variants(f, request, samples, 0);
	if (!ret)
		return judge_pmu(f, request);
	first = *f->err;
	if (f->count && (ret == -EINVAL || ret == -ENOSPC || ret == -E2BIG) &&
	    !try_variants(f, &trial, samples, f->count))
		return NO_ROOM;
	bare = samples ? try_numbers(f, &trial, false, f->count) : ret;
	*f->err = first;
	if (!bare && is_refusal(ret) && attr__needs_counter(&request->attr))
		return COUNTS_ONLY;
	return means_absent(bare, &request->attr) ? ABSENT : ret;
}

static int note_rate(struct fitter *f, const struct request *request)
{
	struct perf_event_attr asked = attrs__sampling(request, f->options, f->host);
	uint64_t ceiling = f->host->max_sample_rate;

	if (!asked.freq && asked.sample_period < MIN_CLOCK_PERIOD &&
	    (is_software(&asked, PERF_COUNT_SW_CPU_CLOCK) ||
	     is_software(&asked, PERF_COUNT_SW_TASK_CLOCK)))
		return NOTE(
			f, FALLBACK_SAMPLE_RATE,
			"%s samples every %d ns, not every %llu: the kernel's timer is no faster",
			REQUEST_NAME(request), MIN_CLOCK_PERIOD, asked.sample_period);
	if (!asked.freq || asked.sample_freq <= ceiling)
		return 0;
	if (f->options->strict_frequency) {
		error__set(f->err, ERANGE,
			   "%llu Hz is above the kernel's ceiling of %" PRIu64 " Hz",
			   asked.sample_freq, ceiling);
		return error__cure(f->err, "Lower -F, or raise kernel.perf_event_max_sample_rate.");
	}
	return NOTE(f, FALLBACK_SAMPLE_RATE,
		    "sampling at %" PRIu64 " Hz, not %llu: see kernel.perf_event_max_sample_rate",
		    ceiling, asked.sample_freq);
}

/* Takes the event that has just opened, and notes how it differs from what was asked. */
static int take(struct fitter *f, const struct request *asked, const struct request *got,
		bool samples)
{
	const char *name = REQUEST_NAME(got);
	int ret = samples ? note_rate(f, got) : 0;

	if (samples && !f->sampler)
		f->sampler = &f->attrs[f->count];
	f->events[f->count++] = *got;
	if (!ret && samples && got->attr.precise_ip < asked->attr.precise_ip &&
	    !(asked->modifiers & MODIFIER_MOST_PRECISE))
		ret = NOTE(f, FALLBACK_PRECISE_IP, "%s is sampled with precise_ip %d, not %d%s",
			   name, (int)got->attr.precise_ip, (int)asked->attr.precise_ip,
			   unwinding_forbids_precision(got, f->options) ?
				   ", as --call-graph auto needs the registers of the interrupt" :
				   "");
	if (!ret && got->branch_filter != asked->branch_filter)
		ret = NOTE(f, FALLBACK_BRANCH_STACK, "%s is sampled without branches", name);
	if (!ret && got->call_graph != asked->call_graph)
		ret = NOTE(f, FALLBACK_BRANCH_STACK, "%s has call chains by frame pointer, not LBR",
			   name);
	return ret;
}

static bool wants_clock(const struct request_group *group)
{
	for (size_t i = 0; i < group->nr_events; i++)
		if (is_software(&group->events[i].attr, PERF_COUNT_SW_CPU_CLOCK))
			return true;
	return false;
}

static struct request as_clock(const struct request *cycles)
{
	struct request clock = *cycles;
	char *end = clock.suffix;

	clock.attr.type = PERF_TYPE_SOFTWARE;
	clock.attr.config = PERF_COUNT_SW_CPU_CLOCK;
	clock.attr.precise_ip = 0;
	if (!clock.named)
		snprintf(clock.stem, sizeof(clock.stem), "cpu-clock");
	for (const char *letter = cycles->suffix; *letter; letter++)
		if (*letter != 'p' && *letter != 'P')
			*end++ = *letter;
	*end = '\0';
	return clock;
}

/* Keeps an event to user space where the kernel is barred. Returns a verdict or an error. */
static int bar_kernel(struct fitter *f, struct request *request)
{
	struct perf_event_attr *attr = &request->attr;
	int ret;

	if (f->host->has[KERNEL_SAMPLES] || attr->exclude_kernel)
		return FITS;
	/* The kernel fires these on its own registers, so with it excluded they would read 0. */
	if (attr->exclude_user || is_software(attr, PERF_COUNT_SW_CONTEXT_SWITCHES) ||
	    is_software(attr, PERF_COUNT_SW_CPU_MIGRATIONS) ||
	    is_software(attr, PERF_COUNT_SW_CGROUP_SWITCHES) || request->fires_in_kernel) {
		ret = NOTE(f, FALLBACK_KERNEL_SAMPLES, "%s is not recorded", REQUEST_NAME(request));
		if (ret)
			return ret;
		error__set(f->err, EACCES, "cannot record '%s': the kernel may not be sampled",
			   REQUEST_NAME(request));
		error__cure(f->err, "Run it through the service or with sudo, or set "
				    "kernel.perf_event_paranoid to 1.");
		return ABSENT;
	}
	attr->exclude_kernel = attr->exclude_hv = 1;
	if (!strchr(request->suffix, 'u'))
		memcpy(strchr(request->suffix, '\0'), "u", 2);
	return NOTE(f, FALLBACK_KERNEL_SAMPLES, "only user space is sampled");
}

/*
 * The kernel opens a group that can never get onto the PMU, and it then records nothing. Better
 * to record it without the members that find no counter. Returns a verdict or an error.
 */
static int check_counter(struct fitter *f, const struct request *request, bool samples)
{
	const char *name = REQUEST_NAME(request), *why;

	if (!f->host->why_no_counters || f->kept_off || !attr__needs_counter(&request->attr))
		return FITS;
	why = f->host->why_no_counters(f->host, f->attrs, f->count + 1, &f->wanted->cpus);
	if (!why)
		return FITS;
	if (f->count && f->wanted->modifiers & MODIFIER_WEAK)
		return NO_ROOM;
	if (f->sampler)
		return NOTE(f, FALLBACK_PMU_BUSY, "%s is not recorded; %s", name, why) ?:
											 NO_COUNTER;
	/* There is no group without this one, and the counter may come free. */
	f->kept_off = samples;
	return samples ? NOTE(f, FALLBACK_PMU_BUSY, PMU_BUSY_EFFECT "; %s", name, why) : FITS;
}

/* Has a member that fits sample as its leader does, if it can. Otherwise it is only read. */
static int take_member(struct fitter *f, const struct request *wanted, const struct request *read)
{
	const struct request *leader = &f->events[f->sampler - f->attrs];
	struct perf_event_attr counting = f->attrs[f->count];
	struct request asked = *wanted, got;

	asked.attr.freq = 1;
	asked.attr.sample_freq = f->sampler->sample_freq;
	if (asked.call_graph == f->options->call_graph) {
		asked.call_graph = leader->call_graph;
		asked.stack_size = leader->stack_size;
		asked.max_stack = leader->max_stack;
	}
	got = asked;
	if (!try_variants(f, &got, true, 0)) {
		/* Branches were asked of the leader, and software events have none. */
		asked.branch_filter = got.branch_filter;
		asked.call_graph = got.call_graph;
		return take(f, &asked, &got, true);
	}
	f->attrs[f->count] = counting;
	return NOTE(f, FALLBACK_MEMBER_SAMPLING,
		    "%s cannot sample, so it is read at the samples of %s, and its split by code "
		    "is an estimate",
		    REQUEST_NAME(read), REQUEST_NAME(leader)) ?:
		       take(f, wanted, read, false);
}

/* Returns FITS if the event is now in the group, another verdict if not, or an error. */
static int fit_event(struct fitter *f, const struct request *wanted)
{
	bool reads = f->wanted->modifiers & MODIFIER_READ;
	bool samples =
		!wanted->counts_only && (!reads || !f->sampler || wanted->attr.sample_period);
	const char *name = REQUEST_NAME(wanted);
	struct request asked = *wanted, got;
	int verdict = bar_kernel(f, &asked);

	if (verdict)
		return verdict;
	got = asked;
	verdict = judge(f, &got, samples);
	if ((verdict == ABSENT || verdict == COUNTS_ONLY) && is_cycles(&asked.attr) &&
	    !asked.absent && (samples || !wants_clock(f->wanted))) {
		got = asked = as_clock(&asked);
		verdict =
			NOTE(f, FALLBACK_HARDWARE_PMU, "%s is %s as cpu-clock", name, samples ? "sampled" : "counted") ?:
				judge(f, &got, samples);
	}
	if (verdict == COUNTS_ONLY && reads && f->wanted->nr_events > 1) {
		samples = false;
		verdict = judge(f, &got, samples);
	}
	if (verdict == FITS && !samples && !wanted->counts_only && f->sampler && f->sampler->freq)
		return check_counter(f, &got, false) ?: take_member(f, &asked, &got);
	if (verdict == FITS)
		return check_counter(f, &got, samples) ?: take(f, &asked, &got, samples);
	if (verdict == COUNTS_ONLY) {
		error__set(f->err, EOPNOTSUPP, "'%s' can be counted here, but not sampled", name);
		return error__cure(f->err, "Let another event read it: '{cpu-clock,%s}:S'.", name);
	}
	if (verdict == ABSENT)
		return NOTE(f, FALLBACK_HARDWARE_PMU, "%s is not recorded", name) ?: ABSENT;
	return verdict;
}

static int add_group(struct plan *plan, const struct fitter *f)
{
	struct plan_group *group = ARRAY_APPEND(plan->groups, plan->nr_groups);
	uint64_t sample_type = 0;

	if (!group)
		return error__oom(f->err);
	group->cpus = f->wanted->cpus;
	for (size_t i = 0; i < f->count; i++) {
		struct plan_event *event = ARRAY_APPEND(group->events, group->nr_events);
		const char *filter = f->events[i].filter;

		if (!event || !(event->name = strdup(REQUEST_NAME(&f->events[i]))) ||
		    (filter && !(event->filter = strdup(filter))))
			return error__oom(f->err);
		event->attr = f->attrs[i];
		sample_type |= event->attr.sample_type;
	}
	if (!(f->wanted->modifiers & MODIFIER_READ))
		return 0;
	/* One event has nothing to read. Without READ it inherits on any kernel. */
	if (f->count == 1 && !(f->options->stat && f->host->has[KERNEL_INHERITED_READS]))
		return 0;
	for (size_t i = 0; i < f->count; i++)
		group->events[i].attr.sample_type |=
			PERF_SAMPLE_READ | (f->attrs[i].sample_period ? 0 : sample_type);
	return 0;
}

/* Readers size a sample by its attr, and the kernel wants a register mask with REGS_USER. */
static void share_sample_layout(struct fitter *f)
{
	for (size_t i = 0; i < f->count; i++) {
		for (size_t j = 0; j < f->count; j++) {
			struct perf_event_attr *to = &f->attrs[i], *from = &f->attrs[j];

			if (to->sample_period)
				break;
			to->exclude_callchain_user |=
				from->sample_stack_user && from->exclude_callchain_user;
			to->sample_regs_user = to->sample_regs_user ?: from->sample_regs_user;
			to->sample_stack_user = to->sample_stack_user ?: from->sample_stack_user;
			to->branch_sample_type = to->branch_sample_type ?: from->branch_sample_type;
			to->exclude_callchain_kernel |= from->exclude_callchain_kernel;
		}
	}
}

static int note_sampler(struct fitter *f, bool first_fits)
{
	const struct request *first = &f->wanted->events[0];
	size_t sampler = f->sampler - f->attrs;

	if (first->counts_only || (first_fits && !sampler))
		return 0;
	return NOTE(f, FALLBACK_GROUP_LEADER, "%s samples for its group in place of %s",
		    REQUEST_NAME(&f->events[sampler]), REQUEST_NAME(first));
}

/* Returns 0 with the group fitted, NO_ROOM, or an error. */
static int fit_events(struct plan *plan, struct fitter *f, struct error *left_out)
{
	const struct request_group *wanted = f->wanted;
	bool first_fits = false;
	int ret = 0;

	for (size_t i = 0; i < wanted->nr_events; i++) {
		int verdict = fit_event(f, &wanted->events[i]);

		if (verdict == NO_ROOM && f->nr_tried) {
			*f->nr_tried = i;
			break;
		}
		if (verdict == NO_ROOM) {
			error__set(f->err, ENOSPC, "'%s' does not fit in one group with '%s'%s",
				   REQUEST_NAME(&wanted->events[i]), REQUEST_NAME(&f->events[0]),
				   f->count > 1 ? " and the events between" : "");
			error__cure(f->err,
				    "A group needs a counter for each event, all on one PMU. "
				    "Split it, or add the modifier W.");
		}
		if (verdict == ABSENT && !left_out->code)
			*left_out = *f->err;
		else if (verdict != FITS && verdict != ABSENT && verdict != NO_COUNTER)
			return verdict;
		first_fits |= !i && verdict == FITS;
	}
	if (!f->sampler && f->count) {
		error__set(f->err, EOPNOTSUPP, "no event in the group of '%s' can sample here",
			   REQUEST_NAME(&f->events[0]));
		return error__cure(f->err, "Put one that can, such as cpu-clock, first.");
	}
	if (f->count && wanted->modifiers & MODIFIER_READ) {
		share_sample_layout(f);
		ret = note_sampler(f, first_fits);
	}
	for (size_t i = 0; i < f->notes->nr_fallbacks && !ret; i++)
		if (plan__extend_fallback(plan, f->notes->fallbacks[i].feature, "%s",
					  f->notes->fallbacks[i].effect))
			ret = error__oom(f->err);
	return ret || !f->count ? ret : add_group(plan, f);
}

static int fit_whole(struct plan *plan, const struct request_group *group,
		     const struct options *options, const struct plan_host *host, size_t *nr_tried,
		     struct error *left_out, struct error *err)
{
	CLEANUP(plan__free) struct plan *notes = calloc(1, sizeof(*notes));
	struct fitter fitter = { .wanted = group,
				 .options = options,
				 .host = host,
				 .err = err,
				 .notes = notes,
				 .nr_tried = nr_tried };

	return notes ? fit_events(plan, &fitter, left_out) : error__oom(err);
}

int fit__group(struct plan *plan, const struct request_group *group, const struct options *options,
	       const struct plan_host *host, struct error *left_out, struct error *err)
{
	int ret = fit_whole(plan, group, options, host, NULL, left_out, err);
	struct request_group single = *group;

	if (ret != NO_ROOM)
		return ret;
	if (!(group->modifiers & MODIFIER_WEAK))
		return -err->code;
	if (plan__extend_fallback(plan, FALLBACK_WEAK_GROUP,
				  "the group of %s does not fit, so its events sample one by one",
				  REQUEST_NAME(&group->events[0])))
		return error__oom(err);
	single.nr_events = 1;
	for (ret = 0; !ret && single.events < group->events + group->nr_events; single.events++)
		if (!single.events->counts_only)
			ret = fit_whole(plan, &single, options, host, NULL, left_out, err);
	return ret;
}

int fit__in_parts(struct plan *plan, struct request_group *group, bool one_leader,
		  const struct options *options, const struct plan_host *host, struct error *err)
{
	struct request_group rest = *group;
	struct error left_out = { 0 };
	int ret = 0;

	while (!ret && rest.nr_events > one_leader) {
		size_t done = rest.nr_events;

		ret = fit_whole(plan, &rest, options, host, &done, &left_out, err);
		done = MAX(done - one_leader, 1);
		if (one_leader)
			rest.events[done] = rest.events[0];
		rest.events += done;
		rest.nr_events -= done;
	}
	return ret;
}
