// SPDX-License-Identifier: GPL-2.0-only
#include "record/recorder/loader.h"

#include <inttypes.h>

/* The fork or the munmap of a very large process keeps its lock for about this long. */
#define PATIENCE SEC

struct maps_errand {
	struct errand base;
	struct loader *loader;
	bool with_data, for_sample;
	int result;
	struct maps maps;
	struct dso *dsos; /* of those alone, as the task table is the drain thread's */
};

static void read_maps(struct errand *base)
{
	struct maps_errand *errand = (struct maps_errand *)base;

	errand->result =
		maps__read(&errand->maps, &errand->dsos, base->chore.tid, errand->with_data);
}

/* Then /proc may have shown the next program, whose names are wrong for the samples before it. */
static bool has_exec_to_come(const struct held_records *held, pid_t pid)
{
	for (const struct waiting_record *each = held_records__first(held); each;
	     each = held_records__next(held, each)) {
		const struct comm_record *comm = (const void *)&each->record;

		if (comm->header.type == PERF_RECORD_COMM &&
		    comm->header.misc & PERF_RECORD_MISC_COMM_EXEC && comm->pid == pid)
			return true;
	}
	return false;
}

/* What lay at those addresses for the samples before such a record, /proc no longer shows. */
static int mark_maps_to_come(const struct held_records *held, pid_t pid, struct maps *shown)
{
	for (const struct waiting_record *each = held_records__first(held); each;
	     each = held_records__next(held, each)) {
		const struct mmap2_record *mmap2 = (const void *)&each->record;
		const struct map *map;
		struct map *own;

		if (mmap2->header.type != PERF_RECORD_MMAP2 || mmap2->pid != pid)
			continue;
		map = maps__find(shown, mmap2->start);
		if (!map || map->start != mmap2->start || map->end > mmap2->start + mmap2->size)
			continue;
		own = maps__own(shown, map);
		if (!own)
			return -ENOMEM;
		own->is_to_come = true;
	}
	return 0;
}

/* The name that /proc gave it may be the next program's too. This is how readers show none. */
static void forget_name(struct thread *leader)
{
	char comm[COMM_SIZE] = "";

	if (!leader || !leader->process->stale)
		return;
	snprintf(comm, sizeof(comm), ":%d", leader->tid);
	thread__rename(leader, comm);
}

static int note_late(struct loader *loader, struct process *process)
{
	if (TAKE(process->unanswered_in, errand__round(loader->stream->time)))
		return 0;
	return capture__fall_back(loader->capture, NULL, "late-mappings",
				  "%" PRIu64 " processes did not show their mappings in time, so "
				  "some of their samples have no names; the last: %d",
				  ++loader->nr_late, process->pid);
}

static int take_maps(struct errand *base, bool answered)
{
	struct maps_errand *errand = (struct maps_errand *)base;
	struct loader *loader = errand->loader;
	struct tasks *tasks = &loader->stream->tasks;
	struct thread *thread = tasks__find(tasks, base->chore.tid);
	struct process *process = thread ? thread->process : NULL;

	if (!process)
		return 0;
	if (!answered)
		return errand->for_sample ? note_late(loader, process) : 0;
	if (errand->result == -ENOMEM)
		return -ENOMEM;
	if (has_exec_to_come(loader->held, process->pid))
		forget_name(tasks__find(tasks, process->pid));
	else if (!errand->result && errand->maps.nr)
		return mark_maps_to_come(loader->held, process->pid, &errand->maps) ?:
			       tasks__take_maps(tasks, process, &errand->maps);
	/* A process that has gone keeps the maps that we knew. */
	process->stale &= !errand->for_sample;
	process->nr_loaded_maps = process->maps.nr;
	return 0;
}

static void release_maps(struct errand *base)
{
	maps__clear(&((struct maps_errand *)base)->maps);
}

static int ask(struct loader *loader, const struct thread *thread, bool for_sample)
{
	static const struct errand_type type = { PATIENCE, read_maps, take_maps, release_maps };
	struct maps_errand *errand = malloc(sizeof(*errand));

	if (!errand)
		return -ENOMEM;
	*errand = (struct maps_errand){
		{ { .tid = thread->tid, .work.lane = work__lane_of_process(thread->process->pid) },
		  .type = &type },
		loader,
		.with_data = loader->stream->plan->sideband.mmap_data,
		.for_sample = for_sample
	};
	return errands__ask(loader->errands, &errand->base);
}

int loader__load(struct loader *loader, struct thread *thread)
{
	const struct process *process = thread->process;
	bool has_failed = process->unanswered_in == errand__round(loader->stream->time);

	if (!has_failed || !thread->comm[0])
		capture__name_thread(loader->capture, thread);
	return process->stale && !has_failed ? ask(loader, thread, true) : 0;
}

int loader__update_next(struct loader *loader)
{
	const struct process *process;

	while ((process = tasks__take_outdated(&loader->stream->tasks))) {
		const struct thread *thread = process->threads;

		/* A leader that has exited shows no maps, though its other threads do. */
		while (thread && thread->exit_time)
			thread = thread->next;
		if (thread)
			return ask(loader, thread, false);
	}
	return 0;
}
