/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The parts of the perf.data export. A pipe's header comes first, yet depends on every source, so
 * the records that are kept wait in a spill file. From there they are merged by time and encoded
 * anew.
 */
#pragma once

#include "analyze/query/replay.h"
#include "base/numbers.h"
#include "export/export.h"

/* A record without the fields that depend on its file. */
struct merge_entry {
	uint64_t time; /* by the output's clock */
	uint64_t ip, addr, period;
	uint64_t enabled, running; /* steps, not sums */
	int32_t pid, tid, cpu;
	int32_t owner;	/* it is wanted only if this process is; -1 if it always is */
	uint32_t event; /* in merge->events */
	uint32_t type;
	uint16_t misc;
	uint16_t nr_steps;
	uint32_t body_size; /* what follows a sample's read values, or precedes a trailer */
	struct entry_step {
		uint64_t event, value;
	} steps[];
};

static inline uint8_t *merge_entry__body(struct merge_entry *entry)
{
	return (uint8_t *)&entry->steps[entry->nr_steps];
}

static inline size_t merge_entry__size(const struct merge_entry *entry)
{
	return sizeof(*entry) + entry->nr_steps * sizeof(*entry->steps) + ALIGN8(entry->body_size);
}

enum record_role {
	ROLE_NONE,
	ROLE_TASK,   /* names a process or its maps, for any later sample */
	ROLE_KERNEL, /* likewise for code that the kernel made */
	ROLE_CGROUP,
	ROLE_LOSS,     /* belongs to its moment, and to no process */
	ROLE_ACTIVITY, /* belongs to its moment and its process */
};

struct record_traits {
	enum record_role role;
	unsigned int nr_pids; /* and tids, with which its body begins */
	bool of_its_event;    /* so it is left out if that is */
};

/* A type that is not copied has ROLE_NONE, and so has a sample. */
struct record_traits record_traits__of(uint32_t type);

/* The entries of one file. */
struct run {
	uint64_t offset, end; /* in the spill file */
	uint64_t first, last; /* the times of what was in range; earlier names move up to first */
	int32_t *pids;	      /* the processes that it wants, sorted */
	size_t nr_pids;
	size_t next; /* in its chain; 0 for none */
};

/* Runs of one series that follow each other in time, and whose pids mean the same. */
struct run_chain {
	size_t run, last_run;
	bool done;
	uint64_t time; /* of its next entry */
	struct buf window;
	size_t taken;	      /* of the window */
	struct numbers *pids; /* to those of the output */
};

struct spill {
	int fd;
	struct buf unwritten;
	uint64_t size;
	struct run *runs;
	size_t nr_runs;
	struct run_chain *chains;
	size_t nr_chains;
	struct numbers *chain_of_series; /* its index plus one */
};

int spill__open(struct spill *spill, struct error *err);
void spill__release(struct spill *spill);
/* Adds a copy of the entry's fixed part, and gives it to be filled in before the next call. */
struct merge_entry *spill__add(struct spill *spill, const struct merge_entry *entry,
			       struct error *err);
/* Overwrites a part of an entry. */
int spill__change(struct spill *spill, uint64_t offset, const void *data, size_t size,
		  struct error *err);
/* Takes the run and its pids. Gives 0 or -ENOMEM. */
int spill__add_run(struct spill *spill, struct run *run, size_t series);

typedef int entry_visitor(void *context, struct run_chain *chain, struct merge_entry *entry,
			  struct error *err);
/* Visits the wanted entries of all runs, in time order. */
int spill__play(struct spill *spill, const struct observer *observer, entry_visitor *visit,
		void *context, struct error *err);

struct merged_event {
	struct perf_event_attr attr;
	char *name;
	char *group_name;  /* of a leader that a file described as one */
	size_t leader;	   /* which may be itself */
	size_t group_size; /* for a leader */
	size_t last_file;  /* that had it, counting from 1 */
	bool selected;
	uint64_t id;		  /* in the output; 0 if it is left out */
	uint64_t counted, scaled; /* in the sources; the second is for the whole time */
	uint64_t sum, enabled, running;
};

/* Where a kernel was. A perf.data has room for one. */
struct kernel_place {
	bool known;
	uint64_t start, size, reference;
	struct build_id build_id;
	const char *host;
	char release[128];
};

enum kernel_match {
	KERNEL_SAME,  /* the boot that the output describes */
	KERNEL_MOVED, /* the same build at another address, or on another host */
	KERNEL_OTHER,
};

struct merge {
	const struct selection *selection;
	struct export_summary *summary;
	struct perf_form form;
	const struct chosen_file *first; /* whose clock the output has */
	struct range sample_times;	 /* the first and the last */
	struct header *header;
	struct spill spill;
	struct merged_event *events;
	size_t nr_events;
	struct buf labels;	      /* that every file with a selected sample has */
	uint64_t nr_records;	      /* of samples, members' too */
	uint64_t records_labelled;    /* when a file last had its say in those */
	struct strings metrics;	      /* the notes that every file has */
	struct strings words;	      /* of the output's command line */
	struct numbers *listed;	      /* build-ids and kernel maps that the output has */
	struct numbers *cgroups;      /* the ids in use, to whether a selected sample has them */
	struct numbers *cgroup_paths; /* to their ids */
	struct kernel_place kernel;
	struct buf kernel_maps; /* entries that open the output */
	uint64_t nr_unnamed;	/* samples whose kernel addresses had to lose their names */
	bool has_aux;

	/* Of the file in hand. */
	struct merge_file {
		const struct replay_file *replayed;
		size_t number;	/* counting from 1 */
		uint64_t shift; /* from its clock to the output's */
		uint64_t time;
		bool in_range; /* something of it was */
		struct run run;
		size_t *events; /* from its events to the merged ones */
		size_t nr_events;
		struct numbers *cgroups; /* its ids to the output's */
		struct kernel_place kernel;
		enum kernel_match kernel_match;
		struct process_needs *processes;
		struct mapped_path *paths;
		size_t nr_build_ids;	/* that paths has taken in */
		struct numbers *stated; /* the places of held stacks in statements, from 1 */
		struct last_statement *statements;
		size_t nr_statements;
	} file;
};

/* header.c */

/* Matches the events that the file in hand has gained with those of earlier files. */
int merge__take_events(struct merge *merge, struct error *err);
/* Keeps the features of the file in hand that hold for all so far. */
int merge__take_features(struct merge *merge, struct error *err);
/* Chooses the events to write, and gives them their ids. */
int merge__finish_header(struct merge *merge, struct error *err);

/* names.c: these give 0 or -ENOMEM. */

int names__want_process(struct merge *merge, int32_t pid);
int names__take_fork(struct merge *merge, const struct record_fields *fields);
/* These two may change the entry's body. */
int names__take_map(struct merge *merge, struct merge_entry *entry,
		    const struct record_fields *fields);
int names__take_cgroup(struct merge *merge, struct merge_entry *entry,
		       const struct record_fields *fields);
/* Whether it has the path or the labels of a cgroup that no selected sample is in. */
bool names__is_unsampled_cgroup(const struct merge *merge, struct merge_entry *entry);
/* Gives 1 if the map is news to the output, and is of its kernel. */
int names__take_kernel_map(struct merge *merge, const struct record_fields *fields);
/* Makes a sample's kernel addresses and cgroup id mean in the output what they did in its file. */
void names__translate(struct merge *merge, struct merge_entry *entry, const struct sample *sample);
/* Lists the wanted processes in the run, and their build-ids in the header. */
int names__end_file(struct merge *merge);
void names__forget_file(struct merge_file *file);

/* levels.c */

/* The time that a statement from before the range is given. */
uint64_t levels__start(const struct merge_file *file);
/* For the entry that was added last, whose body has a held_note at this offset. 0 or -ENOMEM. */
int levels__take(struct merge *merge, struct merge_entry *entry, size_t offset);
int levels__end_file(struct merge *merge, struct error *err);

/* encode.c */

int merge__write(struct merge *merge, int fd, struct error *err);
