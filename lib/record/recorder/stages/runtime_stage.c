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
/* In PERF_RECORD_MMAP2. */
#define MMAP2_PATH_AT 72

/* What the saver has had of one chunk. */
struct saved_chunk {
	uint64_t used_in; /* the last file that has needed it */
	uint64_t saved_for;
	uint32_t nr_functions;
};

struct runtime_stage {
	struct stage_config config;
	const struct capture *capture;
	struct runtimes *runtimes;
	struct saved_chunk chunks[MAX_CHUNKS];
	uint64_t now;
	uint64_t programs;
};

static void fall_back(void *context, const char *runtime, pid_t pid, const struct error *err)
{
	const struct runtime_stage *stage = context;
	char text[sizeof(err->cause) + sizeof(err->cure) + 128];
	int start = snprintf(text, sizeof(text), "fallback " FALLBACK_RUNTIME ": ");

	snprintf(text + start, sizeof(text) - start,
		 "%s processes such as %d show only native frames: %s. %s", runtime, pid,
		 err->cause, err->cure);
	plan__extend_fallback(stage->config.plan, FALLBACK_RUNTIME, "%s", text + start);
	stage->config.notice(stage->config.context, text);
}

static void book_missed(void *context, uint64_t id, uint64_t count)
{
	struct stream *stream = ((struct runtime_stage *)context)->config.stream;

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
	saver__save_made(stage->config.saver, &chunk->mapping, ret ?: fd, file);
}

static void save_chunks(void *context)
{
	struct runtime_stage *stage = context;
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

	save_chunks(stage);
	memset(stage->chunks, 0, sizeof(stage->chunks));
	stage->config.stream->tasks.runtime_epoch++;
}

static void search_maps(struct runtime_stage *stage, struct process *process)
{
	struct process_runtimes *known = &process->runtimes;

	known->program = known->program ?: ++stage->programs;
	if (known->nr_maps == process->maps.nr || stage->now < known->next_search)
		return;
	known->nr_maps = process->maps.nr;
	known->next_search = known->nr_maps > MANY_MAPS ? stage->now + SEC : 0;
	for (const struct map *map = maps__next(&process->maps, 0); map;
	     map = maps__next(&process->maps, map->end))
		if (map->prot & PROT_EXEC && map->dso->path[0] == '/')
			known->claims |= runtimes__claims(map->dso->path);
}

/* Attaches early, so that a process's first samples have their frames. */
static void expect(struct runtime_stage *stage, pid_t pid, unsigned int claims)
{
	if (claims && capture__has_process(stage->capture, pid))
		runtimes__expect(stage->runtimes, pid, claims);
}

static void start(void *context, const struct capture *capture)
{
	struct runtime_stage *stage = context;

	stage->capture = capture;
	/* A command's maps are still ours. */
	if (stage->config.options->target == TARGET_COMMAND)
		return;
	for (struct process *process = stage->config.stream->tasks.processes; process;
	     process = process->hh.next) {
		search_maps(stage, process);
		expect(stage, process->pid, process->runtimes.claims);
	}
}

static void peek(void *context, const struct ring_record *record)
{
	const struct perf_event_header *header = record->header;
	const char *path = (const char *)header + MMAP2_PATH_AT;
	struct runtime_stage *stage = context;

	if (header->type == PERF_RECORD_MMAP2 && !(header->misc & PERF_RECORD_MISC_MMAP_DATA) &&
	    header->size > MMAP2_PATH_AT && memchr(path, 0, header->size - MMAP2_PATH_AT))
		expect(stage, *(const pid_t *)(header + 1), runtimes__claims(path));
}

static void begin_pass(void *context, const struct pass *pass)
{
	struct runtime_stage *stage = context;

	stage->now = pass->now;
	runtimes__tend(stage->runtimes, pass->now);
}

static enum unwind_step step(void *runtimes, const struct stack_copy *stack,
			     const struct unwind_frame *frames, size_t depth, uint64_t link,
			     struct unwind_frame *caller)
{
	return runtimes__step(runtimes, stack, frames, depth, link, caller);
}

static void prepare(void *context, struct staged_sample *sample)
{
	struct process *process = sample->thread ? sample->thread->process : NULL;
	struct runtime_stage *stage = context;

	if (process)
		search_maps(stage, process);
	/* Of a wait that is over, the process has nothing more to tell. */
	if (!process || !process->runtimes.claims ||
	    (sample->event->planned->off_cpu && !sample->blocked))
		return;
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
	sample->step = step;
	sample->stepper = stage->runtimes;
}

static int map_chunk(struct runtime_stage *stage, struct maps *maps, size_t index)
{
	const struct function_chunk *chunk = runtimes__chunk(stage->runtimes, index);
	const struct map *map = chunk ? maps__find(maps, chunk->mapping.start) : NULL;

	if (!chunk)
		return 0;
	stage->chunks[index].used_in = stage->config.stream->file.number;
	if (map && !strcmp(map->dso->path, chunk->path))
		return 0;
	return maps__insert(maps, &stage->config.stream->tasks.dsos, &chunk->mapping);
}

static int add_frames(void *context, struct staged_sample *sample)
{
	struct unwound_stack *stack = sample->stack;
	struct runtime_stage *stage = context;
	size_t last = SIZE_MAX;

	if (sample->stepper != stage->runtimes || !runtimes__finish(stage->runtimes, stack))
		return 0;
	for (size_t i = 0; i < stack->depth; i++) {
		size_t index = function_chunk__index(stack->frames[i].pc);

		if (runtime_address__is(stack->frames[i].pc) && TAKE(last, index) != index &&
		    map_chunk(stage, &sample->thread->process->maps, index))
			return -ENOMEM;
	}
	if ((sample->raw.record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER)
		sample->ip = stack->frames[0].pc;
	return 0;
}

static int program(const void *context)
{
	return runtimes__program(((const struct runtime_stage *)context)->runtimes);
}

static json_t *status(const void *context)
{
	return runtimes__status(((const struct runtime_stage *)context)->runtimes);
}

static int open_stage(void **opened, const struct stage_config *config, struct error *err)
{
	struct runtimes_config runtimes = { .fall_back = fall_back,
					    .forget = forget_chunks,
					    .missed = book_missed,
					    .samples = options__sample_runtimes(config->options) };
	autofree struct runtime_stage *stage = NULL;
	struct error unsaved;

	if (!stage_config__unwinds(config) || !config->options->runtimes)
		return 0;
	if (!config->debug_dir) {
		error__set(&unsaved, EROFS, "their names would be kept with the saved binaries");
		error__cure(&unsaved, "Record to a directory, and without --no-save-binaries.");
		runtimes.refusal = &unsaved;
	}
	stage = runtimes.context = calloc(1, sizeof(*stage));
	if (!stage || !(stage->runtimes = runtimes__new(&runtimes)))
		return error__oom(err);
	stage->config = *config;
	*opened = TAKE_PTR(stage);
	return 0;
}

static void close_stage(void *context)
{
	runtimes__free(((struct runtime_stage *)context)->runtimes);
	free(context);
}

const struct stage_type runtime_stage = {
	.status_key = "runtimes",
	.open = open_stage,
	.close = close_stage,
	.program = program,
	.start = start,
	.begin_pass = begin_pass,
	.peek = peek,
	.prepare = prepare,
	.sample = add_frames,
	.flush = save_chunks,
	.status = status,
};
