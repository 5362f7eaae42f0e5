// SPDX-License-Identifier: GPL-2.0-only
#include "record/plan/request.h"

#include <string.h>

#include "record/plan/lookup.h"

char *request__name(const struct request *request, char out[REQUEST_NAME_MAX])
{
	const char *suffix = request->named ? "" : request->suffix;
	bool colon = *suffix && request->stem[strlen(request->stem) - 1] != '/';

	snprintf(out, REQUEST_NAME_MAX, "%.230s%s%s", request->stem, colon ? ":" : "", suffix);
	return out;
}

static void apply_modifiers(struct request *request, const struct modifiers *own,
			    const struct modifiers *group, const struct options *options)
{
	struct perf_event_attr *attr = &request->attr;
	unsigned int flags = request->modifiers | own->flags | group->flags;

	if (flags & (MODIFIER_USER | MODIFIER_KERNEL | MODIFIER_HYPERVISOR)) {
		attr->exclude_user = !(flags & MODIFIER_USER);
		attr->exclude_kernel = !(flags & MODIFIER_KERNEL);
		attr->exclude_hv = !(flags & MODIFIER_HYPERVISOR);
	}
	if (options->all_user || options->all_kernel) {
		attr->exclude_user = options->all_kernel;
		attr->exclude_kernel = options->all_user;
	}
	attr->precise_ip =
		flags & MODIFIER_MOST_PRECISE ? 3 : MIN(own->precise + group->precise, 3);
	if (flags & (MODIFIER_GUEST | MODIFIER_HOST)) {
		attr->exclude_guest = !(flags & MODIFIER_GUEST);
		attr->exclude_host = !(flags & MODIFIER_HOST);
	} else {
		/* perf's rule: guests count only under modifiers that hold no u and no p. */
		attr->exclude_guest =
			!own->text[0] || flags & MODIFIER_USER || own->precise || group->precise;
	}
	attr->exclude_idle = !!(flags & MODIFIER_NOT_IDLE);
	request->modifiers = flags;
	snprintf(request->suffix, sizeof(request->suffix), "%s", own->text);
}

struct resolver {
	struct requests *requests;
	struct lookup lookup;
	const char *filter; /* of the list that is being read */
	bool filter_used;
};

static void release_group(struct request_group *group)
{
	free(TAKE_PTR(group->events));
}

static int look_up_events(struct resolver *r, const struct spec_group *wanted,
			  struct request_group *group)
{
	struct lookup *lookup = &r->lookup;

	for (const struct spec_event *e = wanted->events; e < wanted->events + wanted->nr_events;
	     e++) {
		size_t first = group->nr_events;

		if (lookup__event(lookup, e, group))
			return -lookup->err->code;
		if (wanted->braces && group->nr_events > PLAN_MAX_GROUP_SIZE) {
			error__usage(lookup->err, "a group has at most %d events",
				     PLAN_MAX_GROUP_SIZE);
			error__cure(lookup->err, "Split it, or leave out the braces.");
			return spec__point(lookup->spec, e->at, lookup->err);
		}
		for (size_t i = first; i < group->nr_events; i++) {
			struct request *request = &group->events[i];

			apply_modifiers(request, &e->modifiers, &wanted->modifiers,
					lookup->options);
			group->modifiers |= request->modifiers;
			if (request->attr.type == PERF_TYPE_TRACEPOINT) {
				request->filter = r->filter;
				r->filter_used = true;
			}
		}
	}
	return 0;
}

/* Keeps a group to the CPUs of a PMU. Returns whether any is left. */
static bool narrow(struct request_group *group, const struct pmu *pmu)
{
	bool every = !cpus__count(&group->cpus);

	for (size_t i = 0; i < ARRAY_SIZE(group->cpus.bits); i++)
		group->cpus.bits[i] =
			pmu->cpus.bits[i] & (every ? UINT64_MAX : group->cpus.bits[i]);
	return cpus__count(&group->cpus);
}

/* Without braces, each tracepoint of a pattern stands alone. */
static int add_groups(struct resolver *r, const struct request_group *found, bool braces)
{
	size_t size = braces ? found->nr_events : 1;
	struct requests *requests = r->requests;

	requests->nr_events += found->nr_events;
	if (requests->nr_events > REQUEST_MAX_EVENTS)
		return error__usage(r->lookup.err, "a session has at most %d events",
				    REQUEST_MAX_EVENTS);
	for (size_t first = 0; first < found->nr_events; first += size) {
		struct request_group *group = ARRAY_APPEND(requests->groups, requests->nr_groups);

		if (!group)
			return error__oom(r->lookup.err);
		*group = *found;
		group->nr_events = size;
		group->events = calloc(size, sizeof(*group->events));
		if (!group->events)
			return error__oom(r->lookup.err);
		memcpy(group->events, found->events + first, size * sizeof(*group->events));
	}
	return 0;
}

/* Adds the group as it is on one kind of core, unless it has no place there. */
static int resolve_on_core(struct resolver *r, const struct spec_group *wanted)
{
	struct lookup *lookup = &r->lookup;
	__attribute__((cleanup(
		release_group))) struct request_group group = { .cpus = lookup->options->cpus };
	bool hybrid = lookup->catalog->pmus.nr_cores > 1;

	lookup->uses_core = lookup->names_other_core = false;
	lookup->uncore = NULL;
	if (look_up_events(r, wanted, &group))
		return -lookup->err->code;
	if (lookup->uncore && lookup->options->target != TARGET_SYSTEM) {
		error__usage(lookup->err, "'%s' counts for a whole package, not for tasks",
			     lookup->uncore->name);
		return error__cure(lookup->err, "Record the whole system, with -a.");
	}
	if (lookup->names_other_core || (lookup->uncore && !narrow(&group, lookup->uncore)) ||
	    (hybrid && lookup->uses_core && !narrow(&group, lookup->core)))
		return 0;
	return add_groups(r, &group, wanted->braces);
}

static int resolve_group(struct resolver *r, const struct spec_group *wanted)
{
	struct lookup *lookup = &r->lookup;
	const struct pmus *pmus = &lookup->catalog->pmus;
	size_t before = r->requests->nr_groups, core = 0;
	unsigned int flags = wanted->modifiers.flags;
	int ret;

	for (size_t i = 0; i < wanted->nr_events; i++)
		flags |= wanted->events[i].modifiers.flags;
	lookup->reads_members = wanted->nr_events > 1 && flags & MODIFIER_READ;
	do {
		lookup->core = pmus->nr_cores ? &pmus->items[core] : NULL;
		ret = resolve_on_core(r, wanted);
	} while (!ret && lookup->uses_core && ++core < pmus->nr_cores);
	if (ret || r->requests->nr_groups > before)
		return ret;
	error__usage(lookup->err, "none of the CPUs to record has every PMU that this needs");
	error__cure(lookup->err, "A group is on one kind of core, and -C must hold a CPU from the "
				 "PMU's 'cpus' or 'cpumask' in sysfs.");
	return spec__point(lookup->spec, wanted->events[0].at, lookup->err);
}

static int resolve_list(struct resolver *r, const struct event_option *option)
{
	autospec struct spec spec;
	int ret = spec__parse(&spec, option->spec, r->lookup.err);

	r->lookup.spec = &spec;
	r->filter = option->filter;
	r->filter_used = false;
	for (size_t i = 0; i < spec.nr_groups && !ret; i++)
		ret = resolve_group(r, &spec.groups[i]);
	r->lookup.spec = NULL;
	if (ret || !r->filter || r->filter_used)
		return ret;
	error__usage(r->lookup.err, "--filter follows '%.200s', which has no tracepoint",
		     option->spec);
	return error__cure(r->lookup.err, "Put it just after the -e of the tracepoints to filter.");
}

int requests__resolve(struct requests *requests, const struct event_option *lists, size_t nr_lists,
		      const struct options *options, struct catalog *catalog, struct error *err)
{
	struct resolver r = { .requests = requests,
			      .lookup = { .catalog = catalog, .options = options, .err = err } };
	int ret = 0;

	*requests = (struct requests){ 0 };
	for (size_t i = 0; i < nr_lists && !ret; i++)
		ret = resolve_list(&r, &lists[i]);
	if (!ret && r.lookup.nr_tracepoints)
		ret = tracefs__describe(catalog->tracefs, r.lookup.tracepoints,
					r.lookup.nr_tracepoints, &requests->tracing_data, err);
	free(r.lookup.tracepoints);
	return ret;
}

int requests__parse(struct requests *requests, const char *list, const struct options *options,
		    struct catalog *catalog, struct error *err)
{
	return requests__resolve(requests, &(struct event_option){ .spec = (char *)list }, 1,
				 options, catalog, err);
}

void requests__release(struct requests *requests)
{
	for (size_t i = 0; i < requests->nr_groups; i++)
		release_group(&requests->groups[i]);
	free(requests->groups);
	buf__release(&requests->tracing_data);
	*requests = (struct requests){ 0 };
}
