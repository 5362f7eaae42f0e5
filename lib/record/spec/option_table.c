// SPDX-License-Identifier: GPL-2.0-only
#include "record/spec/option_table.h"

#include <ctype.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <stddef.h>
#include <string.h>

#include "base/buf.h"
#include "base/units.h"
#include "record/spec/events.h"
#include "record/spec/values.h"
#include "record/spec/words.h"

#define MAX_TASKS 32768
#define MAX_METRIC_NAMES 128
#define MAX_FILTER 4095 /* the kernel takes less than a page */
#define MAX_PID (4 << 20)
#define MAX_RING_SIZE (UINT64_C(4) << 30)

static int add_label(struct option_parser *p)
{
	return labels__give(p->field, p->value, p->err);
}

static int set_bits(struct option_parser *p)
{
	*(uint64_t *)p->field |= p->row->constant;
	return 0;
}

static int set_count(struct option_parser *p)
{
	return units__parse_number(p->value, p->row->constant, INT64_MAX, p->field, p->err);
}

static int set_size(struct option_parser *p)
{
	uint64_t *size = p->field;
	int ret = units__parse_size(p->value, size, p->err);

	if (ret || !*size || *size >= p->row->constant)
		return ret;
	error__usage(p->err, "'%s' is less than %s", p->value, SIZE_TEXT(p->row->constant));
	return error__cure(p->err, "A number with no unit counts bytes; write 64M for 64 MiB.");
}

/* A stored session must go on recording, so there a limit with no unit is only ignored. */
static int set_limit(struct option_parser *p)
{
	struct draft *draft = p->target;
	struct buf *ignored = &draft->options.ignored_limits;
	bool is_span = p->field == &draft->options.keep_age;
	int ret = (is_span ? option__set_span : set_size)(p) ?:
			  units__check_limit(p->value, is_span, p->err);

	if (ret != -EDOM || !draft->stored)
		return ret;
	*(uint64_t *)p->field = 0;
	buf__printf(ignored, "%s%s %s", ignored->size ? ", " : "", p->name, p->value);
	return ignored->failed ? error__oom(p->err) : 0;
}

static int set_text(struct option_parser *p)
{
	char **text = p->field;

	if (!*p->value)
		return error__usage(p->err, "the value is empty");
	if (*text && strcmp(*text, p->value) != 0)
		return error__usage(p->err, "both '%s' and '%s' are given, and a session takes one",
				    *text, p->value);
	free(*text);
	*text = strdup(p->value);
	return *text ? 0 : error__oom(p->err);
}

static int set_name(struct option_parser *p)
{
	return names__check_session(p->value, p->err) ?: set_text(p);
}

static int add_event(struct option_parser *p)
{
	struct options *options = p->target;
	autospec struct spec spec;
	struct event_option *event;

	if (spec__parse(&spec, p->value, p->err))
		return -p->err->code;
	event = ARRAY_APPEND(options->events, options->nr_events);
	if (event)
		event->spec = strdup(p->value);
	return event && event->spec ? 0 : error__oom(p->err);
}

static int add_metrics(struct option_parser *p)
{
	static const char separators[] = ", \t\r\n";
	struct options *options = p->target;
	const char *name = p->value + strspn(p->value, separators);

	if (!*name)
		return error__usage(p->err, "the list is empty");
	for (size_t length; *name; name += length + strspn(name + length, separators)) {
		length = strcspn(name, separators);
		if (options->nr_metrics == MAX_METRIC_NAMES)
			return error__usage(p->err, "more than %d names are given",
					    MAX_METRIC_NAMES);
		if (words__add(&options->metrics, &options->nr_metrics, name, length))
			return error__oom(p->err);
	}
	return 0;
}

static int add_filter(struct option_parser *p)
{
	struct options *options = p->target;
	struct event_option *event;
	char *both;

	if (!options->nr_events)
		return error__usage(p->err, "it must follow the -e of the tracepoints to filter");
	event = &options->events[options->nr_events - 1];
	if ((event->filter ? asprintf(&both, "(%s) && (%s)", event->filter, p->value) :
			     asprintf(&both, "%s", p->value)) < 0)
		return error__oom(p->err);
	free(event->filter);
	event->filter = both;
	if (!*p->value || strlen(both) > MAX_FILTER)
		return error__usage(p->err, "a filter has 1 to %d characters", MAX_FILTER);
	return 0;
}

static int set_frequency(struct option_parser *p)
{
	struct options *options = p->target;

	options->frequency_max = !strcasecmp(p->value, "max");
	options->frequency = INT_MAX;
	if (options->frequency_max)
		return 0;
	return units__parse_number(p->value, 1, INT_MAX, &options->frequency, p->err);
}

static int set_target(struct option_parser *p)
{
	struct draft *draft = p->target;

	if (*draft->target_option && draft->options.target != p->row->constant) {
		error__usage(p->err, "it cannot be combined with %s", draft->target_option);
		return error__cure(p->err, "A session has one kind of target: start one for each.");
	}
	snprintf(draft->target_option, sizeof(draft->target_option), "%s", p->name);
	draft->options.target = p->row->constant;
	return 0;
}

static int add_task(struct option_parser *p, const char *text)
{
	struct options *options = p->target;
	uint64_t id;
	pid_t *task;

	if (units__parse_number(text, 1, MAX_PID, &id, p->err))
		return -EINVAL;
	if (options->nr_tasks == MAX_TASKS)
		return error__usage(p->err, "more than %d tasks are given", MAX_TASKS);
	task = ARRAY_APPEND(options->tasks, options->nr_tasks);
	if (!task)
		return error__oom(p->err);
	*task = id;
	return 0;
}

/* White space separates too, for the output of pidof and pgrep. */
static int add_tasks(struct option_parser *p)
{
	static const char separators[] = ", \t\r\n";
	autofree char *copy = strdup(p->value);
	int ret = copy ? set_target(p) : error__oom(p->err);

	if (!ret && !p->value[strspn(p->value, separators)])
		return error__usage(p->err, "the list is empty");
	for (char *rest = copy; rest && !ret;) {
		const char *id = strsep(&rest, separators);

		if (*id)
			ret = add_task(p, id);
	}
	return ret;
}

static int add_cpus(struct option_parser *p)
{
	struct cpus cpus;

	if (cpus__parse(p->value, &cpus) || !cpus__count(&cpus)) {
		error__usage(p->err, "'%s' is not a list of CPUs", p->value);
		return error__cure(p->err, "Write numbers below %d and ranges, such as 0-3,8.",
				   MAX_CPUS);
	}
	cpus__for_each(cpu, &cpus)
		cpus__add(p->field, cpu);
	return 0;
}

/* perf takes a cgroup for each event, so its users repeat the name. */
static int set_cgroup(struct option_parser *p)
{
	autofree char *copy = strdup(p->value);
	int ret = copy ? set_target(p) : error__oom(p->err);

	for (char *rest = copy; rest && !ret;) {
		p->value = values__trim(strsep(&rest, ","));
		ret = set_text(p);
	}
	return ret;
}

static int set_call_graph(struct option_parser *p)
{
	struct options *options = p->target;

	if (p->value)
		return values__call_graph(p->value, &options->call_graph, &options->stack_size,
					  &options->max_stack, p->err);
	if (options->call_graph == CALL_GRAPH_NONE)
		options->call_graph = CALL_GRAPH_FP;
	return 0;
}

static int set_branch_filter(struct option_parser *p)
{
	return values__branch_filter(p->value ?: "any", p->field, p->err);
}

/* A count of pages or a size, rounded up to what the kernel maps. */
static int set_ring_size(struct option_parser *p)
{
	uint64_t page = sysconf(_SC_PAGESIZE), wanted, *bytes = p->field;

	if (strchr(p->value, ','))
		return error__usage(p->err, "'%s' sizes an AUX area, which is not supported",
				    p->value);
	if (!units__parse_number(p->value, 0, UINT64_MAX, &wanted, p->err))
		wanted = MIN(wanted, MAX_RING_SIZE) * page;
	else if (units__parse_size(p->value, &wanted, p->err))
		return -EINVAL;
	if (!wanted || wanted > MAX_RING_SIZE)
		return error__usage(p->err, "'%s' is not between one page and %s", p->value,
				    SIZE_TEXT(MAX_RING_SIZE));
	for (*bytes = page; *bytes < wanted;)
		*bytes *= 2;
	return 0;
}

/* An optional value may stand apart if no command would be called that: "-z 3". */
static void take_next_word(struct option_parser *p)
{
	p->value = p->next;
	p->took_next_word = true;
}

static int set_compression(struct option_parser *p)
{
	struct draft *draft = p->target;
	uint64_t level;
	bool fast;

	if (!p->value && p->next && *p->next && !p->next[strspn(p->next, "0123456789")])
		take_next_word(p);
	draft->compress = true;
	draft->options.compression_level = DEFAULT_COMPRESSION_LEVEL;
	if (!p->value)
		return 0;
	p->value += *p->value == '=';
	fast = *p->value == '-';
	if (units__parse_number(p->value + fast, 0, 22, &level, p->err))
		return error__usage(p->err, "'%s' is not a level from -22 to 22", p->value);
	draft->options.compression_level = fast ? -(int)level : (int)level;
	draft->compress = level;
	return 0;
}

static int set_no_compression(struct option_parser *p)
{
	struct draft *draft = p->target;

	draft->no_compress = true;
	draft->options.compression_level = 0;
	return 0;
}

/* "signal", "1G" or "30s". Sets the limit that it is given, if any. */
static int read_switch_output(const char *text, uint64_t *bytes, uint64_t *ns, struct error *err)
{
	autofree char *copy = strdup(text);

	if (!copy)
		return error__oom(err);
	for (char *rest = copy; rest;) {
		const char *part = values__trim(strsep(&rest, ","));
		unsigned char unit = *part ? part[strlen(part) - 1] : 0;

		if (!strcasecmp(part, "signal"))
			continue;
		/* As in perf, 1M is a size and 1m is a time. */
		if (isalpha(unit) && unit != 'M' && !units__parse_span(part, ns, err))
			continue;
		if (isalpha(unit) && !units__parse_size(part, bytes, err))
			continue;
		error__usage(err, "'%s' is not a size, a time or 'signal'", part);
		return error__cure(err, "Give a unit: 100M is a size, and 30s or 5m is a time.");
	}
	return 0;
}

static int set_switch_output(struct option_parser *p)
{
	struct draft *draft = p->target;
	struct error ignored;
	uint64_t bytes, ns;

	if (!p->value && p->next && !read_switch_output(p->next, &bytes, &ns, &ignored))
		take_next_word(p);
	draft->switch_output = true;
	if (!p->value)
		return 0;
	return read_switch_output(p->value, &draft->switch_size, &draft->switch_time, p->err);
}

/* "memory:full:20". */
static bool read_trigger(char *text, struct trigger_option *trigger, struct error *err)
{
	static const char *const resources[] = { "cpu", "memory", "io" };
	const char *resource = values__trim(strsep(&text, ":")), *kind = "some";
	uint64_t percent;
	size_t length;

	if (!text)
		return false;
	if (strchr(text, ':'))
		kind = values__trim(strsep(&text, ":"));
	text = values__trim(text);
	length = strlen(text);
	if (length && text[length - 1] == '%')
		text[length - 1] = '\0';
	if (units__parse_number(text, 1, 100, &percent, err))
		return false;

	*trigger = (struct trigger_option){ .full = !strcasecmp(kind, "full"), .percent = percent };
	for (size_t i = 0; i < ARRAY_SIZE(resources); i++)
		if (!strcasecmp(resource, resources[i]))
			snprintf(trigger->resource, sizeof(trigger->resource), "%s", resources[i]);
	return trigger->resource[0] && (trigger->full || !strcasecmp(kind, "some"));
}

static int add_trigger(struct option_parser *p)
{
	autofree char *copy = strdup(p->value);
	struct options *options = p->target;
	struct trigger_option *trigger;

	if (copy && !strcasecmp(values__trim(copy), "oom")) {
		options->trigger_oom = true;
		return 0;
	}
	if (options->nr_triggers == MAX_TRIGGERS)
		return error__usage(p->err, "more than %d triggers are given", MAX_TRIGGERS);
	trigger = ARRAY_APPEND(options->triggers, options->nr_triggers);
	if (!trigger || !copy)
		return error__oom(p->err);
	if (read_trigger(copy, trigger, p->err))
		return 0;
	error__usage(p->err, "'%s' is not a trigger", p->value);
	return error__cure(p->err,
			   "Write oom, or cpu|memory|io[:some|full]:PERCENT, with a whole PERCENT "
			   "from 1 to 100, such as memory:full:20.");
}

static int check_clock(struct option_parser *p)
{
	const char *value = p->value;

	if (!strncasecmp(value, "clock_", strlen("clock_")))
		value += strlen("clock_");
	if (!strcasecmp(value, "monotonic") || !strcasecmp(value, "mono") || !strcmp(value, "1"))
		return 0;
	error__usage(p->err, "the clock '%s' is not supported", value);
	return error__cure(p->err,
			   "Samples carry CLOCK_MONOTONIC; the header maps it to the date.");
}

#define AT(member) offsetof(struct draft, options.member)
#define FLAG(member, value) option__set_flag, AT(member), value
#define SAMPLE(bits) set_bits, AT(sample_type), bits

const struct option_row local_options[] = {
	{ "--name NAME", set_name, AT(name), 0, NULL },
	{ "-o, --output DIR", set_text, AT(output), 0, NULL },
	{ 0 },
};

const struct option_row recording_options[] = {
	{ .help = "\nWhat to sample:" },
	{ "-e, --group SPEC", add_event, 0, 0,
	  "events, such as '{cycles,cache-misses}:S'; repeatable (cycles)\n"
	  "'perfrecd-ctl events' lists the names; --pfm-events is -e too" },
	{ "--event SPEC", add_event, 0, 0, NULL },
	{ "--pfm-events SPEC", add_event, 0, 0, NULL },
	{ "-M, --metrics NAME,...", add_metrics, 0, 0,
	  "perf's metrics or groups of them, such as TopdownL1; repeatable" },
	{ "--filter EXPR", add_filter, 0, 0, "a filter for the tracepoints of the -e before it" },
	{ "-F, --freq HZ|max", set_frequency, 0, 0, "samples a second (99)" },
	{ "--strict-freq", FLAG(strict_frequency, true), "refuse a lower rate" },
	{ "-c, --count PERIOD", set_count, AT(period), 1, "one sample every PERIOD events" },
	{ "-g", set_call_graph, 0, 0, "call chains by frame pointer" },
	{ "--call-graph MODE", set_call_graph, 0, 0,
	  "auto[,BYTES] for whole stacks; or fp[,FRAMES],\ndwarf[,BYTES] or lbr, as in perf" },
	{ "--user-callchains", FLAG(user_callchains, true), NULL },
	{ "--kernel-callchains", FLAG(kernel_callchains, true), NULL },
	{ "--no-runtimes", FLAG(runtimes, false),
	  "with auto, an interpreter's own functions and not its program's" },
	{ "--runtimes", FLAG(runtimes, true), NULL },
	{ "--off-cpu", FLAG(off_cpu, true), "add offcpu-time: how long threads wait, and where" },
	{ "--memory", FLAG(memory, true),
	  "add memory-allocated and memory-held: which code brought memory in" },
	{ "-s, --stat", FLAG(stat, true), "each thread's totals when it exits" },
	{ "--running-time", FLAG(running_time, true), NULL },
	{ .help = "  -d, -W                  data addresses; weights, such as load latency" },
	{ "-d, --data", SAMPLE(PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC), NULL },
	{ "-W, --weight", SAMPLE(PERF_SAMPLE_WEIGHT), NULL },
	{ .help = "  -b, -j KINDS            taken branches: all, or some kinds such as "
		  "any_call,u" },
	{ "-b, --branch-any", set_branch_filter, AT(branch_filter), 0, NULL },
	{ "-j, --branch-filter KINDS", set_branch_filter, AT(branch_filter), 0, NULL },
	{ "--sample-cpu", SAMPLE(PERF_SAMPLE_CPU), "as in perf; samples always have their CPU" },
	{ "-R, --raw-samples", SAMPLE(PERF_SAMPLE_RAW | PERF_SAMPLE_CPU), NULL },
	{ "--phys-data", SAMPLE(PERF_SAMPLE_PHYS_ADDR), NULL },
	{ "--data-page-size", SAMPLE(PERF_SAMPLE_DATA_PAGE_SIZE), NULL },
	{ "--code-page-size", SAMPLE(PERF_SAMPLE_CODE_PAGE_SIZE), NULL },
	{ "--all-cgroups", SAMPLE(PERF_SAMPLE_CGROUP), NULL },
	{ "--all-user", FLAG(all_user, true), "only user space" },
	{ "--all-kernel", FLAG(all_kernel, true), "only the kernel" },
	{ "-k, --clockid CLOCK", check_clock, 0, 0, NULL },

	{ .help = "\nWhere (the whole system, unless a target or a command is given):" },
	{ "-a, --all-cpus", option__set_flag, offsetof(struct draft, all_cpus), true,
	  "the whole system" },
	{ "-p, --pid PID,...", add_tasks, 0, TARGET_PIDS,
	  "these processes, with their threads and later children" },
	{ "--tree", FLAG(tree, true), "with -p, the descendants that run already too" },
	{ "-t, --tid TID,...", add_tasks, 0, TARGET_TIDS, "these threads" },
	{ "-C, --cpu LIST", add_cpus, AT(cpus), 0, "these CPUs, such as 0-3,8" },
	{ "-G, --cgroup PATH", set_cgroup, AT(cgroup), TARGET_CGROUP,
	  "a cgroup and those below it" },
	{ "--unit NAME", set_cgroup, AT(cgroup), TARGET_UNIT,
	  "a systemd unit, across its restarts" },
	{ "--private-namespaces", FLAG(private_namespaces, true),
	  "the whole system, even from a container that cannot name all of it" },
	{ "-i, --no-inherit", FLAG(no_inherit, true), "leave out threads and children born later" },
	{ "--inherit", FLAG(no_inherit, false), NULL },
	{ .help = "  -- CMD...               a command; with another target it only sets the "
		  "length" },

	{ .help = "\nFiles (a limit of 0 is no limit):" },
	{ "--rotate-time TIME", option__set_span, AT(rotate_time), MIN_ROTATE_TIME,
	  "start a new file this often (1m)" },
	{ "--rotate-size SIZE", set_size, AT(rotate_size), MIN_ROTATE_SIZE,
	  "or at this size (64M)" },
	{ "--keep-size SIZE", set_limit, AT(keep_size), 0,
	  "delete the oldest files past this total (1G)" },
	{ "--keep-age TIME", set_limit, AT(keep_age), 0, "or past this age" },
	{ "--keep-files N", set_count, AT(keep_files), 0, "or past this count" },
	{ "--switch-output[=SIZE|TIME|signal]", set_switch_output, 0, 0,
	  "perf's spelling of rotation" },
	{ "--switch-max-files N", set_count, AT(keep_files), 0, "perf's spelling of --keep-files" },
	{ "--keep-history SIZE", set_limit, AT(keep_history), 0,
	  "age the daemon's summaries to stay within this (1G)" },
	{ "--no-history", FLAG(history, false), "make none" },
	{ "--duration TIME", option__set_span, AT(duration), 0, "stop after this long" },
	{ "-z[LEVEL]", set_compression, 0, 0, "zstd's level (-1)" },
	{ "--compression-level[=LEVEL]", set_compression, 0, 0, NULL },
	{ "--no-compress", set_no_compression, 0, 0, "no compression" },
	{ "-N, --no-save-binaries", FLAG(save_binaries, false),
	  "do not keep copies of the sampled binaries" },
	{ "--no-buildid-cache", FLAG(save_binaries, false), NULL },
	{ "-B, --no-buildid", FLAG(save_binaries, false), NULL },
	{ "--save-binaries", FLAG(save_binaries, true), NULL },
	{ "-m, --mmap-pages PAGES|SIZE", set_ring_size, AT(ring_size), 0,
	  "ring memory for each CPU; with --overwrite, the past for each" },
	{ "--label KEY=VALUE", add_label, AT(labels), 0,
	  "a label for all its samples, such as version=7; repeatable" },

	{ .help = "\nFlight recorder:" },
	{ "--overwrite", FLAG(overwrite, true), "keep the recent past in memory until 'snapshot'" },
	{ "--overwrite-size SIZE", set_size, AT(overwrite_size), 4096, "how much of it (16M)" },
	{ "--trigger oom|cpu|memory|io[:some|full]:PERCENT", add_trigger, 0, 0,
	  "take a snapshot at this pressure; repeatable. oom adds --memory,\n"
	  "and seals a file when the kernel kills for want of memory" },
	{ "--trigger-cooldown TIME", option__set_span, AT(trigger_cooldown), 0,
	  "the least time between two of those (5m)" },
	{ "--trigger-after TIME", option__set_span, AT(trigger_after), 0,
	  "add what follows the trigger" },

	{ .help = "\nChecks:" },
	{ "--strict", FLAG(strict, true), "refuse to start if anything needs a fallback" },
	{ "--dry-run", FLAG(dry_run, true), "print the events that would be opened" },
	{ "--cpuid ID", set_text, AT(cpuid), 0,
	  "with --dry-run, on another CPU, such as GenuineIntel-6-8F-8" },
	{ .help = "" },

	/* perf's ways to ask for what every recording here does. */
	{ .synopsis = "-T, --timestamp" },
	{ .synopsis = "-P, --period" },
	{ .synopsis = "--sample-identifier" },
	{ .synopsis = "--buildid-mmap" },
	{ .synopsis = "--timestamp-filename" },
	{ .synopsis = "--timestamp-boundary" },
	{ .synopsis = "--no-bpf-event" },
	{ 0 },
};
