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
/* A JVM's samples are held in every pass, so the queue gives its pages back only this often. */
#define KEEP_HELD_MEMORY (10 * SEC)

/*
 * To save a chunk takes four syncs, and a program has a long tail of functions that are sampled
 * once. So new names wait for this many frames to need them, or for the samples' own sync.
 */
#define MOST_UNSAVED_FRAMES 16
#define LONGEST_UNSAVED (5 * SEC)
/* The age of a sample at one flush, and the time to the next. */
#define TWO_FLUSHES (2 * SEC)

/* Room for the frame of a thread's entry point. */
#define OUTERMOST_FRAME 512

/* What the saver has had of one chunk. */
struct saved_chunk {
	uint64_t used_in; /* the last file that has needed it */
	uint64_t saved_for;
	uint32_t nr_functions;
	uint64_t unsaved_frames, unsaved_since;
};

struct runtime_stage {
	struct stage base;
	struct runtimes *runtimes;
	struct saved_chunk chunks[MAX_CHUNKS];
	uint64_t programs;
	uint64_t keeps_memory_until;
	bool awaits;   /* the last sample lacks an answer */
	bool is_ready; /* it lacks nothing */
};

static void fall_back(void *base, const char *runtime, pid_t pid, const char *effect,
		      const struct error *err)
{
	capture__extend_fallback(((struct stage *)base)->context->capture, FALLBACK_RUNTIME,
				 "%s processes such as %d %s: %s. %s", runtime, pid, effect,
				 err->cause, err->cure);
}

static void book_missed(void *base, uint64_t id, uint64_t count)
{
	struct stream *stream = ((struct stage *)base)->context->stream;

	for (size_t i = 0; i < stream->nr_events; i++)
		if (stream_event__has_id(&stream->events[i], id))
			stream->events[i].stats.dropped += count;
}

static const char *target_cgroup(void *base, const char **mount)
{
	return capture__cgroup(((struct stage *)base)->context->capture, mount);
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

static bool is_due(const struct stage_context *context, struct saved_chunk *saved)
{
	saved->unsaved_since = saved->unsaved_since ?: context->now;
	return saved->unsaved_frames >= MOST_UNSAVED_FRAMES ||
	       context->now + TWO_FLUSHES >=
		       saved->unsaved_since + MIN(context->sync_interval, LONGEST_UNSAVED);
}

static void save_chunks(struct stage *base, bool last)
{
	struct runtime_stage *stage = (struct runtime_stage *)base;
	const struct function_chunk *chunk;

	for (size_t i = 0; (chunk = runtimes__chunk(stage->runtimes, i)); i++) {
		struct saved_chunk *saved = &stage->chunks[i];

		/* Retention may have deleted it while no file needed it. */
		if (saved->used_in == saved->saved_for &&
		    (saved->nr_functions == chunk->nr || (!last && !is_due(base->context, saved))))
			continue;
		save_chunk(stage, chunk, saved->used_in);
		*saved = (struct saved_chunk){ saved->used_in, saved->used_in,
					       .nr_functions = chunk->nr };
	}
}

static void forget_chunks(void *context)
{
	struct runtime_stage *stage = context;

	save_chunks(&stage->base, true);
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
			known->claims |= runtimes__claims(map->dso->path) | map->dso->runtimes;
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
	if (base->context->options->target == TARGET_COMMAND) {
		runtimes__expect_command(stage->runtimes, base->context->options->command[0]);
		runtimes__settle(stage->runtimes);
		return 0;
	}
	for (struct process *process = base->context->stream->tasks.processes; process;
	     process = process->hh.next) {
		search_maps(stage, process);
		runtimes__expect(stage->runtimes, process->pid, process->runtimes.claims);
	}
	runtimes__settle(stage->runtimes);
	return give_program(base);
}

/* Attaches early, so that a process's first samples have their frames. */
static int note_mapping(struct stage *base, const struct ring_record *record)
{
	const struct mmap2_record *mmap2 = (const void *)record->header;

	if (mmap2->header.type == PERF_RECORD_MMAP2 &&
	    !(mmap2->header.misc & PERF_RECORD_MISC_MMAP_DATA) &&
	    record__holds_text(&mmap2->header, sizeof(*mmap2)))
		runtimes__expect(((struct runtime_stage *)base)->runtimes, mmap2->pid,
				 runtimes__claims(mmap2->path));
	return 0;
}

static void begin_pass(struct stage *base)
{
	runtimes__begin_pass(((struct runtime_stage *)base)->runtimes, base->context->now);
}

static int kind_of(const struct staged_sample *sample)
{
	if (sample->event->planned->off_cpu)
		return sample->blocked ? SAMPLE_BLOCKED : SAMPLE_WOKEN;
	return sample->event->refuses_program ? SAMPLE_WITHOUT_PROGRAM : SAMPLE_WITH_PROGRAM;
}

static bool begin_sample(struct runtime_stage *stage, struct staged_sample *sample)
{
	const struct process *process = sample->thread->process;

	sample->runtimes = stage->runtimes;
	return runtimes__begin(stage->runtimes,
			       &(struct runtime_sample){ .pid = process->pid,
							 .tid = sample->raw.tid,
							 .program = process->runtimes.program,
							 .claims = process->runtimes.claims,
							 .time = sample->time,
							 .saved = &sample->raw.saved,
							 .ip = sample->raw.ip,
							 .kind = kind_of(sample),
							 .may_wait = sample->may_hold,
							 .is_preview = sample->is_preview });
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

/*
 * Each sample of a JVM is held, and the kernel's copy runs on into whatever follows the stack. Its
 * threads keep their stacks for life, but for the first, which may exec.
 */
static void note_stack_end(struct thread *thread, const struct unwound_stack *stack)
{
	uint64_t sp =
		stack->depth && stack->cut == STACK_WHOLE ? stack->frames[stack->depth - 1].sp : 0;

	if (thread->process->runtimes.claims == 1 << hotspot_row &&
	    thread->tid != thread->process->pid)
		thread->stack_end = sp ? sp + OUTERMOST_FRAME : 0;
}

static int add_frames(struct runtime_stage *stage, struct staged_sample *sample)
{
	struct process *process = sample->thread ? sample->thread->process : NULL;
	struct unwound_stack *stack = sample->stack;
	struct stage *base = &stage->base;
	enum runtime_frames frames;
	size_t last = SIZE_MAX;
	int ret;

	if (process)
		search_maps(stage, process);
	if (!process || !process->runtimes.claims)
		return sample->is_preview ? 0 : stage__sample(base->inner, sample);
	ret = begin_sample(stage, sample) ? stage__sample(base->inner, sample) : 0;
	if (ret)
		return ret;
	frames = runtimes__finish(stage->runtimes, stack);
	stage->awaits = frames == FRAMES_AWAITED;
	if (!stage->awaits && !sample->is_preview)
		note_stack_end(sample->thread, stack);
	if (frames != FRAMES_ADDED)
		return stage->awaits ? STAGE_HOLD : 0;

	for (size_t i = 0; i < stack->depth; i++) {
		uint64_t pc = stack->frames[i].pc;
		size_t index = function_chunk__index(pc);

		if (!runtime_address__is(pc) || index >= MAX_CHUNKS)
			continue;
		if (TAKE(last, index) != index && map_chunk(stage, &process->maps, index))
			return -ENOMEM;
		stage->chunks[index].unsaved_frames +=
			(pc - RUNTIME_ADDRESS_START) % CHUNK_SIZE / RUNTIME_FUNCTION_SIZE >=
			stage->chunks[index].nr_functions;
	}
	if ((sample->raw.record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER)
		sample->ip = stack->frames[0].pc;
	return 0;
}

static int take_sample(struct stage *base, struct staged_sample *sample)
{
	struct runtime_stage *stage = (struct runtime_stage *)base;
	int ret;

	stage->awaits = false;
	ret = add_frames(stage, sample);
	stage->is_ready = !ret;
	if (sample->is_preview)
		return STAGE_HOLD;
	/* One that is pushed out does not end the wait. */
	if (sample->may_hold)
		base->awaits_since =
			stage->awaits ? base->awaits_since ?: clock__now(CLOCK_MONOTONIC) : 0;
	return ret;
}

/*
 * Runs a held sample through the stages, for the questions that it raises. The task table is not
 * yet as it was then, so they may be the wrong ones, which costs only time. True if it needs no
 * more.
 */
static bool preview(struct runtime_stage *stage, struct stage *outermost,
		    const struct waiting_record *held, struct unwound_stack *stack)
{
	struct tasks *tasks = &stage->base.context->stream->tasks;
	struct staged_sample sample = { held->lane->event, held->time, .stack = stack,
					.may_hold = true, .is_preview = true };

	if (held->record.type != PERF_RECORD_SAMPLE || !sample.event ||
	    !attr__needs_unwinding(&sample.event->planned->attr) ||
	    !stack_sample__parse(&sample.raw, &sample.event->planned->attr, &held->record) ||
	    !stack_sample__has_user_stack(&sample.raw) || sample.raw.pid <= 0)
		return true;
	/* The record of its own birth may be held too. */
	sample.thread = tasks__find(tasks, sample.raw.tid) ?: tasks__find(tasks, sample.raw.pid);
	if (!sample.thread || sample.thread->process->pid != sample.raw.pid ||
	    sample.thread->process->stale)
		return false;
	stack->depth = 0;
	stage__sample(outermost, &sample);
	return stage->is_ready;
}

static void keep_memory(struct runtime_stage *stage, struct held_records *held)
{
	uint64_t now = stage->base.context->now;

	if (held->keeps_memory && now >= stage->keeps_memory_until) {
		held->keeps_memory = false;
		if (!held_records__first(held))
			held_records__release(held);
	} else if (stage->base.awaits_since && !TAKE(held->keeps_memory, true)) {
		stage->keeps_memory_until = now + KEEP_HELD_MEMORY;
	}
}

static void look_ahead(struct stage *base, struct held_records *held)
{
	struct runtime_stage *stage = (struct runtime_stage *)base;
	struct waiting_record *each = held_records__first(held);
	struct stage *outermost = base;
	struct unwound_stack stack;

	for (struct stage *later = base->next; later; later = later->next)
		outermost = later->type->sample ? later : outermost;
	if (!each)
		base->awaits_since = 0;
	runtimes__begin_batch(stage->runtimes, each ? each->time : UINT64_MAX);
	for (; each && runtimes__batch_has_room(stage->runtimes);
	     each = held_records__next(held, each))
		if (each->previewed != runtimes__epoch(stage->runtimes) &&
		    preview(stage, outermost, each, &stack))
			each->previewed = runtimes__epoch(stage->runtimes);
	runtimes__send_batch(stage->runtimes);
	base->fd = runtimes__fd(stage->runtimes);
	if (base->fd < 0 && !base->awaits_since)
		base->fd = runtimes__wakeup_fd(stage->runtimes);
	base->next_pass = runtimes__next_pass(stage->runtimes);
	keep_memory(stage, held);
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
					  .cgroup = target_cgroup,
					  .context = base,
					  .samples = options__sample_runtimes(options),
					  .page_shift = base->context->stream->plan->memory.shift };

	if (!stream__needs_unwinding(base->context->stream) || !options->runtimes)
		return STAGE_UNUSED;
	if (!base->context->debug_dir) {
		error__set(
			&config.refusal, EROFS,
			"runtimes are read only with the saved binaries, which keep their names");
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
	.sample = take_sample,
	.end_pass = give_program,
	.look_ahead = look_ahead,
	.flush = save_chunks,
	.add_status = add_status,
};
