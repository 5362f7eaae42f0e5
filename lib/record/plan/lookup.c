// SPDX-License-Identifier: GPL-2.0-only
#include "record/plan/lookup.h"

#include <ctype.h>
#include <linux/hw_breakpoint.h>
#include <string.h>

#include "base/units.h"
#include "record/plan/generic.h"
#include "record/plan/suggest.h"
#include "record/plan/terms.h"
#include "system/host/stand_in.h"

/* What a search returns, beside 0 and an error, when the name is not of its kind. */
#define NOT_MINE 1

/* Intel's pseudo events that lead a group but cannot sample for it. */
#define MEM_LOADS_AUX 0x8203
#define TOPDOWN_SLOTS 0x400

/* One event on its way from the text to a request. */
struct search {
	struct lookup *lookup;
	const struct spec_event *event;
	struct request_group *group;
	struct error *err;

	struct request request;
	const struct pmu *pmu;	     /* whose terms it takes, or NULL */
	const struct pmu *prefix;    /* the PMU to show in its name, or NULL */
	size_t name_term;	     /* which term, from 1, is no term but the event; or 0 */
	char name[2 * NAME_MAX + 2]; /* as it is spelt; empty if only terms say what it is */
	const char *vendor_reason;   /* why libpfm4 refused a name that it nearly knows */
};

static bool is_hybrid(const struct search *s)
{
	return s->lookup->catalog->pmus.nr_cores > 1;
}

static void set_lower_name(struct search *s, const char *name)
{
	snprintf(s->name, sizeof(s->name), "%s", name);
	for (char *c = s->name; *c; c++)
		*c = tolower((unsigned char)*c);
}

/* Decides which PMU has the event, which may be a core PMU that sysfs does not show. */
static void place(struct search *s, const struct pmu *pmu)
{
	struct lookup *lookup = s->lookup;

	s->pmu = pmu;
	if (pmu && !pmu->core) {
		lookup->uncore = pmu->has_cpus ? pmu : lookup->uncore;
		return;
	}
	lookup->uses_core = true;
	lookup->names_other_core |= pmu != lookup->core;
	s->prefix = is_hybrid(s) ? pmu : s->prefix;
}

/* For an event that only another kind of core has: the group goes on without it here. */
static int place_absent(struct search *s)
{
	place(s, s->lookup->core);
	s->request.absent = true;
	return 0;
}

/* In each search, named is the PMU before the slashes, or NULL for a bare name. */

static int find_generic(struct search *s, const struct pmu *named, const char *name)
{
	const struct pmu *core = named ?: s->lookup->core;
	struct generic_event generic;

	if (!generic__find(name, &generic) ||
	    (named && (!named->core || generic.type == PERF_TYPE_SOFTWARE)))
		return NOT_MINE;
	snprintf(s->name, sizeof(s->name), "%s", generic.name);
	s->request.attr.type = generic.type;
	s->request.attr.config = generic.config;
	if (generic.type == PERF_TYPE_SOFTWARE)
		return 0;
	place(s, core);
	/* The PMU's own terms would spoil the number of a generic event. */
	s->pmu = NULL;
	if (is_hybrid(s))
		s->request.attr.config |= (uint64_t)core->type << PERF_PMU_TYPE_SHIFT;
	return 0;
}

static int find_raw(struct search *s, const struct pmu *named, const char *name)
{
	const struct pmu *pmu = named ?: s->lookup->core;
	const char *digits = name + (strncasecmp(name, "r0x", 3) != 0 ? 1 : 3);
	size_t length = strlen(digits);

	if (tolower((unsigned char)*name) != 'r' || !length || length > 16 ||
	    strspn(digits, "0123456789abcdefABCDEF") != length)
		return NOT_MINE;
	set_lower_name(s, name);
	s->request.attr.type = named || is_hybrid(s) ? pmu->type : PERF_TYPE_RAW;
	s->request.attr.config = strtoull(digits, NULL, 16);
	place(s, pmu);
	return 0;
}

/* Some PMUs open, but would give nothing that a file here can hold. */
static int check_pmu(struct search *s, const struct pmu *pmu)
{
	static const char *const tracers[] = { "intel_pt", "intel_bts", "cs_etm", "arm_spe",
					       "hisi_ptt" };

	for (size_t i = 0; i < ARRAY_SIZE(tracers); i++) {
		if (strncmp(pmu->name, tracers[i], strlen(tracers[i])) != 0)
			continue;
		error__usage(s->err, "'%s' traces into an AUX area, which is not supported",
			     pmu->name);
		return error__cure(s->err, "Use perf record for it.");
	}
	if (pmu->type != PERF_TYPE_TRACEPOINT && strcmp(pmu->name, "kprobe") != 0 &&
	    strcmp(pmu->name, "uprobe") != 0)
		return 0;
	error__usage(s->err, "the events of '%s' cannot be given by number", pmu->name);
	return error__cure(s->err, "Name a tracepoint, such as sched:sched_switch. "
				   "'perf probe' makes new ones.");
}

static int find_in_pmu(struct search *s, const struct pmu *pmu, const char *name)
{
	char definition[PMU_TEXT_MAX];
	const char *spelling = pmu__event(pmu, name, definition);

	if (!spelling)
		return NOT_MINE;
	snprintf(s->name, sizeof(s->name), "%s", spelling);
	s->request.attr.type = pmu->type;
	place(s, pmu);
	if (terms__apply_definition(pmu, definition, s->event, &s->request, s->err))
		return -s->err->code;
	/* A period in sysfs is only a default. */
	if (s->lookup->options->rate_given)
		s->request.attr.sample_period = 0;
	return 0;
}

static int refuse_ambiguous(struct search *s, const struct pmu *one, const struct pmu *other)
{
	error__usage(s->err, "more than one PMU has the event '%s'", s->name);
	return error__cure(s->err, "Say which, such as '%s/%s/' or '%s/%s/'.", one->name, s->name,
			   other->name, s->name);
}

static int find_in_sysfs(struct search *s, const struct pmu *named, const char *name)
{
	const struct pmu *owner = NULL;
	char definition[PMU_TEXT_MAX];

	if (named)
		return find_in_pmu(s, named, name);
	if (s->lookup->core && pmu__event(s->lookup->core, name, definition))
		return find_in_pmu(s, s->lookup->core, name);
	pmus__for_each(pmu, &s->lookup->catalog->pmus) {
		const char *spelling = pmu__event(pmu, name, definition);

		if (!spelling)
			continue;
		snprintf(s->name, sizeof(s->name), "%s", spelling);
		if (pmu->core)
			return place_absent(s);
		if (owner)
			return refuse_ambiguous(s, owner, pmu);
		owner = pmu;
	}
	return owner ? check_pmu(s, owner) ?: find_in_pmu(s, owner, name) : NOT_MINE;
}

static int find_in_pfm(struct search *s, const struct pmu *named, const char *name)
{
	const struct pfm *pfm = catalog__pfm(s->lookup->catalog);
	struct perf_event_attr *attr = &s->request.attr;
	const struct pmu *pmu, *core = named ?: s->lookup->core;
	struct pfm_encoding found;

	if (!pfm || (named && !named->core) || pfm__encode(pfm, name, &found, &s->vendor_reason))
		return NOT_MINE;
	set_lower_name(s, name);
	pmu = pmus__find_type(&s->lookup->catalog->pmus, found.type);
	if (pmu && pmu->core && pmu != core)
		return named ? NOT_MINE : place_absent(s);
	if (!pmu && found.type == PERF_TYPE_RAW && is_hybrid(s))
		found.type = core->type;
	attr->type = found.type;
	attr->config = found.config[0];
	attr->config1 = found.config[1];
	attr->config2 = found.config[2];
	if (found.exclude_user != found.exclude_kernel)
		s->request.modifiers = found.exclude_user ? MODIFIER_KERNEL : MODIFIER_USER;
	place(s, pmu ?: core);
	return 0;
}

static int take_vendor_event(struct search *s, const struct pmu *pmu,
			     const struct vendor_event *event)
{
	s->request.attr.type = pmu->type;
	place(s, pmu);
	if (!terms__apply_definition(pmu, event->terms, s->event, &s->request, s->err))
		return 0;
	return error__cure(s->err,
			   "%s/format lacks what it needs, as may happen with an old kernel or in "
			   "a virtual machine.",
			   pmu->directory);
}

/* Where sysfs shows no core PMU, the name is a raw event, and the kernel says if it has that. */
static int take_as_raw(struct search *s, const struct vendor *vendor, const char *name)
{
	autopmus struct pmus usual;

	if (stand_in__pmus(&usual, vendor))
		return error__oom(s->err);
	pmus__for_each(pmu, &usual) {
		const struct vendor_event *event = vendor__event_on(vendor, name, pmu);

		if (!event)
			continue;
		s->request.attr.type = PERF_TYPE_RAW;
		place(s, NULL);
		return terms__apply_definition(pmu, event->terms, s->event, &s->request, s->err);
	}
	return NOT_MINE;
}

/* For a bare name that the kind of core in hand lacks. */
static int find_vendor_elsewhere(struct search *s, const struct vendor *vendor,
				 const struct vendor_event *event)
{
	const struct pmu *owner = NULL;

	pmus__for_each(pmu, &s->lookup->catalog->pmus) {
		if (!vendor__event_on(vendor, event->name, pmu))
			continue;
		if (pmu->core)
			return place_absent(s);
		if (owner)
			return refuse_ambiguous(s, owner, pmu);
		owner = pmu;
	}
	if (!owner)
		return NOT_MINE;
	return take_vendor_event(s, owner, vendor__event_on(vendor, event->name, owner));
}

static int find_vendor(struct search *s, const struct pmu *named, const char *name)
{
	const struct vendor *vendor = catalog__vendor(s->lookup->catalog);
	const struct pmu *pmu = named ?: s->lookup->core;
	const struct vendor_event *event, *here;
	int ret = NOT_MINE;

	if (!vendor)
		return error__oom(s->err);
	event = vendor__event(vendor, name, NULL);
	if (!event)
		return find_in_pfm(s, named, name);
	set_lower_name(s, name);
	here = pmu ? vendor__event_on(vendor, name, pmu) : NULL;
	if (here)
		return take_vendor_event(s, pmu, here);
	if (!named)
		ret = find_vendor_elsewhere(s, vendor, event);
	if (ret == NOT_MINE && !pmu)
		ret = take_as_raw(s, vendor, name);
	return ret == NOT_MINE ? find_in_pfm(s, named, name) : ret;
}

static int read_access(const char *letters, struct perf_event_attr *attr)
{
	for (const char *c = letters; *c; c++) {
		unsigned int bit = *c == 'r' ? HW_BREAKPOINT_R :
				   *c == 'w' ? HW_BREAKPOINT_W :
				   *c == 'x' ? HW_BREAKPOINT_X :
					       0;

		if (!bit || attr->bp_type & bit)
			return -EINVAL;
		attr->bp_type |= bit;
	}
	return attr->bp_type > HW_BREAKPOINT_X ? -EINVAL : 0;
}

static int find_breakpoint(struct search *s, const char *name)
{
#ifdef __aarch64__
	const uint64_t instruction_length = HW_BREAKPOINT_LEN_4;
#else
	const uint64_t instruction_length = sizeof(long);
#endif
	struct perf_event_attr *attr = &s->request.attr;
	char parts[sizeof(s->name)], *access = parts, *length, *address;
	uint64_t where, bytes = 0;

	if (strncasecmp(name, "mem:", strlen("mem:")) != 0)
		return NOT_MINE;
	set_lower_name(s, name);
	snprintf(parts, sizeof(parts), "%s", s->name + strlen("mem:"));
	length = strsep(&access, ":");
	address = strsep(&length, "/");
	if (units__parse_number(address, 0, UINT64_MAX, &where, s->err) ||
	    (length && units__parse_number(length, 1, 8, &bytes, s->err)) ||
	    read_access(access ?: "rw", attr)) {
		error__usage(s->err, "'%s' is not a breakpoint", name);
		return error__cure(s->err,
				   "Write mem:ADDRESS[/LENGTH][:r|w|rw|x], with a LENGTH of "
				   "1 to 8, such as mem:0x1000/8:w.");
	}
	attr->type = PERF_TYPE_BREAKPOINT;
	attr->bp_addr = where;
	attr->bp_len = attr->bp_type == HW_BREAKPOINT_X ? instruction_length : HW_BREAKPOINT_LEN_4;
	attr->bp_len = bytes ?: attr->bp_len;
	return 0;
}

/* As perf shows it: "cycles", "cycles/period=9/" or "cpu_core/cycles,period=9/". */
static int compose_stem(struct search *s)
{
	const char *joint = !s->prefix ? "/" : s->name[0] ? "," : "";
	autobuf struct buf stem = { 0 };
	bool slashes = s->prefix;
	size_t terms_at;

	buf__printf(&stem, "%s%s%s", s->prefix ? s->prefix->name : "", s->prefix ? "/" : "",
		    s->name);
	terms_at = stem.size;
	for (size_t i = 0; i < s->event->nr_terms; i++) {
		const struct spec_term *term = &s->event->terms[i];

		if (i + 1 == s->name_term)
			continue;
		buf__printf(&stem, "%s%s%s%s", joint, term->name, term->value ? "=" : "",
			    term->value ?: "");
		joint = ",";
		slashes = true;
	}
	if (stem.failed)
		return error__oom(s->err);
	for (size_t i = terms_at; i < stem.size; i++)
		stem.data[i] = isgraph(stem.data[i]) ? tolower(stem.data[i]) : '_';
	snprintf(s->request.stem, sizeof(s->request.stem), "%.228s%s", (char *)stem.data,
		 slashes ? "/" : "");
	return 0;
}

static bool is_pseudo_event(const struct search *s, const char *name, uint64_t config)
{
	return s->pmu && s->pmu->core && s->request.attr.config == config &&
	       listing__find(&s->pmu->events, name);
}

static int point(const struct search *s, size_t at)
{
	return spec__point(s->lookup->spec, at, s->err);
}

/* Applies the terms to the event that was found, and adds it to the group. */
static int finish(struct search *s)
{
	struct request *added;

	if (compose_stem(s))
		return -ENOMEM;
	for (size_t i = 0; i < s->event->nr_terms && !s->request.absent; i++) {
		const struct spec_term *term = &s->event->terms[i];

		if (i + 1 != s->name_term && terms__apply(s->pmu, term, &s->request, s->err))
			return point(s, term->at);
	}
	/* ld_blocks.store_forward has the code of mem-loads-aux, and under that name it samples. */
	s->request.counts_only =
		(is_pseudo_event(s, "mem-loads-aux", MEM_LOADS_AUX) && !strpbrk(s->name, ".:")) ||
		(s->lookup->reads_members && is_pseudo_event(s, "slots", TOPDOWN_SLOTS));
	added = ARRAY_APPEND(s->group->events, s->group->nr_events);
	if (!added)
		return error__oom(s->err);
	*added = s->request;
	return 0;
}

static int add_tracepoint(void *context, const struct tracepoint *tracepoint)
{
	struct search s = *(const struct search *)context;
	struct tracepoint *kept = ARRAY_APPEND(s.lookup->tracepoints, s.lookup->nr_tracepoints);

	if (!kept)
		return -ENOMEM;
	*kept = *tracepoint;
	snprintf(s.name, sizeof(s.name), "%s:%s", tracepoint->system, tracepoint->name);
	s.request.attr.type = PERF_TYPE_TRACEPOINT;
	s.request.attr.config = tracepoint->id;
	s.request.fires_in_kernel = strcmp(tracepoint->system, "syscalls") != 0;
	return finish(&s);
}

/* Unlike the other searches, this adds what it finds. */
static int add_tracepoints(struct search *s)
{
	char pattern[SPEC_MAX_NAME + 1], *names = pattern, *systems;
	struct catalog *catalog = s->lookup->catalog;
	size_t before = s->group->nr_events;
	int ret;

	snprintf(pattern, sizeof(pattern), "%s", s->event->name);
	systems = strsep(&names, ":");
	if (!names || strchr(names, ':') || catalog__find_tracefs(catalog, s->err))
		return NOT_MINE;
	ret = tracefs__walk(catalog->tracefs, systems, names, add_tracepoint, s);
	if (ret == -ENOMEM)
		return error__oom(s->err);
	return ret ?: s->group->nr_events > before ? 0 : NOT_MINE;
}

/* The terms that are neither common nor the PMU's name an event, and so does event=NAME. */
static const char *event_named_by(const struct pmu *pmu, const struct spec_term *term)
{
	if (!term->value)
		return terms__has(pmu, term->name) ? NULL : term->name;
	if (!strcasecmp(term->name, "event") && isalpha((unsigned char)*term->value))
		return term->value;
	return NULL;
}

static int add_pmu_event(struct search *s, const struct pmu *pmu)
{
	if (check_pmu(s, pmu))
		return point(s, s->event->at);
	s->prefix = pmu;
	for (size_t i = 0; i < s->event->nr_terms; i++) {
		const struct spec_term *term = &s->event->terms[i];
		const char *name = event_named_by(pmu, term);
		int ret;

		if (!name)
			continue;
		if (s->name_term) {
			ret = NOT_MINE;
		} else if ((ret = find_in_sysfs(s, pmu, name)) == NOT_MINE &&
			   (ret = find_generic(s, pmu, name)) == NOT_MINE &&
			   (ret = find_raw(s, pmu, name)) == NOT_MINE) {
			ret = find_vendor(s, pmu, name);
		}
		if (ret == NOT_MINE)
			ret = suggest__term(s->lookup->catalog, pmu, name, s->name_term, s->err);
		if (ret)
			return point(s, term->at);
		s->name_term = i + 1;
	}
	if (!s->name_term) {
		s->request.attr.type = pmu->type;
		place(s, pmu);
	}
	return finish(s);
}

int lookup__event(struct lookup *lookup, const struct spec_event *event,
		  struct request_group *group)
{
	const struct options *options = lookup->options;
	const struct pmu *pmu = pmus__find(&lookup->catalog->pmus, event->name);
	struct search s = {
		.lookup = lookup,
		.event = event,
		.group = group,
		.err = lookup->err,
		.request = { .call_graph = options->call_graph,
			     .stack_size = options->stack_size,
			     .max_stack = options->max_stack,
			     .branch_filter = options->branch_filter },
	};
	int ret;

	if (pmu && event->has_terms)
		return add_pmu_event(&s, pmu);
	if ((ret = find_generic(&s, NULL, event->name)) == NOT_MINE &&
	    (ret = find_breakpoint(&s, event->name)) == NOT_MINE &&
	    (ret = find_raw(&s, NULL, event->name)) == NOT_MINE &&
	    (ret = find_in_sysfs(&s, NULL, event->name)) == NOT_MINE) {
		ret = add_tracepoints(&s);
		if (ret != NOT_MINE)
			return ret;
		ret = find_vendor(&s, NULL, event->name);
	}
	if (ret == NOT_MINE)
		return suggest__event(lookup->catalog, lookup->spec, event, s.vendor_reason, s.err);
	return ret ? point(&s, event->at) : finish(&s);
}
