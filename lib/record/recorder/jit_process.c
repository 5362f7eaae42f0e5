// SPDX-License-Identifier: GPL-2.0-only
#include "record/recorder/jit_process.h"

#include <fnmatch.h>
#include <sys/mman.h>
#include <sys/pidfd.h>

#include "system/host/task_stat.h"

/* /proc gives the start of a process in ticks, rounded down. */
#define TICK (10 * MSEC)
/* By how much a file's time may lag. */
#define FILE_TIME_LAG (20 * MSEC)

static const struct {
	const char *file;
	enum jit_maker maker;
} makers[] = {
	{ "node", JIT_NODE },
	{ "node[0-9 ]*", JIT_NODE },
	{ "nodejs*", JIT_NODE },
	{ "libnode.so*", JIT_NODE },
	{ "libcoreclr.so*", JIT_DOTNET },
	{ "memfd:doublemapper*", JIT_DOTNET },
	{ "libjvm.so*", JIT_JAVA },
};

static enum jit_maker maker_of(const struct process *process)
{
	for (const struct map *map = maps__next(&process->maps, 0); map;
	     map = maps__next(&process->maps, map->end))
		for (size_t i = 0; i < ARRAY_SIZE(makers); i++)
			if (!fnmatch(makers[i].file, basename(map->dso->path), 0))
				return makers[i].maker;
	return JIT_UNKNOWN;
}

static bool is_same_program(const struct task_stat *a, const struct task_stat *b)
{
	return !memcmp(a->layout, b->layout, sizeof(a->layout));
}

void jit_process__find_ancestors(struct process_jit *jit, pid_t pid, uint64_t clock_offset)
{
	uint64_t now = clock__now(CLOCK_MONOTONIC) - clock_offset;

	for (struct ancestor *each = jit->ancestors; each < jit->ancestors + MAX_ANCESTORS;
	     each++) {
		struct task_stat child, parent;

		if (!each->pid) {
			if (!task_stat__of_program(pid, &child))
				return;
			each->forked_at = now - MIN(now, child.age);
			if (!child.forked || !task_stat__of_program(child.parent, &parent) ||
			    !is_same_program(&child, &parent))
				return;
			each->forked_at += TICK;
			each->pid = child.parent;
		}
		pid = each->pid;
	}
}

struct jit_survey jit_process__survey(const struct process *process, const struct stream *stream)
{
	return (struct jit_survey){ process->pid, maker_of(process), stream->namespace_offset,
				    process->jit };
}

void jit_survey__run(struct jit_survey *survey)
{
	struct process_jit *jit = &survey->jit;
	struct task_stat own, run;
	bool lives = task_stat__of_program(survey->pid, &own);

	if (lives)
		jit->id = jit_copy__id(survey->pid, &own, survey->maker);
	jit_process__find_ancestors(jit, survey->pid, survey->clock_offset);
	for (struct ancestor *each = jit->ancestors; each < jit->ancestors + MAX_ANCESTORS; each++)
		if (each->pid && !each->jit_id.size && task_stat__of_program(each->pid, &run) &&
		    (!lives || is_same_program(&own, &run)))
			each->jit_id = jit_copy__id(each->pid, &run, survey->maker);
}

void jit_process__identify(struct process *process, const struct jit_survey *survey, uint64_t salt)
{
	enum jit_maker maker = survey ? survey->maker : maker_of(process);
	struct process_jit *jit = &process->jit;

	if (survey)
		*jit = survey->jit;
	if (!jit->id.size)
		jit->id = made_id__of_jit(salt, process->pid, maker);
	for (struct ancestor *each = jit->ancestors; each < jit->ancestors + MAX_ANCESTORS; each++)
		if (each->pid && !each->jit_id.size)
			each->jit_id = made_id__of_jit(salt, each->pid, maker);
}

const struct map *jit_process__next_dump(const struct process *process, uint64_t address)
{
	const struct map *map = maps__next(&process->maps, address);

	while (map && fnmatch("jit-[0-9]*.dump*", basename(map->dso->path), 0))
		map = maps__next(&process->maps, map->end);
	return map;
}

size_t jit_process__nr_owners(const struct process *process)
{
	size_t count = 0;

	while (count < MAX_ANCESTORS && process->jit.ancestors[count].pid)
		count++;
	return count + 1;
}

struct copy_job *jit_process__job(const struct process *process, size_t owner,
				  const struct stream *stream, const char *debug_dir,
				  enum binary_kind kind, const struct map *map)
{
	const struct process_jit *jit = &process->jit;
	const struct ancestor *ancestor = owner ? &jit->ancestors[owner - 1] : NULL;
	uint64_t since =
		MAX(jit->exec_time, owner < MAX_ANCESTORS ? jit->ancestors[owner].forked_at : 0);
	struct binary_key key = { debug_dir, kind, ancestor ? ancestor->jit_id : jit->id };
	struct copy_job *job = copy_job__new(&key, map->dso->path, stream->file.number);

	if (!job)
		return NULL;
	job->jit.pid = ancestor ? ancestor->pid : process->pid;
	job->jit.place.since = since ? stream__wall_time(stream, since) - FILE_TIME_LAG : 0;
	job->jit.progress.times.clock_offset = stream->namespace_offset;
	for (size_t i = 0; kind == BINARY_JIT && !owner && i + 1 < jit_process__nr_owners(process);
	     i++)
		jit_journal__add(
			&job->jit.lineage,
			&(struct jit_entry){ map->flags & MAP_SHARED ? JIT_SHARES : JIT_FORKED,
					     jit->ancestors[i].forked_at, BUILD_ID_MAX,
					     jit->ancestors[i].jit_id.bytes });
	return job;
}

/* A child has its parent's jitdump mapped too. */
static bool open_dump(struct jit_copy *copy, pid_t tid, const struct mapping *mapping)
{
	if (strtol(basename(mapping->path) + strlen("jit-"), NULL, 10) != copy->place.inner_pid)
		return false;
	close_fd(&copy->place.directory);
	copy->dump = mapped_file__open(tid, mapping, NULL, NULL);
	return copy->dump >= 0;
}

bool jit_process__find_list(struct copy_job *job)
{
	struct jit_copy *copy = &job->jit;
	pid_t tid = job->work.tid;
	/* Read before the age, so that a delay between the two refuses no map. */
	uint64_t now = clock__now(CLOCK_REALTIME);
	struct task_stat run;

	job->fd = pidfd_open(copy->pid, 0);
	if (task_stat__of_program(copy->pid, &run))
		copy->place.since = MAX(copy->place.since, now - run.age - FILE_TIME_LAG);
	copy->guessed = jit_map_place__find(copy->pid, &copy->place);
	/* With neither an owner nor an age to go by, any file of that name would pass. */
	if (copy->guessed && (jit_map_place__guess(copy->pid, tid, &copy->place) ||
			      (!copy->place.since && copy->place.owner == (uid_t)-1)))
		return false;
	return job->key.kind == BINARY_JIT || open_dump(copy, tid, &job->mapping);
}
