// SPDX-License-Identifier: GPL-2.0-only
#include "ctl/session/dry_run.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "perfdata/metric.h"
#include "record/capture/probe.h"
#include "record/plan/catalog.h"
#include "record/plan/planner.h"
#include "system/host/stand_in.h"

enum style {
	ALWAYS,
	IF_SET,
	HEX,
	HEX_IF_SET
};

struct field {
	const char *name;
	uint64_t value;
	enum style style;
	const char *bits; /* the names of its bits, from the lowest, or NULL */
};

static const char sample_bits[] =
	"IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW BRANCH_STACK REGS_USER "
	"STACK_USER WEIGHT DATA_SRC IDENTIFIER TRANSACTION REGS_INTR PHYS_ADDR AUX CGROUP "
	"DATA_PAGE_SIZE CODE_PAGE_SIZE WEIGHT_STRUCT";
static const char read_bits[] = "TOTAL_TIME_ENABLED TOTAL_TIME_RUNNING ID GROUP LOST";

static void print_field(const struct field *field)
{
	const char *name = field->bits, *joint = " (";

	if (!field->value && (field->style == IF_SET || field->style == HEX_IF_SET))
		return;
	printf(field->style >= HEX ? "    %s=0x%" PRIx64 : "    %s=%" PRIu64, field->name,
	       field->value);
	for (uint64_t rest = field->value; name && *name; rest >>= 1) {
		int length = strcspn(name, " ");

		if (rest & 1) {
			printf("%s%.*s", joint, length, name);
			joint = "|";
		}
		name += length + !!name[length];
	}
	puts(*joint == '|' ? ")" : "");
}

#define FIELD(name, style)                     \
	{                                      \
#name, attr->name, style, NULL \
	}

/* Fills the object, or prints the fields if it is NULL. */
static json_t *show_attr(const struct perf_event_attr *attr, json_t *object)
{
	bool breakpoint = attr->type == PERF_TYPE_BREAKPOINT;
	const struct field fields[] = {
		FIELD(type, ALWAYS),
		FIELD(config, HEX),
		{ breakpoint ? "bp_addr" : "config1", attr->config1, HEX_IF_SET, NULL },
		{ breakpoint ? "bp_len" : "config2", attr->config2, HEX_IF_SET, NULL },
		FIELD(bp_type, IF_SET),
		{ attr->freq ? "sample_freq" : "sample_period", attr->sample_period, ALWAYS, NULL },
		FIELD(freq, ALWAYS),
		{ "sample_type", attr->sample_type, HEX, sample_bits },
		{ "read_format", attr->read_format, ALWAYS, read_bits },
		FIELD(disabled, ALWAYS),
		FIELD(inherit, ALWAYS),
		FIELD(inherit_stat, ALWAYS),
		FIELD(enable_on_exec, ALWAYS),
		FIELD(pinned, IF_SET),
		FIELD(exclusive, IF_SET),
		FIELD(precise_ip, IF_SET),
		FIELD(exclude_user, IF_SET),
		FIELD(exclude_kernel, IF_SET),
		FIELD(exclude_hv, IF_SET),
		FIELD(exclude_idle, IF_SET),
		FIELD(exclude_host, IF_SET),
		FIELD(exclude_guest, IF_SET),
		FIELD(exclude_callchain_kernel, IF_SET),
		FIELD(exclude_callchain_user, IF_SET),
		FIELD(branch_sample_type, HEX_IF_SET),
		FIELD(sample_regs_user, HEX_IF_SET),
		FIELD(sample_stack_user, IF_SET),
		FIELD(sample_max_stack, IF_SET),
		FIELD(sample_id_all, IF_SET),
		FIELD(use_clockid, IF_SET),
		FIELD(clockid, IF_SET),
		FIELD(comm, IF_SET),
		FIELD(comm_exec, IF_SET),
		FIELD(mmap, IF_SET),
		FIELD(mmap2, IF_SET),
		FIELD(mmap_data, IF_SET),
		FIELD(build_id, IF_SET),
		FIELD(task, IF_SET),
		FIELD(cgroup, IF_SET),
	};

	for (const struct field *field = fields; field < fields + ARRAY_SIZE(fields); field++) {
		if (!object)
			print_field(field);
		else if (field->value <= INT64_MAX)
			json_object_set_new(object, field->name, json_integer(field->value));
		else /* JSON's integers are signed */
			json_object_set_new(object, field->name,
					    json_sprintf("0x%" PRIx64, field->value));
	}
	return object;
}

static json_t *group_json(const struct plan *plan, const struct plan_group *group)
{
	json_t *members = json_array(), *events = json_array(), *cpus = json_array();

	for (size_t i = 0; i < group->nr_events; i++) {
		const struct plan_event *event = &group->events[i];
		struct perf_event_attr attr = plan__asked_attr(plan, event);

		if (i)
			json_array_append_new(members, json__text(event->name));
		json_array_append_new(events,
				      json_pack("{so so* so so*}", "name", json__text(event->name),
						"filter", json__text(event->filter), "attr",
						show_attr(&attr, json_object()), "paced_attr",
						event->frequency ?
							show_attr(&event->attr, json_object()) :
							NULL));
	}
	cpus__for_each(cpu, &group->cpus)
		json_array_append_new(cpus, json_integer(cpu));
	return json_pack("{so so so so}", "leader", json__text(group->events[0].name), "members",
			 members, "cpus", cpus, "events", events);
}

static int print_json(const struct plan *plan, struct error *err)
{
	json_t *groups = json_array(), *fallbacks = json_array(), *metrics = json_array();
	autojson json_t *all = NULL;

	for (size_t i = 0; i < plan->nr_groups; i++)
		json_array_append_new(groups, group_json(plan, &plan->groups[i]));
	for (size_t i = 0; i < plan->nr_fallbacks; i++)
		json_array_append_new(fallbacks,
				      json_pack("{ss so}", "feature", plan->fallbacks[i].feature,
						"effect", json__text(plan->fallbacks[i].effect)));
	for_each_text(note, &plan->metric_notes)
		json_array_append_new(metrics, json__text(note + strlen(METRIC_NOTE)));
	all = json_pack("{so so so so}", "groups", groups, "metrics", metrics, "sideband",
			show_attr(&plan->sideband, json_object()), "fallbacks", fallbacks);
	if (!all)
		return error__oom(err);
	ctl__print_json(all);
	return 0;
}

static void print_group(const struct plan *plan, const struct plan_group *group, size_t number)
{
	const char *joint = ", on CPUs ";

	printf("group %zu", number);
	cpus__for_each(cpu, &group->cpus) {
		printf("%s%d", joint, cpu);
		joint = ",";
	}
	putchar('\n');
	for (size_t i = 0; i < group->nr_events; i++) {
		struct perf_event_attr attr = plan__asked_attr(plan, &group->events[i]);

		printf("  %s (%s)\n", PRINTABLE(group->events[i].name), i ? "member" : "leader");
		if (group->events[i].filter)
			printf("    filter=%s\n", PRINTABLE(group->events[i].filter));
		show_attr(&attr, NULL);
		if (group->events[i].frequency)
			printf("    paced: opened with READ and a fixed period, at first %llu\n",
			       group->events[i].attr.sample_period);
	}
}

/* A host with another CPU, a recent kernel and every right. */
struct other_host {
	struct plan_host host;
	const struct catalog *catalog;
};

static int try_there(const struct plan_host *host, const struct perf_event_attr *attrs,
		     size_t nr_attrs, const struct cpus *cpus, const char *name, struct error *err)
{
	const struct catalog *catalog = ((const struct other_host *)host)->catalog;

	(void)cpus;
	if (stand_in__opens(&catalog->pmus, catalog->vendor, attrs, nr_attrs))
		return 0;
	error__set(err, EINVAL, "%s would refuse '%s'", catalog->vendor->cpuid, name);
	return error__cure(err, "A topdown-* event is only read, in a group that slots leads: "
				"'{slots,cycles,topdown-retiring}:S'.");
}

static int plan_for_cpuid(struct plan **plan, const struct options *options, struct error *err)
{
	autocatalog struct catalog catalog;
	struct other_host other = {
		.host = { .root = "", .max_sample_rate = 100000, .try_group = try_there },
		.catalog = &catalog,
	};

	memset(other.host.has, true, sizeof(other.host.has));
	if (catalog__open(&catalog, "", options->cpuid, err) ||
	    plan__make(plan, options, &other.host, err))
		return -err->code;
	/* An id does not tell which CPUs are of which kind. */
	for (size_t i = 0; i < (*plan)->nr_groups; i++)
		(*plan)->groups[i].cpus = options->cpus;
	return 0;
}

int dry_run__print(const struct ctl *ctl, const struct options *options, struct error *err)
{
	CLEANUP(plan__free) struct plan *plan = NULL;
	int ret = (options->cpuid ? plan_for_cpuid : probe__plan)(&plan, options, err);

	if (ret)
		return ret;
	if (ctl->json)
		return print_json(plan, err);
	for (size_t i = 0; i < plan->nr_groups; i++)
		print_group(plan, &plan->groups[i], i + 1);
	puts("side-band records\n  dummy");
	show_attr(&plan->sideband, NULL);
	for_each_text(note, &plan->metric_notes)
		printf("metric %s\n", note + strlen(METRIC_NOTE));
	for (size_t i = 0; i < plan->nr_fallbacks; i++)
		ctl__notice("fallback %s: %s", plan->fallbacks[i].feature,
			    plan->fallbacks[i].effect);
	return 0;
}
