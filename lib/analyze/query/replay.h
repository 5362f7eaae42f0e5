/* SPDX-License-Identifier: GPL-2.0-only */
/* Plays a selection's files record by record, and says what each sample counts for. */
#pragma once

#include "analyze/query/outcome.h"
#include "perfdata/memory_events.h"

#define REPLAY_DOING "Reading"

/* What one event counted since its last sample: a difference of read values, or the period. */
struct step {
	int event; /* in the file's header; -1 for an id that the header lacks */
	uint64_t id;
	uint64_t value;
	double scale;  /* above 1 if the event took turns on the PMU: see step__scaled() */
	bool selected; /* it passes --event */
};

/* With an estimate of what was counted while others had the PMU. */
static inline uint64_t step__scaled(const struct step *step)
{
	return step->scale > 1 ? (uint64_t)MIN((double)step->value * step->scale + 0.5, 0x1p63) :
				 step->value;
}

/* The function of what was counted, but at no sample; and its comm, if it is no thread's. */
#define UNSAMPLED_NAME "[unsampled]"

struct replay_file {
	const struct chosen_file *chosen;
	const struct header *header;
	const struct range *asked;
	struct machine *machine; /* its tasks and maps so far: see machine.h */
	struct labeller *labeller;
};

struct replay_record {
	const struct replay_file *file;
	const struct record *record;
	uint64_t wall; /* the record's time plus the file's wall_offset; 0 if it has no time */
	/* Its time is in the range and no earlier snapshot had it. True if it has no time. */
	bool in_range;
	/*
	 * For a loss, and for a sample that carries the counts of lost ones; else NULL. Its counts
	 * are then only the part that falls in the range. Such a loss is in_range if any of it is,
	 * and such a sample may be selected though it is not in_range: its steps count, but it does
	 * not.
	 */
	const struct spread *spread;
	struct range part; /* to which those counts were cut */
	/* With a step: the start of its slot. One with a spread comes once for each that it
	 * touches. */
	uint64_t slot;

	/* The rest is for samples, and otherwise zero. */
	bool selected; /* in range, through the filter, and with a selected step */
	const struct sample *sample;
	/*
	 * Of a sample of memory-held from before the range's end; else NULL. It says what the level
	 * is from then on, so it may be selected though it is not in_range.
	 */
	const struct held_note *note;
	const struct step *steps; /* one for each read value, in their order; else just one */
	size_t nr_steps;
	/*
	 * Each event of its group that can sample has its steps at its own samples alone. The first
	 * of them is then the leader, and only its samples are what a report calls samples.
	 */
	bool apart;
	int leader;	/* the record's own event, unless apart */
	bool unsampled; /* it has no address, and holds counts that no real sample stands for */
	uint64_t enabled, running; /* steps of the two time fields, where it has them */
	/* They last as long as the replay. NULL for PMU, CPU and labels, and where unknown. */
	const char *values[NR_KEY_DIMENSIONS];
	const char *cgroup_labels; /* see struct known_cgroup */
	struct task *thread;
};

static inline bool replay_record__is_members(const struct replay_record *record)
{
	return record->leader != record->record->event;
}

/* A sample's set of labels, which lasts as long as the replay. NULL without memory. */
const char *replay__labels(const struct replay_record *record);

/* Each gives 0, or a negative errno that ends the replay. */
struct replay_ops {
	int (*begin)(void *context, const struct replay_file *file, struct error *err);
	/*
	 * Every record in time order, selected or not, once the tables have taken it in. Those that
	 * are played past the end of the range, to reach a loss, are given the range's last moment.
	 */
	int (*record)(void *context, const struct replay_record *record, struct error *err);
	int (*end)(void *context, const struct replay_file *file, struct error *err);
};

/* Some of a selection's files, and who hears of them in place of the query's observer. */
struct replay_span {
	size_t first, end;
	struct observer observer;
};

/*
 * One file after the other; files of different series may overlap in time. A damaged file gives
 * what it can, and a notice. The outcome, which the caller releases, explains an empty result.
 */
int replay__play(const struct selection *selection, const struct replay_span *span,
		 const struct replay_ops *ops, void *context, struct replay_outcome *outcome,
		 struct error *err);
