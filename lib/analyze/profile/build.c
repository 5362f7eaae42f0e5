// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/profile/build.h"

#include "analyze/profile/frames.h"
#include "analyze/profile/levels.h"
#include "analyze/profile/meter.h"
#include "analyze/profile/symbol_notices.h"
#include "analyze/profile/wait_kind.h"
#include "analyze/profile/weigher.h"
#include "analyze/query/parallel.h"
#include "base/labels.h"
#include "code/symbols/locate.h"

#define OFF_CPU_NAME "[off-cpu]"
#define MEMORY_NAME "[memory]"

/* Adds the records of one replay to a profile. */
struct builder {
	struct profile *profile;
	const struct filter *filter;
	unsigned int flags;
	struct framer framer;
	struct weigher weigher;
	struct quality_meter meter;
	struct level_reader levels;
	struct interner texts;
	uint32_t frames[MAX_STACK_DEPTH];
	struct buf wait_marks;
	bool picks_waits;   /* by their kind */
	const char *labels; /* of the sample in hand, if they are needed */

	/* Keys as the replay's strings make them, and in the same order the profile's own. */
	struct profile_key last_key;
	struct interner raw_keys;
	const struct profile_key **keys, *key;
	size_t nr_keys;
};

/* A sample of waits, or of what was never sampled, sums counts from any CPUs. NULL without memory.
 */
static const char *find_cpu(struct builder *builder, const struct replay_record *record)
{
	char text[16];

	if (builder->weigher.uses[record->record->event].off_cpu)
		return OFF_CPU_NAME;
	if (builder->weigher.uses[record->record->event].memory)
		return MEMORY_NAME;
	if (record->unsampled)
		return UNSAMPLED_NAME;
	if (record->sample->cpu < 0)
		return UNKNOWN_NAME;
	snprintf(text, sizeof(text), "%d", record->sample->cpu);
	return interner__text(&builder->texts, text);
}

static int find_key(struct builder *builder, const struct replay_record *record)
{
	struct profile_key raw = { .group = weigher__group(&builder->weigher, record),
				   .events = builder->weigher.events,
				   .slot = record->slot };
	size_t number;

	for (int id = 0; id < NR_KEY_DIMENSIONS; id++)
		if (builder->flags & 1 << id)
			raw.values[id] = record->values[id] ?: UNKNOWN_NAME;
	if (raw.values[DIM_PMU])
		raw.values[DIM_PMU] = builder->weigher.uses[record->record->event].pmu;
	if (raw.values[DIM_LABELS])
		raw.values[DIM_LABELS] = builder->labels;
	if (raw.values[DIM_CPU] && !(raw.values[DIM_CPU] = find_cpu(builder, record)))
		return -ENOMEM;
	if (builder->key && !memcmp(&raw, &builder->last_key, sizeof(raw)))
		return 0;
	if (!raw.group || !interner__add(&builder->raw_keys, &raw, sizeof(raw), &number))
		return -ENOMEM;
	if (number == builder->nr_keys) {
		if (!ARRAY_APPEND(builder->keys, builder->nr_keys))
			return -ENOMEM;
		builder->keys[number] = profile__key(builder->profile, &raw);
	}
	builder->last_key = raw;
	builder->key = builder->keys[number];
	return builder->key ? 0 : -ENOMEM;
}

/* wait is the name of its kind, or NULL for a sample that is no wait. */
static int find_labels(struct builder *builder, const struct replay_record *record,
		       const char *wait)
{
	autobuf struct buf set = { 0 };

	if (!(builder->flags & PROFILE_BY_LABELS) && !builder->picks_waits)
		return 0;
	builder->labels = replay__labels(record);
	if (builder->labels && wait) {
		buf__printf(&set, "%s", builder->labels);
		labels__set(&set, WAIT_LABEL, wait);
		builder->labels =
			set.failed ? NULL : interner__text(&builder->texts, labels__text(&set));
	}
	return builder->labels ? 0 : -ENOMEM;
}

/* Gives the stack's depth, 0 if --function or the kind of wait leaves it out, or -ENOMEM. */
static int find_frames(struct builder *builder, const struct replay_record *record)
{
	const struct filter *filter = builder->filter;
	bool leaf_only = builder->flags & PROFILE_LEAF_ONLY;
	bool is_wait = builder->weigher.uses[record->record->event].off_cpu;
	int depth = framer__stack(&builder->framer, record,
				  leaf_only && !filter->lists[DIM_FUNCTION].count && !is_wait,
				  builder->frames);
	int kind = 0, passes = 1;

	if (depth >= 0 && is_wait)
		kind = wait_kind__of(&builder->wait_marks, builder->profile, record->sample,
				     builder->frames, &depth);
	if (depth < 0 || kind < 0 ||
	    find_labels(builder, record, is_wait ? wait_names[kind] : NULL))
		return -ENOMEM;
	if (builder->picks_waits && !filter__has(filter, DIM_LABELS, builder->labels))
		return 0;
	if (filter->lists[DIM_FUNCTION].count)
		passes = profile__passes(builder->profile, filter, builder->frames, depth);
	return passes <= 0 || leaf_only ? passes : depth;
}

static int add_sample(struct builder *builder, const struct replay_record *record)
{
	int depth = find_frames(builder, record), stack;

	if (depth <= 0)
		return depth;
	if (find_key(builder, record) || framer__count(&builder->framer, record))
		return -ENOMEM;
	stack = profile__stack(builder->profile, builder->key, builder->frames, depth);
	return stack < 0 ? stack : weigher__add(&builder->weigher, record, stack);
}

static int take_note(struct builder *builder, const struct replay_record *record)
{
	int depth;

	if (level_reader__take(&builder->levels, record))
		return -ENOMEM;
	if (record->note->kind != HELD_BY_STACK || !record->steps->selected)
		return 0;
	depth = record->selected ? find_frames(builder, record) : 0;
	if (depth < 0 ||
	    (depth && (find_key(builder, record) || framer__count(&builder->framer, record))))
		return -ENOMEM;
	return level_reader__state(&builder->levels, record->note, depth ? builder->key : NULL,
				   builder->frames, depth);
}

static int begin_file(void *context, const struct replay_file *file, struct error *err)
{
	struct builder *builder = context;
	struct profile *profile = builder->profile;

	profile->nr_files += !file->chosen->later_part;
	profile->has_clock &= file->chosen->has_clock;
	if (*file->chosen->host && strings__add(&profile->hosts, file->chosen->host) < 0)
		return error__oom(err);
	return 0;
}

static int take_record(void *context, const struct replay_record *record, struct error *err)
{
	struct builder *builder = context;

	if ((record->sample && weigher__meet(&builder->weigher, record)) ||
	    (record->note ? take_note(builder, record) :
			    record->selected && add_sample(builder, record)))
		return error__oom(err);
	return quality_meter__take(&builder->meter, record, err);
}

static int end_file(void *context, const struct replay_file *file, struct error *err)
{
	struct builder *builder = context;

	weigher__end_file(&builder->weigher);
	if (level_reader__end_file(&builder->levels, file))
		return error__oom(err);
	return quality_meter__end_file(&builder->meter, file, err);
}

static void begin_builder(struct builder *builder, struct profile *profile,
			  const struct selection *selection, unsigned int flags,
			  struct shared_symbols *symbols)
{
	const struct query *query = selection->query;
	struct sites *sites = &builder->framer.sites;

	builder->profile = builder->meter.profile = sites->profile = profile;
	builder->filter = &query->filter;
	builder->flags = flags;
	builder->levels = (struct level_reader){ profile, .selection = selection };
	builder->picks_waits = filter__count_waits(&query->filter);
	builder->weigher =
		(struct weigher){ profile, &query->filter.events, .texts = &builder->texts };
	sites->shared = symbols;
	sites->wanted = flags;
	if (flags & (PROFILE_BY_LINE | PROFILE_ANY_LINES))
		sites->flags |= LOCATE_LINES;
	if (flags & PROFILE_ANY_INLINED || query->with_inlined)
		sites->flags |= LOCATE_INLINED;
}

static void builder__release(struct builder *builder)
{
	sites__release(&builder->framer.sites);
	weigher__end_file(&builder->weigher);
	level_reader__release(&builder->levels);
	buf__release(&builder->wait_marks);
	interner__release(&builder->texts);
	interner__release(&builder->raw_keys);
	free(builder->keys);
}

/* Each part of the replay has a builder and a profile. The first is the caller's, and gets all. */
static int read_parts(struct profile *profile, const struct selection *selection,
		      unsigned int flags, struct shared_symbols *symbols,
		      struct strings *without_lines, struct error *err)
{
	static const struct replay_ops ops = { begin_file, take_record, end_file };
	size_t count = parallel__count_parts(selection), begun = 0;
	autofree struct builder *builders = calloc(count, sizeof(*builders));
	autofree void **contexts = calloc(count, sizeof(*contexts));
	int ret;

	for (; builders && contexts && begun < count; begun++) {
		struct profile *own = begun ? profile__new(profile->step) : profile;

		if (!own)
			break;
		contexts[begun] = &builders[begun];
		begin_builder(&builders[begun], own, selection, flags, symbols);
	}
	ret = begun < count ? error__oom(err) :
			      parallel__replay(selection, &ops, contexts, count, err);
	for (size_t i = 0; i < begun; i++) {
		bool wanted = !ret || ret == -ENODATA;

		if (wanted &&
		    strings__add_all(without_lines, &builders[i].framer.sites.without_lines))
			ret = error__oom(err);
		builder__release(&builders[i]);
		if (wanted && i && profile__merge(profile, builders[i].profile))
			ret = error__oom(err);
		profile__free(i ? builders[i].profile : NULL);
	}
	return ret;
}

static bool lacks_cpus(const struct profile *profile)
{
	for (size_t i = 0; i < profile->nr_stacks; i++)
		if (!strcmp(profile->stacks[i].key->values[DIM_CPU], UNKNOWN_NAME))
			return true;
	return false;
}

/* The replay selected samples, so it was their stacks that did not pass. */
static int explain_no_stacks(const struct strings *functions, struct error *err)
{
	autobuf struct buf names = { 0 };

	if (!functions->count) {
		error__set(err, ENODATA,
			   "no sample that passes the filters is of those kinds of wait");
		return error__cure(err,
				   "'report --event wall --by wait' lists the kinds, if it was "
				   "recorded with --off-cpu.");
	}
	error__set(err, ENODATA, "no sample has a function like '%s' on its stack",
		   strings__join(functions, &names));
	return error__cure(err,
			   "'report --children' lists the functions. A glob matches a whole name: "
			   "try '*part*'.");
}

int profile__read(struct profile *profile, const struct selection *selection, unsigned int flags,
		  struct error *err)
{
	const struct query *query = selection->query;
	CLEANUP(symbols__free) struct symbols *own = query->symbols ? NULL : symbols__new();
	__attribute__((cleanup(strings__release))) struct strings without_lines = { 0 };
	struct symbols *symbols = query->symbols ?: own;
	struct shared_symbols shared = { symbols, PTHREAD_MUTEX_INITIALIZER };
	autobuf struct buf list = { 0 };
	int known_fetch_error, ret;
	size_t known_problems;

	if (!symbols)
		return error__oom(err);
	for (size_t i = 0; i < selection->debug_dirs.count; i++)
		if (symbols__add_directory(symbols, selection->debug_dirs.items[i]))
			return error__oom(err);
	known_fetch_error = symbols__fetch_error(symbols);
	symbols__problems(symbols, &known_problems);
	profile->now = MIN(profile->now, selection->now);

	ret = read_parts(profile, selection, flags, &shared, &without_lines, err);
	if (symbols__check_read(symbols, err))
		return -err->code;
	if (ret && (ret != -ENODATA || !(flags & PROFILE_MAY_BE_EMPTY)))
		return ret;
	if (!profile->nr_stacks && !(flags & PROFILE_MAY_BE_EMPTY) &&
	    !profile__holds_nothing(profile))
		return explain_no_stacks(&query->filter.lists[DIM_FUNCTION], err);
	if (symbols__tell_problems(symbols, known_problems, NULL, &query->observer))
		return error__oom(err);
	if (without_lines.count && (flags & PROFILE_BY_LINE || query->with_inlined))
		selection__notice(selection,
				  "no lines or inlined functions for %s: build with -g, install "
				  "debug packages, or set DEBUGINFOD_URLS",
				  strings__join(&without_lines, &list));
	if (flags & 1 << DIM_CPU && lacks_cpus(profile))
		selection__notice(
			selection,
			"the CPU is " UNKNOWN_NAME " where the files lack it: to record it for a "
			"process, perf and earlier versions of perfrecd need --sample-cpu");
	if (symbols__fetch_error(symbols) != known_fetch_error)
		symbols__tell_fetch_error(symbols, &query->observer);
	return 0;
}
