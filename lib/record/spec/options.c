// SPDX-License-Identifier: GPL-2.0-only
#include "record/spec/options.h"

#include <string.h>

#include "record/spec/events.h"
#include "record/spec/option_table.h"
#include "record/spec/values.h"
#include "record/spec/words.h"
#include "store/session_dir.h"

#define MAX_WORDS 65536
#define UNSET UINT64_MAX

/* The options of perf record that have no counterpart here, each between spaces. */
static const char perf_only[] =
	" -D -I -n -q -r -S -u -v --affinity --aio --aux-sample --buildid-all --clang-opt"
	" --clang-path --control --debuginfod --delay --exclude-perf --intr-regs --kcore --max-size"
	" --mmap-flush --namespaces --no-buffering --no-samples --num-thread-synthesize"
	" --per-thread --proc-map-timeout --quiet --realtime --setup-filter --snapshot"
	" --switch-events --switch-output-event --synth --tail-synthesize --threads --transaction"
	" --uid --user-regs --verbose --vmlinux ";

/* Tells an unknown option that is perf's own from a slip. */
static int explain_unknown(const struct option_parser *p)
{
	char spaced[sizeof(p->spelling) + 2];

	snprintf(spaced, sizeof(spaced), " %s ", p->spelling);
	if (!strstr(perf_only, spaced))
		return -p->err->code;
	error__usage(p->err, "perf record's option '%s' is not supported", p->spelling);
	return error__cure(p->err, "Leave it out; 'perfrecd-ctl start --help' lists the rest.");
}

/* Returns how many words the option took, or an error. */
static int read_option(struct option_parser *p, const char *word, const char *next)
{
	struct options *o = p->target;
	size_t kept = strlen(word);
	bool local;
	int taken;

	if (kept > 3 && option__find(p, word + 1))
		return error__usage(p->err, "'%s' needs two dashes", word);
	taken = option__read(p, word, next);
	if (taken < 0)
		return p->row ? taken : explain_unknown(p);
	local = p->field == &o->name || p->field == &o->output;
	/* Of "-go DIR", the session keeps "-g". */
	if (local)
		kept = word[1] == '-' ? 0 : strcspn(word, "o");
	if ((kept > 1 && words__add(&o->words, &o->nr_words, word, kept)) ||
	    (next && taken > 1 && !local &&
	     words__add(&o->words, &o->nr_words, next, strlen(next))))
		return error__oom(p->err);
	return taken;
}

static int check_conflicts(const struct draft *d, struct error *err)
{
	const struct options *o = &d->options;
	const struct {
		bool found;
		const char *cause;
	} conflicts[] = {
		{ o->frequency && o->period, "-F and -c both set the rate: give one of them" },
		{ o->nr_metrics && o->period, "-M cannot be combined with -c, as each event needs "
					      "a period of its own: use -F" },
		{ d->all_cpus && o->nr_tasks, "-a cannot be combined with --pid or --tid" },
		{ o->tree && o->target != TARGET_PIDS,
		  "--tree needs --pid, whose running descendants it adds" },
		{ d->compress && d->no_compress, "-z cannot be combined with --no-compress" },
		{ o->all_user && o->all_kernel, "--all-user cannot be combined with --all-kernel" },
		{ o->user_callchains && o->kernel_callchains,
		  "--user-callchains cannot be combined with --kernel-callchains" },
		{ o->branch_filter && o->call_graph == CALL_GRAPH_LBR,
		  "-b and -j cannot be combined with --call-graph lbr, which uses the same "
		  "registers" },
		{ (d->switch_size && o->rotate_size != UNSET) ||
			  (d->switch_time && o->rotate_time != UNSET),
		  "--switch-output and a --rotate option set the same limit: give one of them" },
		{ (d->switch_size && d->switch_size < MIN_ROTATE_SIZE) ||
			  (d->switch_time && d->switch_time < MIN_ROTATE_TIME),
		  "--switch-output needs at least 1K or 10ms" },
		{ o->cpuid && !o->dry_run,
		  "--cpuid needs --dry-run: only this host's CPU can be recorded" },
		{ o->nr_triggers && !o->overwrite, "--trigger needs --overwrite" },
		{ o->trigger_oom && !o->overwrite &&
			  (o->trigger_after || o->trigger_cooldown != UNSET),
		  "--trigger-after and --trigger-cooldown need --overwrite" },
		{ o->overwrite_size != UNSET && !o->overwrite,
		  "--overwrite-size needs --overwrite" },
		{ !o->overwrite_size, "--overwrite-size cannot be 0" },
		{ o->trigger_cooldown != UNSET && !o->nr_triggers && !o->trigger_oom,
		  "--trigger-cooldown needs --trigger" },
		{ o->trigger_after && !o->nr_triggers && !o->trigger_oom,
		  "--trigger-after needs --trigger" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(conflicts); i++)
		if (conflicts[i].found)
			return error__usage(err, "%s", conflicts[i].cause);
	return 0;
}

static int compare_tasks(const void *a, const void *b)
{
	return *(const pid_t *)a - *(const pid_t *)b;
}

/* A task that is named twice would be sampled twice. */
static void drop_repeated_tasks(struct options *o)
{
	size_t count = 1;

	if (!o->nr_tasks)
		return;
	qsort(o->tasks, o->nr_tasks, sizeof(*o->tasks), compare_tasks);
	for (size_t i = 1; i < o->nr_tasks; i++)
		if (o->tasks[i] != o->tasks[count - 1])
			o->tasks[count++] = o->tasks[i];
	o->nr_tasks = count;
}

static int fill_defaults(struct option_parser *p)
{
	struct draft *d = p->target;
	struct options *o = &d->options;

	if (o->command && !*d->target_option && !d->all_cpus && !cpus__count(&o->cpus))
		o->target = TARGET_COMMAND;
	drop_repeated_tasks(o);
	o->rate_given = o->frequency || o->period;
	if (!o->rate_given)
		o->frequency = DEFAULT_FREQUENCY;
	if (o->rotate_time == UNSET)
		o->rotate_time = d->switch_output ? d->switch_time : 60 * SEC;
	/* Retention counts sealed files, so the size limit holds even under --switch-output. */
	if (o->rotate_size == UNSET)
		o->rotate_size = d->switch_size ? d->switch_size : 64 << 20;
	/* perf's past is its rings, so that is what its users size with -m. */
	if (o->overwrite && o->overwrite_size == UNSET && o->ring_size)
		o->overwrite_size =
			TAKE(o->ring_size, 0) *
			(cpus__count(&o->cpus) ?: MAX(sysconf(_SC_NPROCESSORS_ONLN), 1));
	if (o->overwrite_size == UNSET)
		o->overwrite_size = 16 << 20;
	if (o->trigger_cooldown == UNSET)
		o->trigger_cooldown = 300 * SEC;
	o->memory |= o->trigger_oom;
	o->default_event = !o->nr_events && !o->off_cpu && (!o->memory || o->nr_metrics);
	if (!o->nr_events && (o->default_event || o->off_cpu) &&
	    option__read(p, "-e", o->default_event ? "cycles" : "cpu-clock") < 0)
		return -p->err->code;
	return 0;
}

static int read_words(struct draft *draft, int argc, char *const *argv, struct error *err)
{
	static const struct option_row *const tables[] = { local_options, recording_options, NULL };
	struct option_parser parser = { tables, draft, err, .whole_names = true, .blames = true };
	size_t nr_command = 0;
	int i = 0;

	for (int taken; i < argc && option__is_option(argv[i]); i += taken) {
		taken = read_option(&parser, argv[i], i + 1 < argc ? argv[i + 1] : NULL);
		if (taken < 0)
			return taken;
	}
	if (i < argc && !strcmp(argv[i], "--") && ++i == argc)
		return error__usage(err, "no command follows '--'");
	for (; i < argc; i++)
		if (words__add(&draft->options.command, &nr_command, argv[i], strlen(argv[i])))
			return error__oom(err);
	return check_conflicts(draft, err) ?: fill_defaults(&parser);
}

static int parse(struct options **options, int argc, char *const *argv, bool stored,
		 struct error *err)
{
	struct draft *draft = calloc(1, sizeof(*draft));
	CLEANUP(options__free) struct options *o = (struct options *)draft;
	int ret;

	if (!o)
		return error__oom(err);
	draft->stored = stored;
	*o = (struct options){
		.words = calloc(1, sizeof(*o->words)),
		.compression_level = DEFAULT_COMPRESSION_LEVEL,
		.save_binaries = true,
		.runtimes = true,
		.rotate_time = UNSET,
		.rotate_size = UNSET,
		.keep_size = 1 << 30,
		.keep_history = DEFAULT_KEEP_HISTORY,
		.history = true,
		.overwrite_size = UNSET,
		.trigger_cooldown = UNSET,
	};
	if (!o->words)
		return error__oom(err);
	if (argc > MAX_WORDS)
		return error__usage(err, "more than %d words are given", MAX_WORDS);
	ret = read_words(draft, argc, argv, err);
	if (!ret)
		*options = TAKE_PTR(o);
	return ret;
}

int options__parse(struct options **options, int argc, char *const *argv, struct error *err)
{
	return parse(options, argc, argv, false, err);
}

int options__parse_stored(struct options **options, int argc, char *const *argv, struct error *err)
{
	return parse(options, argc, argv, true, err);
}

void options__free(struct options *options)
{
	if (!options)
		return;
	for (size_t i = 0; i < options->nr_events; i++) {
		free(options->events[i].spec);
		free(options->events[i].filter);
	}
	words__free(options->words);
	words__free(options->command);
	words__free(options->metrics);
	buf__release(&options->labels);
	buf__release(&options->ignored_limits);
	free(options->events);
	free(options->name);
	free(options->output);
	free(options->tasks);
	free(options->cgroup);
	free(options->cpuid);
	free(options->triggers);
	free(options);
}

static bool has_auto_stacks(const struct spec_event *event, enum call_graph mode)
{
	struct error err;

	for (const struct spec_term *t = event->terms; t < event->terms + event->nr_terms; t++)
		if (t->value && !strcasecmp(t->name, "call-graph"))
			values__call_graph(t->value, &mode, &(uint32_t){ 0 }, &(uint16_t){ 0 },
					   &err);
	return mode == CALL_GRAPH_AUTO;
}

bool options__sample_runtimes(const struct options *options)
{
	enum call_graph mode = options->call_graph;
	/* --off-cpu may add a clock, which has no branches to make stacks of. */
	bool found = options->off_cpu ? mode == CALL_GRAPH_AUTO || mode == CALL_GRAPH_LBR :
					mode == CALL_GRAPH_AUTO && !options->nr_events;

	for (size_t i = 0; i < options->nr_events; i++) {
		autospec struct spec spec;
		struct error err;

		if (spec__parse(&spec, options->events[i].spec, &err))
			continue;
		for (size_t g = 0; g < spec.nr_groups; g++)
			for (size_t e = 0; e < spec.groups[g].nr_events; e++)
				found |= has_auto_stacks(&spec.groups[g].events[e], mode);
	}
	return ((found && !options->kernel_callchains) || options->memory) && options->runtimes &&
	       options->save_binaries;
}
