// SPDX-License-Identifier: GPL-2.0-only
/*
 * Puts the functions of Python and its like into the stacks of --call-graph auto. It joins
 * lib/code/runtimes to a session: to the task table's maps, the fallbacks and the saver.
 */
#include <sys/mman.h>

#include "base/clock.h"
#include "code/runtimes/runtimes.h"
#include "record/plan/planner.h"
#include "record/recorder/stages/stage.h"

/* A process with more maps than this is searched at most once a second, however they change. */
#define MANY_MAPS 1000

/* What the saver has had of one chunk. */
struct saved_chunk {
	uint64_t used_in; /* the last file that has needed it */
	uint64_t saved_for;
	uint32_t nr_functions;
};

struct runtime_stage {
	struct stage base;
	struct runtimes *runtimes;
	struct saved_chunk chunks[MAX_CHUNKS];
	uint64_t programs;
};

static void fall_back(void *base, const char *runtime, pid_t pid, const struct error *err)
{
	capture__extend_fallback(((struct stage *)base)->context->capture, FALLBACK_RUNTIME,
				 "%s processes such as %d show only native frames: %s. %s", runtime,
				 pid, err->cause, err->cure);
}

static void book_missed(void *base, uint64_t id, uint64_t count)
{
	struct stream *stream = ((struct stage *)base)->context->stream;

	for (size_t i = 0; i < stream->nr_events; i++)
		if (stream_event__has_id(&stream->events[i], id))
			stream->events[i].stats.dropped += count;
}

static void save_chunk(struct runtime_stage *stage, const struct function_chunk *chunk,
		       uint64_t file)
{
	int fd = memfd_create("functions", MFD_CLOEXEC);
	int ret = fd < 0 ? -errno : function_chunk__write(chunk, fd);

	if (ret)
		close_fd(&fd);
	saver__save_made(stage->base.context->saver, &chunk->mapping, ret ?: fd, file);
}

static void save_chunks(struct stage *base)
{
	struct runtime_stage *stage = (struct runtime_stage *)base;
	const struct function_chunk *chunk;

	for (size_t i = 0; (chunk = runtimes__chunk(stage->runtimes, i)); i++) {
		struct saved_chunk *saved = &stage->chunks[i];

		/* Retention may have deleted it while no file needed it. */
		if (saved->used_in == saved->saved_for && saved->nr_functions == chunk->nr)
			continue;
		save_chunk(stage, chunk, saved->used_in);
		saved->saved_for = saved->used_in;
		saved->nr_functions = chunk->nr;
	}
}

static void forget_chunks(void *context)
{
	struct runtime_stage *stage = context;

	save_chunks(&stage->base);
	memset(stage->chunks, 0, sizeof(stage->chunks));
	stage->base.context->stream->tasks.runtime_epoch++;
}

static void search_maps(struct runtime_stage *stage, struct process *process)
{
	struct process_runtimes *known = &process->runtimes;
	uint64_t now = stage->base.context->now;

	known->program = known->program ?: ++stage->programs;
	if (known->nr_maps == process->maps.nr || now < known->next_search)
		return;
	known->nr_maps = process->maps.nr;
	known->next_search = known->nr_maps > MANY_MAPS ? now + SEC : 0;
	for (const struct map *map = maps__next(&process->maps, 0); map;
	     map = maps__next(&process->maps, map->end))
		if (map->prot & PROT_EXEC && map->dso->path[0] == '/')
			known->claims |= runtimes__claims(map->dso->path);
}

/* Attaches early, so that a process's first samples have their frames. */
static void expect(struct runtime_stage *stage, pid_t pid, unsigned int claims)
{
	if (claims && capture__has_process(stage->base.context->capture, pid))
		runtimes__expect(stage->runtimes, pid, claims);
}

/* The BPF program is loaded when the first interpreter turns up. */
static int give_program(struct stage *base)
{
	return capture__set_program(base->context->capture,
				    runtimes__program(((struct runtime_stage *)base)->runtimes));
}

static int start(struct stage *base)
{
	struct runtime_stage *stage = (struct runtime_stage *)base;

	/* A command's maps are still ours. */
	if (base->context->options->target == TARGET_COMMAND)
		return 0;
	for (struct process *process = base->context->stream->tasks.processes; process;
	     process = process->hh.next) {
		search_maps(stage, process);
		expect(stage, process->pid, process->runtimes.claims);
	}
	return give_program(base);
}

static int note_mapping(struct stage *base, const struct ring_record *record)
{
	const struct mmap2_record *mmap2 = (const void *)record->header;

	if (mmap2->header.type == PERF_RECORD_MMAP2 &&
	    !(mmap2->header.misc & PERF_RECORD_MISC_MMAP_DATA) &&
	    record__holds_text(&mmap2->header, sizeof(*mmap2)))
		expect((struct runtime_stage *)base, mmap2->pid, runtimes__claims(mmap2->path));
	return 0;
}

static void begin_pass(struct stage *base)
{
	runtimes__begin_pass(((struct runtime_stage *)base)->runtimes, base->context->now);
}

static void begin_sample(struct runtime_stage *stage, struct staged_sample *sample)
{
	const struct process *process = sample->thread->process;

	sample->runtimes = stage->runtimes;
	runtimes__begin(stage->runtimes,
			&(struct runtime_sample){ .pid = process->pid,
						  .tid = sample->thread->tid,
						  .program = process->runtimes.program,
						  .claims = process->runtimes.claims,
						  .time = sample->time,
						  .saved = &sample->raw.saved,
						  .ip = sample->raw.ip,
						  .kind = sample->blocked ? SAMPLE_BLOCKED :
							  sample->event->refuses_program ?
									    SAMPLE_WITHOUT_PROGRAM :
									    SAMPLE_WITH_PROGRAM });
}

static int map_chunk(struct runtime_stage *stage, struct maps *maps, size_t index)
{
	const struct function_chunk *chunk = runtimes__chunk(stage->runtimes, index);
	const struct map *map = chunk ? maps__find(maps, chunk->mapping.start) : NULL;

	if (!chunk)
		return 0;
	stage->chunks[index].used_in = stage->base.context->stream->file.number;
	if (map && !strcmp(map->dso->path, chunk->path))
		return 0;
	return maps__insert(maps, &stage->base.context->stream->tasks.dsos, &chunk->mapping);
}

static int add_frames(struct stage *base, struct staged_sample *sample)
{
	struct process *process = sample->thread ? sample->thread->process : NULL;
	struct runtime_stage *stage = (struct runtime_stage *)base;
	struct unwound_stack *stack = sample->stack;
	size_t last = SIZE_MAX;
	int ret;

	if (process)
		search_maps(stage, process);
	/* Of a wait that is over, the process has nothing more to tell. */
	if (!process || !process->runtimes.claims ||
	    (sample->event->planned->off_cpu && !sample->blocked))
		return stage__sample(base->inner, sample);
	begin_sample(stage, sample);
	ret = stage__sample(base->inner, sample);
	if (ret || !runtimes__finish(stage->runtimes, stack))
		return ret;

	for (size_t i = 0; i < stack->depth; i++) {
		size_t index = function_chunk__index(stack->frames[i].pc);

		if (runtime_address__is(stack->frames[i].pc) && TAKE(last, index) != index &&
		    map_chunk(stage, &process->maps, index))
			return -ENOMEM;
	}
	if ((sample->raw.record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER)
		sample->ip = stack->frames[0].pc;
	return 0;
}

static void add_status(const struct stage *base, json_t *status)
{
	json_object_set_new(status, "runtimes",
			    runtimes__status(((const struct runtime_stage *)base)->runtimes));
}

static int open_stage(struct stage *base, struct error *err)
{
	struct runtime_stage *stage = (struct runtime_stage *)base;
	const struct options *options = base->context->options;
	struct runtimes_config config = { .fall_back = fall_back,
					  .forget = forget_chunks,
					  .missed = book_missed,
					  .context = base,
					  .samples = options__sample_runtimes(options) };

	if (!stream__needs_unwinding(base->context->stream) || !options->runtimes)
		return STAGE_UNUSED;
	if (!base->context->debug_dir) {
		error__set(&config.refusal, EROFS,
			   "their names would be kept with the saved binaries");
		error__cure(&config.refusal,
			    "Record to a directory, and without --no-save-binaries.");
	}
	stage->runtimes = runtimes__new(&config);
	return stage->runtimes ? 0 : error__oom(err);
}

static void close_stage(struct stage *base)
{
	runtimes__free(((struct runtime_stage *)base)->runtimes);
}

const struct stage_type runtime_stage = {
	.size = sizeof(struct runtime_stage),
	.open = open_stage,
	.close = close_stage,
	.start = start,
	.begin_pass = begin_pass,
	.record = note_mapping,
	.sample = add_frames,
	.end_pass = give_program,
	.flush = save_chunks,
	.add_status = add_status,
};
