// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/profile/builder.h"

#include "analyze/profile/frames.h"
#include "analyze/profile/meter.h"
#include "analyze/profile/wait_kind.h"
#include "analyze/profile/weigher.h"
#include "base/labels.h"

struct builder {
	struct profile *profile;
	const struct selection *selection;
	unsigned int flags;
	struct framer *framer;
	struct weigher weigher;
	struct quality_meter meter;
	struct interner texts;
	uint32_t frames[MAX_STACK_DEPTH];
	struct wait_classifier classifier;
	bool picks_waits;   /* by their kind */
	const char *labels; /* of the sample in hand, if they are needed */

	/* Keys as the replay's strings make them, and in the same order the profile's own. */
	struct profile_key last_key;
	struct interner raw_keys;
	const struct profile_key **keys, *key;
	size_t nr_keys;
};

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
	const struct filter *filter = &builder->selection->query->filter;
	bool leaf_only = builder->flags & PROFILE_LEAF_ONLY;
	bool is_wait = builder->weigher.uses[record->record->event].off_cpu;
	int depth = framer__stack(builder->framer, record,
				  leaf_only && !filter->lists[DIM_FUNCTION].count && !is_wait,
				  builder->frames);
	int kind = 0, passes = 1;

	if (depth >= 0 && is_wait)
		kind = wait_classifier__classify(&builder->classifier, builder->profile,
						 record->sample, builder->frames, &depth);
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
	if (find_key(builder, record) || framer__count(builder->framer, record))
		return -ENOMEM;
	stack = profile__stack(builder->profile, builder->key, builder->frames, depth);
	return stack < 0 ? stack : weigher__add(&builder->weigher, record, stack);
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
	    (record->selected && add_sample(builder, record)))
		return error__oom(err);
	return quality_meter__take(&builder->meter, record, err);
}

static int end_file(void *context, const struct replay_file *file, struct error *err)
{
	struct builder *builder = context;

	weigher__end_file(&builder->weigher);
	return quality_meter__end_file(&builder->meter, file, err);
}

const struct replay_ops builder_ops = { begin_file, take_record, end_file };

struct builder *builder__new(struct profile *profile, const struct selection *selection,
			     unsigned int flags, struct shared_symbols *symbols)
{
	struct builder *builder = calloc(1, sizeof(*builder));

	if (!builder || !(builder->framer = framer__new(profile, symbols, flags))) {
		free(builder);
		return NULL;
	}
	builder->profile = builder->meter.profile = profile;
	builder->weigher = (struct weigher){ profile, &selection->query->filter.events,
					     .texts = &builder->texts };
	builder->selection = selection;
	builder->flags = flags;
	builder->picks_waits = filter__asks_for_waits(&selection->query->filter);
	return builder;
}

const struct strings *builder__without_lines(const struct builder *builder)
{
	return framer__without_lines(builder->framer);
}

void builder__free(struct builder *builder)
{
	if (!builder)
		return;
	framer__free(builder->framer);
	weigher__end_file(&builder->weigher);
	wait_classifier__release(&builder->classifier);
	interner__release(&builder->texts);
	interner__release(&builder->raw_keys);
	free(builder->keys);
	free(builder);
}
