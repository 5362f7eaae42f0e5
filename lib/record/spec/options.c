// SPDX-License-Identifier: GPL-2.0-only
/* getopt() is of no use here: its state is global, and it cannot say which words it took. */
#include "record/spec/options.h"
#include "store/session_dir.h"

#include <ctype.h>
#include <string.h>

#include "record/spec/events.h"
#include "record/spec/option_table.h"
#include "record/spec/values.h"
#include "record/spec/words.h"

#define MAX_WORDS 65536
#define UNSET UINT64_MAX

/* Applies one option. Returns 1 if it took the next word as its value, 0, or an error. */
static int apply(struct parser *p, const struct option_row *row, const char *spelling,
		 const char *value, const char *next)
{
	bool takes_next = !value && next &&
			  (row->value == VALUE ||
			   (row->value == OPTIONAL_VALUE && option_row__takes(row, next)));

	if (takes_next)
		value = next;
	if (!value && row->value == VALUE)
		return error__usage(p->err, "option '%s' needs a value", spelling);
	if (value && row->value == NO_VALUE)
		return error__usage(p->err, "option '%s' takes no value", spelling);
	p->row = row;
	if (row->set && row->set(p, value))
		return error__prefix(p->err, "%s", spelling);
	return takes_next;
}

static int read_long(struct parser *p, const char *word, const char *next, size_t *kept)
{
	size_t length = strcspn(word + 2, "=");
	const struct option_row *row = option_table__find(word + 2, length);
	char spelling[32];

	*kept = 0;
	if (!row)
		return option_table__refuse("--", word + 2, length, p->err);
	snprintf(spelling, sizeof(spelling), "--%s", row->name);
	return apply(p, row, spelling, word[2 + length] ? word + 3 + length : NULL, next);
}

/* Reads a run such as "-agF99". Sets how much of the word comes before its last option. */
static int read_letters(struct parser *p, const char *word, const char *next, size_t *kept)
{
	if (strlen(word) > 3 && option_table__find(word + 1, strcspn(word + 1, "=")))
		return error__usage(p->err, "'%s' needs two dashes", word);
	for (const char *s = word + 1;; s++) {
		const struct option_row *row = option_table__find_letter(*s);
		char spelling[] = { '-', *s, '\0' };
		int ret;

		*kept = s - word;
		if (!row)
			return option_table__refuse("-", s, 1, p->err);
		if (row->value != NO_VALUE || !s[1])
			return apply(p, row, spelling, s[1] ? s + 1 : NULL, next);
		ret = apply(p, row, spelling, NULL, NULL);
		if (ret)
			return ret;
	}
}

/* Returns how many words the option took, or an error. */
static int read_option(struct parser *p, const char *word, const char *next)
{
	struct options *o = p->options;
	size_t kept;
	int took_next = (word[1] == '-' ? read_long : read_letters)(p, word, next, &kept);
	bool local;

	if (took_next < 0)
		return took_next;
	local = option_row__is_local(p->row);
	if (!local)
		kept = strlen(word);
	if ((kept > 1 && words__add(&o->words, &o->nr_words, word, kept)) ||
	    (next && took_next && !local &&
	     words__add(&o->words, &o->nr_words, next, strlen(next))))
		return error__oom(p->err);
	return 1 + took_next;
}

static int check_conflicts(const struct parser *p)
{
	const struct options *o = p->options;
	const struct {
		bool found;
		const char *cause;
	} conflicts[] = {
		{ o->frequency && o->period, "-F and -c both set the rate: give one of them" },
		{ p->all_cpus && o->nr_tasks, "-a cannot be combined with --pid or --tid" },
		{ o->tree && o->target != TARGET_PIDS,
		  "--tree needs --pid, whose running descendants it adds" },
		{ p->compress && p->no_compress, "-z cannot be combined with --no-compress" },
		{ o->all_user && o->all_kernel, "--all-user cannot be combined with --all-kernel" },
		{ o->user_callchains && o->kernel_callchains,
		  "--user-callchains cannot be combined with --kernel-callchains" },
		{ o->branch_filter && o->call_graph == CALL_GRAPH_LBR,
		  "-b and -j cannot be combined with --call-graph lbr, which uses the same "
		  "registers" },
		{ (p->switch_size && o->rotate_size != UNSET) ||
			  (p->switch_time && o->rotate_time != UNSET),
		  "--switch-output and a --rotate option set the same limit: give one of them" },
		{ (p->switch_size && p->switch_size < MIN_ROTATE_SIZE) ||
			  (p->switch_time && p->switch_time < MIN_ROTATE_TIME),
		  "--switch-output needs at least 1K or 10ms" },
		{ o->nr_triggers && !o->overwrite, "--trigger needs --overwrite" },
		{ o->overwrite_size != UNSET && !o->overwrite,
		  "--overwrite-size needs --overwrite" },
		{ !o->overwrite_size, "--overwrite-size cannot be 0" },
		{ o->trigger_cooldown != UNSET && !o->nr_triggers,
		  "--trigger-cooldown needs --trigger" },
		{ o->trigger_after && !o->nr_triggers, "--trigger-after needs --trigger" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(conflicts); i++)
		if (conflicts[i].found)
			return error__usage(p->err, "%s", conflicts[i].cause);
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

static int fill_defaults(struct parser *p)
{
	struct options *o = p->options;

	if (o->command && !p->target_option && !p->all_cpus && !cpus__count(&o->cpus))
		o->target = TARGET_COMMAND;
	drop_repeated_tasks(o);
	o->rate_given = o->frequency || o->period;
	if (!o->rate_given)
		o->frequency = DEFAULT_FREQUENCY;
	if (o->rotate_time == UNSET)
		o->rotate_time = p->switch_output ? p->switch_time : 60 * SEC;
	/* Retention counts sealed files, so the size limit holds even under --switch-output. */
	if (o->rotate_size == UNSET)
		o->rotate_size = p->switch_size ? p->switch_size : 64 << 20;
	/* perf's past is its rings, so that is what its users size with -m. */
	if (o->overwrite && o->overwrite_size == UNSET && o->ring_size)
		o->overwrite_size =
			TAKE(o->ring_size, 0) *
			(cpus__count(&o->cpus) ?: MAX(sysconf(_SC_NPROCESSORS_ONLN), 1));
	if (o->overwrite_size == UNSET)
		o->overwrite_size = 16 << 20;
	if (o->trigger_cooldown == UNSET)
		o->trigger_cooldown = 300 * SEC;
	return o->nr_events ?
		       0 :
		       option_table__find_letter('e')->set(p, o->off_cpu ? "cpu-clock" : "cycles");
}

static int read_words(struct parser *p, int argc, char *const *argv)
{
	size_t nr_command = 0;
	int i = 0;

	while (i < argc && argv[i][0] == '-' && argv[i][1]) {
		int taken;

		if (!strcmp(argv[i], "--")) {
			if (++i == argc)
				return error__usage(p->err, "no command follows '--'");
			break;
		}
		taken = read_option(p, argv[i], i + 1 < argc ? argv[i + 1] : NULL);
		if (taken < 0)
			return taken;
		i += taken;
	}
	for (; i < argc; i++)
		if (words__add(&p->options->command, &nr_command, argv[i], strlen(argv[i])))
			return error__oom(p->err);
	return 0;
}

static int parse(struct options **options, int argc, char *const *argv, bool stored,
		 struct error *err)
{
	CLEANUP(options__free) struct options *o = malloc(sizeof(*o));
	struct parser parser = { .options = o, .err = err, .stored = stored };
	int ret;

	if (!o)
		return error__oom(err);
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
	ret = read_words(&parser, argc, argv) ?: check_conflicts(&parser) ?: fill_defaults(&parser);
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
	buf__release(&options->labels);
	buf__release(&options->ignored_limits);
	free(options->events);
	free(options->name);
	free(options->output);
	free(options->tasks);
	free(options->cgroup);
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
	return found && options->runtimes && options->save_binaries && !options->kernel_callchains;
}
