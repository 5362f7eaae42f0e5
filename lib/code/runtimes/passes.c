// SPDX-License-Identifier: GPL-2.0-only
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/io.h"
#include "code/runtimes/state.h"

#define SETTLE_PATIENCE (2 * SEC)
#define SETTLE_PAUSE (2 * MSEC)

struct runtimes *runtimes__new(const struct runtimes_config *config)
{
	struct runtimes *runtimes = calloc(1, sizeof(*runtimes));

	if (!runtimes)
		return NULL;
	runtimes->clock_offset = clock__namespace_offset();
	runtime_processes__init(&runtimes->processes, config);
	runtimes->questions.processes = &runtimes->processes;
	runtimes->processes.now = clock__now(CLOCK_MONOTONIC);
	return runtimes;
}

void runtimes__free(struct runtimes *runtimes)
{
	if (!runtime_processes__release(&runtimes->processes))
		return;
	questions__release(&runtimes->questions);
	free(runtimes->numbers);
	functions__clear(&runtimes->functions);
	free(runtimes->keys);
	free(runtimes);
}

int runtimes__program(const struct runtimes *runtimes)
{
	return sampler__program(&runtimes->processes.sampler);
}

void runtimes__begin_pass(struct runtimes *runtimes, uint64_t now)
{
	runtimes->processes.now = now;
	sampler__drain(&runtimes->processes.sampler, now - runtimes->clock_offset);
	questions__collect(&runtimes->questions);
}

void runtimes__expect(struct runtimes *runtimes, pid_t pid, unsigned int claims)
{
	if (pid > 0 && !runtimes->processes.config.refusal.code)
		runtime_processes__expect(&runtimes->processes, pid, claims);
}

void runtimes__expect_command(struct runtimes *runtimes, const char *command)
{
	if (!runtimes->processes.config.refusal.code &&
	    (runtimes__claims(command) || !strcmp(basename(command), "java")))
		shared_images__load(&runtimes->processes.images);
}

void runtimes__begin_batch(struct runtimes *runtimes, uint64_t oldest)
{
	const struct sampler *sampler = &runtimes->processes.sampler;
	bool awaits = TAKE(runtimes->awaits, false);
	/* While samples wait for an unwind table, their functions may go, or they be pushed out. */
	bool wanted =
		awaits || (oldest != UINT64_MAX && (sampler->was_woken || sampler->notes.size));

	runtimes->takes_previews = questions__begin(
		&runtimes->questions, awaits ? MIN(oldest, runtimes->sample.time) : oldest, wanted);
}

bool runtimes__batch_has_room(const struct runtimes *runtimes)
{
	return runtimes->takes_previews && !runtimes->questions.is_full;
}

void runtimes__send_batch(struct runtimes *runtimes)
{
	questions__send(&runtimes->questions);
}

uint32_t runtimes__epoch(const struct runtimes *runtimes)
{
	return runtimes->questions.epoch;
}

int runtimes__fd(const struct runtimes *runtimes)
{
	int fd = inspector__fd(&runtimes->processes.inspector);

	return fd >= 0 ? fd : chores__fd(&runtimes->processes.chores);
}

int runtimes__wakeup_fd(const struct runtimes *runtimes)
{
	return sampler__wakeup_fd(&runtimes->processes.sampler);
}

uint64_t runtimes__next_pass(const struct runtimes *runtimes)
{
	uint64_t due = runtimes->processes.now + EARLY_PASS;

	return due <= runtimes->hurries_until ? due : 0;
}

/* Not every chore makes the descriptor readable. */
void runtimes__settle(struct runtimes *runtimes)
{
	const struct runtime_processes *processes = &runtimes->processes;
	uint64_t now, headway_at = 0;
	size_t left = SIZE_MAX;

	do {
		now = clock__now(CLOCK_MONOTONIC);
		runtimes__begin_pass(runtimes, now);
		runtimes__begin_batch(runtimes, UINT64_MAX);
		runtimes__send_batch(runtimes);
		if (TAKE(left, processes->nr_waiting + processes->nr_begun) != left)
			headway_at = now;
		if (runtimes__fd(runtimes) >= 0)
			io__is_readable(runtimes__fd(runtimes), SETTLE_PAUSE);
	} while (runtimes__fd(runtimes) >= 0 && now < headway_at + SETTLE_PATIENCE);
}

const struct function_chunk *runtimes__chunk(const struct runtimes *runtimes, size_t index)
{
	return index < runtimes->functions.nr_chunks ? &runtimes->functions.chunks[index] : NULL;
}

json_t *runtimes__status(const struct runtimes *runtimes)
{
	if (!runtimes->processes.nr_attached && !runtimes->samples)
		return NULL;
	return json_pack("{sI sI sI sI sI}", "processes",
			 (json_int_t)runtimes->processes.nr_attached, "samples",
			 (json_int_t)runtimes->samples, "unnamed_frames",
			 (json_int_t)runtimes->unnamed_frames, "lost_stacks",
			 (json_int_t)sampler__lost(&runtimes->processes.sampler), "round_trips",
			 (json_int_t)runtimes->processes.inspector.batches);
}
