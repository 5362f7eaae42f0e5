// SPDX-License-Identifier: GPL-2.0-only
#include "record/spec/option_table.h"

#include <limits.h>
#include <linux/perf_event.h>
#include <stddef.h>
#include <string.h>

#include "base/buf.h"
#include "base/units.h"
#include "record/spec/events.h"
#include "record/spec/nearest.h"
#include "record/spec/values.h"

#define MAX_TASKS 32768
#define MAX_TRIGGERS 16
#define MAX_FILTER 4095 /* the kernel takes less than a page */
#define MAX_PID (4 << 20)

static void *field(const struct parser *p)
{
	return (char *)p->options + p->row->offset;
}

static int set_flag(struct parser *p, const char *value)
{
	(void)value;
	*(bool *)field(p) = p->row->number;
	return 0;
}

static int add_label(struct parser *p, const char *value)
{
	return labels__give(&p->options->labels, value, p->err);
}

static int set_bits(struct parser *p, const char *value)
{
	(void)value;
	*(uint64_t *)field(p) |= p->row->number;
	return 0;
}

static int set_count(struct parser *p, const char *value)
{
	return units__parse_number(value, p->row->number, INT64_MAX, field(p), p->err);
}

static int set_size(struct parser *p, const char *value)
{
	uint64_t *size = field(p);
	int ret = units__parse_size(value, size, p->err);

	if (ret || !*size || *size >= p->row->number)
		return ret;
	error__usage(p->err, "'%s' is less than %s", value, SIZE_TEXT(p->row->number));
	return error__cure(p->err, "A number with no unit counts bytes; write 64M for 64 MiB.");
}

static int set_span(struct parser *p, const char *value)
{
	uint64_t *span = field(p);
	int ret = units__parse_span(value, span, p->err);

	if (ret || !*span || *span >= p->row->number)
		return ret;
	return error__usage(p->err, "'%s' is less than %s", value, SPAN_TEXT(p->row->number));
}

/* What is stored may be from a time when a bare number passed, and must go on recording. */
static int set_limit(struct parser *p, const char *value)
{
	struct buf *ignored = &p->options->ignored_limits;
	bool is_span = field(p) == &p->options->keep_age;
	int ret = (is_span ? set_span : set_size)(p, value) ?:
			  units__check_limit(value, is_span, p->err);

	if (ret != -EDOM || !p->stored)
		return ret;
	*(uint64_t *)field(p) = 0;
	buf__printf(ignored, "%s--%s %s", ignored->size ? ", " : "", p->row->name, value);
	return ignored->failed ? error__oom(p->err) : 0;
}

static int set_text(struct parser *p, const char *value)
{
	char **text = field(p);

	if (!*value)
		return error__usage(p->err, "the value is empty");
	if (*text && strcmp(*text, value) != 0)
		return error__usage(p->err, "both '%s' and '%s' are given, and a session takes one",
				    *text, value);
	free(*text);
	*text = strdup(value);
	return *text ? 0 : error__oom(p->err);
}

static int set_name(struct parser *p, const char *value)
{
	return session_name__check(value, p->err) ?: set_text(p, value);
}

static int add_event(struct parser *p, const char *value)
{
	autospec struct spec spec;
	struct event_option *event;

	if (spec__parse(&spec, value, p->err))
		return -p->err->code;
	event = ARRAY_APPEND(p->options->events, p->options->nr_events);
	if (event)
		event->spec = strdup(value);
	return event && event->spec ? 0 : error__oom(p->err);
}

static int add_filter(struct parser *p, const char *value)
{
	struct event_option *event;
	char *both;

	if (!p->options->nr_events)
		return error__usage(p->err, "it must follow the -e of the tracepoints to filter");
	event = &p->options->events[p->options->nr_events - 1];
	if ((event->filter ? asprintf(&both, "(%s) && (%s)", event->filter, value) :
			     asprintf(&both, "%s", value)) < 0)
		return error__oom(p->err);
	free(event->filter);
	event->filter = both;
	if (!*value || strlen(both) > MAX_FILTER)
		return error__usage(p->err, "a filter has 1 to %d characters", MAX_FILTER);
	return 0;
}

static int set_frequency(struct parser *p, const char *value)
{
	p->options->frequency_max = !strcasecmp(value, "max");
	p->options->frequency = INT_MAX;
	if (p->options->frequency_max)
		return 0;
	return units__parse_number(value, 1, INT_MAX, &p->options->frequency, p->err);
}

static int set_target(struct parser *p, enum target_kind target)
{
	if (p->target_option && p->options->target != target) {
		error__usage(p->err, "it cannot be combined with --%s", p->target_option);
		return error__cure(p->err, "A session has one kind of target: start one for each.");
	}
	p->target_option = p->row->name;
	p->options->target = target;
	return 0;
}

static int set_all_cpus(struct parser *p, const char *value)
{
	(void)value;
	p->all_cpus = true;
	return 0;
}

static int add_task(struct parser *p, const char *text)
{
	struct options *options = p->options;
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
static int add_tasks(struct parser *p, const char *value)
{
	static const char separators[] = ", \t\r\n";
	autofree char *copy = strdup(value);
	int ret = copy ? set_target(p, p->row->number) : error__oom(p->err);

	if (!ret && !value[strspn(value, separators)])
		return error__usage(p->err, "the list is empty");
	for (char *rest = copy; rest && !ret;) {
		const char *id = strsep(&rest, separators);

		if (*id)
			ret = add_task(p, id);
	}
	return ret;
}

static int add_cpus(struct parser *p, const char *value)
{
	struct cpus cpus;

	if (cpus__parse(value, &cpus) || !cpus__count(&cpus)) {
		error__usage(p->err, "'%s' is not a list of CPUs", value);
		return error__cure(p->err, "Write numbers below %d and ranges, such as 0-3,8.",
				   MAX_CPUS);
	}
	cpus__for_each(cpu, &cpus)
		cpus__add(&p->options->cpus, cpu);
	return 0;
}

/* perf takes a cgroup for each event, so its users repeat the name. */
static int set_cgroup(struct parser *p, const char *value)
{
	autofree char *copy = strdup(value);
	int ret = copy ? set_target(p, p->row->number) : error__oom(p->err);

	for (char *rest = copy; rest && !ret;)
		ret = set_text(p, values__trim(strsep(&rest, ",")));
	return ret;
}

static int set_call_graph(struct parser *p, const char *value)
{
	struct options *options = p->options;

	if (value)
		return values__call_graph(value, &options->call_graph, &options->stack_size,
					  &options->max_stack, p->err);
	if (options->call_graph == CALL_GRAPH_NONE)
		options->call_graph = CALL_GRAPH_FP;
	return 0;
}

static int set_branch_filter(struct parser *p, const char *value)
{
	return values__branch_filter(value ? value : "any", &p->options->branch_filter, p->err);
}

static int set_ring_size(struct parser *p, const char *value)
{
	return values__ring_size(value, &p->options->ring_size, p->err);
}

static int set_compression(struct parser *p, const char *value)
{
	uint64_t level;
	bool fast;

	p->compress = true;
	p->options->compression_level = DEFAULT_COMPRESSION_LEVEL;
	if (!value)
		return 0;
	value += *value == '=';
	fast = *value == '-';
	if (units__parse_number(value + fast, 0, 22, &level, p->err))
		return error__usage(p->err, "'%s' is not a level from -22 to 22", value);
	p->options->compression_level = fast ? -(int)level : (int)level;
	p->compress = level;
	return 0;
}

static int set_no_compression(struct parser *p, const char *value)
{
	(void)value;
	p->no_compress = true;
	p->options->compression_level = 0;
	return 0;
}

static int set_switch_output(struct parser *p, const char *value)
{
	p->switch_output = true;
	return value ? values__switch_output(value, &p->switch_size, &p->switch_time, p->err) : 0;
}

static int add_trigger(struct parser *p, const char *value)
{
	struct trigger_option *trigger;

	if (p->options->nr_triggers == MAX_TRIGGERS)
		return error__usage(p->err, "more than %d triggers are given", MAX_TRIGGERS);
	trigger = ARRAY_APPEND(p->options->triggers, p->options->nr_triggers);
	return trigger ? values__trigger(value, trigger, p->err) : error__oom(p->err);
}

static int check_clock(struct parser *p, const char *value)
{
	if (!strncasecmp(value, "clock_", strlen("clock_")))
		value += strlen("clock_");
	if (!strcasecmp(value, "monotonic") || !strcasecmp(value, "mono") || !strcmp(value, "1"))
		return 0;
	error__usage(p->err, "the clock '%s' is not supported", value);
	return error__cure(p->err,
			   "Samples carry CLOCK_MONOTONIC; the header maps it to the date.");
}

#define AT(member) offsetof(struct options, member)
#define FLAG(member, value) NO_VALUE, set_flag, AT(member), value
#define SAMPLE(bits) NO_VALUE, set_bits, AT(sample_type), bits
#define ALWAYS NO_VALUE, NULL, 0, 0

static const struct option_row rows[] = {
	{ "name", 0, VALUE, set_name, AT(name), 0 },
	{ "output", 'o', VALUE, set_text, AT(output), 0 },
	{ "strict", 0, FLAG(strict, true) },
	{ "dry-run", 0, FLAG(dry_run, true) },

	{ "all-cpus", 'a', NO_VALUE, set_all_cpus, 0, 0 },
	{ "pid", 'p', VALUE, add_tasks, 0, TARGET_PIDS },
	{ "tree", 0, FLAG(tree, true) },
	{ "tid", 't', VALUE, add_tasks, 0, TARGET_TIDS },
	{ "cpu", 'C', VALUE, add_cpus, 0, 0 },
	{ "cgroup", 'G', VALUE, set_cgroup, AT(cgroup), TARGET_CGROUP },
	{ "unit", 0, VALUE, set_cgroup, AT(cgroup), TARGET_UNIT },
	{ "no-inherit", 'i', FLAG(no_inherit, true) },
	{ "inherit", 0, FLAG(no_inherit, false) },
	{ "label", 0, VALUE, add_label, 0, 0 },

	{ "event", 'e', VALUE, add_event, 0, 0 },
	{ "group", 0, VALUE, add_event, 0, 0 },
	{ "pfm-events", 0, VALUE, add_event, 0, 0 },
	{ "filter", 0, VALUE, add_filter, 0, 0 },
	{ "freq", 'F', VALUE, set_frequency, 0, 0 },
	{ "strict-freq", 0, FLAG(strict_frequency, true) },
	{ "count", 'c', VALUE, set_count, AT(period), 1 },
	{ "", 'g', NO_VALUE, set_call_graph, 0, 0 },
	{ "call-graph", 0, VALUE, set_call_graph, 0, 0 },
	{ "user-callchains", 0, FLAG(user_callchains, true) },
	{ "kernel-callchains", 0, FLAG(kernel_callchains, true) },
	{ "all-user", 0, FLAG(all_user, true) },
	{ "all-kernel", 0, FLAG(all_kernel, true) },
	{ "stat", 's', FLAG(stat, true) },
	{ "off-cpu", 0, FLAG(off_cpu, true) },
	{ "running-time", 0, FLAG(running_time, true) },
	{ "branch-any", 'b', NO_VALUE, set_branch_filter, 0, 0 },
	{ "branch-filter", 'j', VALUE, set_branch_filter, 0, 0 },
	{ "data", 'd', SAMPLE(PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC) },
	{ "weight", 'W', SAMPLE(PERF_SAMPLE_WEIGHT) },
	{ "raw-samples", 'R', SAMPLE(PERF_SAMPLE_RAW | PERF_SAMPLE_CPU) },
	{ "phys-data", 0, SAMPLE(PERF_SAMPLE_PHYS_ADDR) },
	{ "data-page-size", 0, SAMPLE(PERF_SAMPLE_DATA_PAGE_SIZE) },
	{ "code-page-size", 0, SAMPLE(PERF_SAMPLE_CODE_PAGE_SIZE) },
	{ "sample-cpu", 0, SAMPLE(PERF_SAMPLE_CPU) },
	{ "all-cgroups", 0, SAMPLE(PERF_SAMPLE_CGROUP) },
	{ "clockid", 'k', VALUE, check_clock, 0, 0 },

	{ "mmap-pages", 'm', VALUE, set_ring_size, 0, 0 },
	{ "compression-level", 'z', OPTIONAL_VALUE, set_compression, 0, 0 },
	{ "no-compress", 0, NO_VALUE, set_no_compression, 0, 0 },
	{ "runtimes", 0, FLAG(runtimes, true) },
	{ "no-runtimes", 0, FLAG(runtimes, false) },
	{ "save-binaries", 0, FLAG(save_binaries, true) },
	{ "no-save-binaries", 0, FLAG(save_binaries, false) },
	{ "no-buildid-cache", 'N', FLAG(save_binaries, false) },
	{ "no-buildid", 'B', FLAG(save_binaries, false) },

	{ "rotate-time", 0, VALUE, set_span, AT(rotate_time), MIN_ROTATE_TIME },
	{ "rotate-size", 0, VALUE, set_size, AT(rotate_size), MIN_ROTATE_SIZE },
	{ "switch-output", 0, OPTIONAL_VALUE, set_switch_output, 0, 0 },
	{ "keep-size", 0, VALUE, set_limit, AT(keep_size), 0 },
	{ "keep-age", 0, VALUE, set_limit, AT(keep_age), 0 },
	{ "keep-files", 0, VALUE, set_count, AT(keep_files), 0 },
	{ "keep-history", 0, VALUE, set_limit, AT(keep_history), 0 },
	{ "no-history", 0, FLAG(history, false) },
	{ "switch-max-files", 0, VALUE, set_count, AT(keep_files), 0 },
	{ "duration", 0, VALUE, set_span, AT(duration), 0 },

	{ "overwrite", 0, FLAG(overwrite, true) },
	{ "overwrite-size", 0, VALUE, set_size, AT(overwrite_size), 4096 },
	{ "trigger", 0, VALUE, add_trigger, 0, 0 },
	{ "trigger-cooldown", 0, VALUE, set_span, AT(trigger_cooldown), 0 },
	{ "trigger-after", 0, VALUE, set_span, AT(trigger_after), 0 },

	/* perf's ways to ask for what every recording here does. */
	{ "timestamp", 'T', ALWAYS },
	{ "period", 'P', ALWAYS },
	{ "sample-identifier", 0, ALWAYS },
	{ "buildid-mmap", 0, ALWAYS },
	{ "timestamp-filename", 0, ALWAYS },
	{ "timestamp-boundary", 0, ALWAYS },
	{ "no-bpf-event", 0, ALWAYS },
};

/* The options of perf record that have no counterpart here, each between spaces. */
static const char perf_only[] =
	" -D -I -n -q -r -S -u -v --affinity --aio --aux-sample --buildid-all --clang-opt"
	" --clang-path --control --debuginfod --delay --exclude-perf --intr-regs --kcore --max-size"
	" --mmap-flush --namespaces --no-buffering --no-samples --num-thread-synthesize"
	" --per-thread --proc-map-timeout --quiet --realtime --setup-filter --snapshot"
	" --switch-events --switch-output-event --synth --tail-synthesize --threads --transaction"
	" --uid --user-regs --verbose --vmlinux ";

int option_table__refuse(const char *dashes, const char *name, size_t length, struct error *err)
{
	char typed[NEAREST_MAX], spaced[NEAREST_MAX + 4];
	struct nearest nearest = { .typed = typed };

	snprintf(typed, sizeof(typed), "%.*s", (int)length, name);
	snprintf(spaced, sizeof(spaced), " %s%s ", dashes, typed);
	if (strstr(perf_only, spaced)) {
		error__usage(err, "perf record's option '%s%s' is not supported", dashes, typed);
		return error__cure(err,
				   "Leave it out; 'perfrecd-ctl start --help' lists the rest.");
	}
	error__usage(err, "unknown option '%s%s'", dashes, typed);
	for (size_t i = 0; length > 1 && i < ARRAY_SIZE(rows); i++)
		nearest__offer(&nearest, rows[i].name);
	return nearest.best[0] ? error__cure(err, "Did you mean '--%s'?", nearest.best) : -EINVAL;
}

const struct option_row *option_table__find(const char *name, size_t length)
{
	for (size_t i = 0; length && i < ARRAY_SIZE(rows); i++)
		if (!strncmp(rows[i].name, name, length) && !rows[i].name[length])
			return &rows[i];
	return NULL;
}

const struct option_row *option_table__find_letter(char letter)
{
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		if (rows[i].letter == letter)
			return &rows[i];
	return NULL;
}

bool option_row__takes(const struct option_row *row, const char *word)
{
	struct error ignored;
	uint64_t bytes, ns;

	if (row->set == set_switch_output)
		return !values__switch_output(word, &bytes, &ns, &ignored);
	return *word && !word[strspn(word, "0123456789")];
}

bool option_row__is_local(const struct option_row *row)
{
	return row->set == set_name || row->letter == 'o';
}
