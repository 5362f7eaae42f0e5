// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/processes.h"

#include <utlist.h>

#include "base/cleanup.h"
#include "code/runtimes/procfs.h"

#define SWEEP_INTERVAL (5 * SEC)
#define CROWDED_SWEEP_INTERVAL (250 * MSEC)
#define FIRST_DELAY (10 * MSEC)
#define LONGEST_DELAY (10 * SEC)
#define MAX_FALLBACKS 16
/* Each holds two descriptors. */
#define MAX_BEGUN 16
/* A process that finds no room is attached to at its first sample. */
#define MAX_EXPECTED (4 * MAX_ATTACHED)
/* Past this, a sample goes without. */
#define MAX_WAITING (2 * MAX_EXPECTED)
#define NOT_SAMPLED 0
#define REGION_BITS 26

enum {
	SLOT_FREE,
	SLOT_TAKEN,
	SLOT_TO_DETACH
};

struct attempt {
	struct chore chore;
	struct attempt *prev, *next;
	pid_t pid;
	uint32_t runtime, slot;
	uint64_t program; /* or NOT_SAMPLED */
	bool is_urgent;
	struct target_cgroup target;
	struct opened_process opened;
	int result;
};

struct sweep {
	struct chore chore;
	struct target_cgroup target;
	size_t nr;
	struct swept {
		pid_t pid, tid;
		struct image_key key;
		bool stays;
	} processes[];
};

void runtime_processes__tell(struct runtime_processes *processes, uint32_t runtime, pid_t pid,
			     const char *effect, const struct error *err)
{
	size_t known = processes->causes.count;
	char key[sizeof(*err)];

	snprintf(key, sizeof(key), "%s%s", effect, err->cause);
	if (!processes->is_ending && known < MAX_FALLBACKS &&
	    interner__text(&processes->causes, key) && processes->causes.count > known)
		processes->config.fall_back(processes->config.context, runtime_table[runtime]->name,
					    pid, effect, err);
}

void runtime_processes__fall_back(struct runtime_processes *processes, uint32_t runtime, pid_t pid,
				  const struct error *err)
{
	runtime_processes__tell(processes, runtime, pid,
				runtime == go_row ? go_runtime.parked : "show only native frames",
				err);
}

static void tell_refusal(void *processes, uint32_t runtime, pid_t pid, const struct error *err)
{
	runtime_processes__fall_back(processes, runtime, pid, err);
}

void runtime_processes__init(struct runtime_processes *processes,
			     const struct runtimes_config *config)
{
	processes->config = *config;
	processes->sampler.config = &processes->config;
	processes->images = (struct shared_images){ &processes->sampler, &processes->chores,
						    tell_refusal, .context = processes };
}

static bool keys_differ(const struct image_key *a, const struct image_key *b)
{
	return memcmp(a, b, sizeof(*a)) != 0;
}

static void free_slot(struct runtime_processes *processes, uint32_t slot)
{
	processes->slots[slot] = SLOT_TO_DETACH;
	processes->nr_to_detach++;
}

static void detach(struct runtime_processes *processes, struct runtime_process *process)
{
	for (uint32_t i = 0; i < NR_RUNTIMES; i++) {
		if (TAKE(process->runtimes[i].attached, false)) {
			free_slot(processes, process->runtimes[i].slot);
			processes->nr_attached--;
		}
	}
}

static void drop(struct runtime_processes *processes, struct runtime_process *process)
{
	detach(processes, process);
	shared_images__put(&processes->images, process->image);
	HASH_DEL(processes->all, process);
	free(process);
}

static struct runtime_process *find(struct runtime_processes *processes, pid_t pid)
{
	struct runtime_process *process;

	HASH_FIND_INT(processes->all, &pid, process);
	return process;
}

static struct runtime_process *find_or_add(struct runtime_processes *processes, pid_t pid,
					   uint32_t runtime)
{
	struct runtime_process *process = find(processes, pid);
	struct error err;

	if (process)
		return process;
	if (HASH_COUNT(processes->all) >= MAX_ATTACHED) {
		error__set(&err, ENOSPC, "%d processes are being read already", MAX_ATTACHED);
		error__cure(&err, "Record fewer in each session.");
		runtime_processes__fall_back(processes, runtime, pid, &err);
		return NULL;
	}
	process = calloc(1, sizeof(*process));
	if (process) {
		process->pid = process->tid = pid;
		HASH_ADD_INT(processes->all, pid, process);
	}
	return process;
}

/* A copy, as the session's own changes when a unit restarts. */
static int copy_target(const struct runtime_processes *processes, struct target_cgroup *target)
{
	const char *mount, *directory = processes->config.cgroup(processes->config.context, &mount);

	if (!directory)
		return 0;
	*target = (struct target_cgroup){ strdup(mount), strdup(directory) };
	return target->mount && target->directory ? 0 : -ENOMEM;
}

/* err is set only for what the user should hear of. A process that has gone is not that. */
static void end_attempt(struct runtime_processes *processes, struct attempt *attempt, int result,
			const struct error *err)
{
	struct runtime_process *process = find(processes, attempt->pid);

	if (attempt->program && process && process->program == attempt->program) {
		struct attached_runtime *attachment = &process->runtimes[attempt->runtime];
		/* Once an interpreter has started, the rest of the delay is without its frames. */
		bool is_starting = result == -EAGAIN && runtime_table[attempt->runtime]->learn;
		uint64_t longer = attachment->delay + attachment->delay / (is_starting ? 8 : 1);

		attachment->trying_at = 0;
		attachment->is_sure = !result;
		attachment->delay = result ? MIN(longer ?: FIRST_DELAY, LONGEST_DELAY) : 0;
		attachment->next_try =
			result == -ENOTSUP ? UINT64_MAX : processes->now + attachment->delay;
	}
	if (attempt->program && err && err->code)
		runtime_processes__fall_back(processes, attempt->runtime, attempt->pid, err);
	for (size_t i = 0; i < NR_ATTACH_FDS; i++)
		close_fd(&attempt->opened.fds[i]);
	target_cgroup__release(&attempt->target);
	free(attempt);
	processes->nr_begun--;
}

/* The sampled thread may have ended by now, and so may the first. */
static bool run_attempt(struct chore *chore)
{
	struct attempt *attempt = (struct attempt *)chore;

	attempt->result = procfs__open(attempt->pid, &attempt->target, &attempt->opened);
	if (attempt->result == -ESRCH && chore->tid != attempt->pid)
		attempt->result = procfs__open(chore->tid, &attempt->target, &attempt->opened);
	return attempt->is_urgent || attempt->opened.fds[ATTACH_MEMORY] >= 0;
}

/* What was attached under its pid may be of another program. */
static int take_key(struct runtime_processes *processes, const struct attempt *attempt)
{
	struct runtime_process *process = find_or_add(processes, attempt->pid, attempt->runtime);

	if (!process)
		return -ENOSPC;
	if (process->image && !keys_differ(&process->key, &attempt->opened.key))
		return 0;
	detach(processes, process);
	shared_images__put(&processes->images, TAKE_PTR(process->image));
	process->key = attempt->opened.key;
	process->tid = attempt->chore.tid;
	process->image = shared_images__get(&processes->images, &process->key);
	return process->image ? 0 : -ENOMEM;
}

static void take_opened(struct chore *chore, void *context)
{
	struct attempt *attempt = (struct attempt *)chore;
	struct runtime_processes *processes = context;
	struct error err = { 0 };
	int ret = attempt->result;

	if (ret && ret != -ESRCH) {
		error__errno(&err, -ret, "cannot read its memory");
		error__cure(&err, "That needs CAP_SYS_PTRACE: run it through the service, or "
				  "with sudo.");
	}
	ret = ret ?: take_key(processes, attempt);
	if (ret || find(processes, attempt->pid)->runtimes[attempt->runtime].attached)
		end_attempt(processes, attempt, ret, &err);
	else
		DL_APPEND(processes->opened, attempt);
}

/* One for a sample goes first, and its process was in the target then. */
static int add_attempt(struct runtime_processes *processes, pid_t pid, pid_t tid, uint32_t runtime,
		       uint64_t program)
{
	struct attempt *attempt =
		processes->nr_waiting < MAX_WAITING ? malloc(sizeof(*attempt)) : NULL;

	if (!attempt)
		return -ENOMEM;
	*attempt = (struct attempt){ { run_attempt, take_opened, .tid = tid },
				     .pid = pid,
				     .runtime = runtime,
				     .program = program,
				     .opened.fds = { -1, -1 } };
	if (program)
		DL_PREPEND(processes->waiting, attempt);
	else
		DL_APPEND(processes->waiting, attempt);
	processes->nr_waiting++;
	return 0;
}

static struct attempt *take_waiting(struct runtime_processes *processes)
{
	struct attempt *attempt = processes->waiting;

	DL_DELETE(processes->waiting, attempt);
	processes->nr_waiting--;
	processes->nr_begun++;
	return attempt;
}

static void begin_attempt(struct runtime_processes *processes, struct attempt *attempt)
{
	const struct runtime_process *process = find(processes, attempt->pid);
	int ret = attempt->program ? 0 : copy_target(processes, &attempt->target);
	struct error err;

	if (process && process->runtimes[attempt->runtime].attached)
		attempt->opened.key = process->key;
	attempt->is_urgent = attempt->program || processes->nr_begun > MAX_BEGUN / 2;
	ret = ret ?: chores__send(&processes->chores, &attempt->chore);
	if (ret)
		end_attempt(processes, attempt, error__errno(&err, -ret, "cannot open it"), &err);
}

void runtime_processes__expect(struct runtime_processes *processes, pid_t pid, unsigned int claims)
{
	struct runtime_process *process = claims ? find(processes, pid) : NULL;

	for (uint32_t i = 0; i < NR_RUNTIMES && processes->nr_waiting < MAX_EXPECTED; i++) {
		const struct attempt *last = processes->waiting ? processes->waiting->prev : NULL;

		/* What earlier tries did not find may be in this library. */
		if (claims & 1U << i && process && process->runtimes[i].next_try != UINT64_MAX)
			process->runtimes[i].next_try = process->runtimes[i].delay = 0;
		if (claims & 1U << i && !(last && last->pid == pid && last->runtime == i))
			add_attempt(processes, pid, pid, i, NOT_SAMPLED);
	}
}

struct runtime_process *runtime_processes__get(struct runtime_processes *processes, pid_t pid,
					       pid_t tid, uint64_t program, unsigned int claims)
{
	const struct error *refusal = &processes->config.refusal;
	struct runtime_process *process;

	if (refusal->code) {
		runtime_processes__fall_back(processes, __builtin_ctz(claims), pid, refusal);
		return NULL;
	}
	process = find_or_add(processes, pid, __builtin_ctz(claims));
	if (!process)
		return NULL;
	process->was_seen = true;
	/* Unless addresses are random, the key does not tell it from the program before. */
	if (process->program && process->program != program)
		detach(processes, process);
	for (uint32_t i = 0; i < NR_RUNTIMES; i++) {
		struct attached_runtime *attachment = &process->runtimes[i];

		if (process->program != program) {
			attachment->trying_at = attachment->next_try = attachment->delay = 0;
			attachment->is_sure = false;
			attachment->regions = 0;
		}
		if (claims & 1U << i && !(attachment->attached && attachment->is_sure) &&
		    !attachment->trying_at && processes->now >= attachment->next_try &&
		    !add_attempt(processes, pid, tid, i, program))
			attachment->trying_at = processes->now;
	}
	process->program = program;
	return process;
}

bool runtime_processes__hurry(struct runtime_processes *processes, struct runtime_process *process,
			      uint32_t runtime, pid_t tid, uint64_t generated)
{
	struct attached_runtime *attachment = &process->runtimes[runtime];
	uint64_t region = UINT64_C(1) << (generated >> REGION_BITS) % 64;

	if (attachment->regions & region || attachment->trying_at ||
	    attachment->next_try == UINT64_MAX)
		return false;
	attachment->regions |= region;
	attachment->next_try = attachment->delay = 0;
	runtime_processes__get(processes, process->pid, tid, process->program, 1U << runtime);
	return attachment->trying_at;
}

static bool run_sweep(struct chore *chore)
{
	struct sweep *sweep = (struct sweep *)chore;

	for (struct swept *each = sweep->processes; each < sweep->processes + sweep->nr; each++)
		each->stays = procfs__is_recorded(each->pid, &each->key, &sweep->target) ||
			      procfs__is_recorded(each->tid, &each->key, &sweep->target);
	return false;
}

static void take_sweep(struct chore *chore, void *context)
{
	struct runtime_processes *processes = context;
	struct sweep *sweep = (struct sweep *)chore;

	for (struct swept *each = sweep->processes; each < sweep->processes + sweep->nr; each++) {
		struct runtime_process *process = each->stays ? NULL : find(processes, each->pid);

		if (process && !process->was_seen && !keys_differ(&process->key, &each->key))
			drop(processes, process);
	}
	target_cgroup__release(&sweep->target);
	free(sweep);
	processes->is_sweeping = false;
}

/* It asks only about those that have had no sample since the last, so busy ones cost nothing. */
static void begin_sweep(struct runtime_processes *processes)
{
	struct sweep *sweep =
		malloc(sizeof(*sweep) + HASH_COUNT(processes->all) * sizeof(struct swept));

	processes->last_sweep = processes->now;
	if (!sweep)
		return;
	*sweep = (struct sweep){ .chore = { run_sweep, take_sweep, .tid = -1 } };
	for (struct runtime_process *each = processes->all; each; each = each->hh.next)
		if (!TAKE(each->was_seen, false))
			sweep->processes[sweep->nr++] =
				(struct swept){ each->pid, each->tid, each->key, true };
	processes->is_sweeping = true;
	if (!sweep->nr || copy_target(processes, &sweep->target) ||
	    chores__send(&processes->chores, &sweep->chore))
		take_sweep(&sweep->chore, processes);
}

void runtime_processes__send_chores(struct runtime_processes *processes)
{
	bool is_crowded = HASH_COUNT(processes->all) >= MAX_ATTACHED / 4 * 3;

	while (processes->waiting && processes->nr_begun < MAX_BEGUN)
		begin_attempt(processes, take_waiting(processes));
	if (processes->all && !processes->is_sweeping &&
	    processes->now - processes->last_sweep >=
		    (is_crowded ? CROWDED_SWEEP_INTERVAL : SWEEP_INTERVAL))
		begin_sweep(processes);
}

bool runtime_processes__has_inquiries(const struct runtime_processes *processes)
{
	return processes->opened || processes->nr_to_detach;
}

/* NULL if it has been let go of since, or has become another program. */
static struct runtime_process *process_of(struct runtime_processes *processes,
					  const struct attempt *attempt)
{
	struct runtime_process *process = find(processes, attempt->pid);

	return process && process->image && !keys_differ(&process->key, &attempt->opened.key) ?
		       process :
		       NULL;
}

static struct attempt *take_first_opened(struct runtime_processes *processes)
{
	struct attempt *attempt = processes->opened;

	DL_DELETE(processes->opened, attempt);
	return attempt;
}

static void ask_attach(struct runtime_processes *processes, struct attempt *attempt)
{
	const uint8_t *slot = memchr(processes->slots, SLOT_FREE, sizeof(processes->slots));
	const struct runtime_process *process = process_of(processes, attempt);
	bool is_attached = process && process->runtimes[attempt->runtime].attached;

	if (!process || is_attached || !slot || attempt->opened.fds[ATTACH_MEMORY] < 0) {
		end_attempt(processes, attempt, is_attached ? 0 : -EAGAIN, NULL);
		return;
	}
	attempt->slot = slot - processes->slots;
	inspector__add(&processes->inspector,
		       &(struct inquiry){ INQUIRE_ATTACH, attempt->runtime, attempt->slot,
					  .salt = process->image->salt },
		       NULL);
	processes->asked = attempt;
}

const int *runtime_processes__add_inquiries(struct runtime_processes *processes)
{
	for (uint32_t slot = 0; processes->nr_to_detach; slot++) {
		if (processes->slots[slot] != SLOT_TO_DETACH)
			continue;
		inspector__add(&processes->inspector,
			       &(struct inquiry){ INQUIRE_DETACH, .slot = slot }, NULL);
		processes->slots[slot] = SLOT_FREE;
		processes->nr_to_detach--;
	}
	while (processes->opened && !processes->asked)
		ask_attach(processes, take_first_opened(processes));
	return processes->asked ? processes->asked->opened.fds : NULL;
}

void runtime_processes__take_attach(struct runtime_processes *processes, struct answer *answer)
{
	struct attempt *attempt = TAKE_PTR(processes->asked);
	struct runtime_process *process = process_of(processes, attempt);
	struct attach_answer found = { 0 };
	struct error err = { 0 };
	int ret = answer__take_attach(answer, &found, &err);

	if (ret == -EAGAIN && found.image.parks_frames)
		shared_images__load(&processes->images);
	if (!ret && !process) {
		free_slot(processes, attempt->slot);
		ret = -ESRCH;
	}
	if (!ret) {
		struct attached_runtime *attachment = &process->runtimes[attempt->runtime];

		attachment->attached = true;
		attachment->slot = attempt->slot;
		attachment->generated = found.image.generated;
		attachment->code = found.image.sampled.code;
		attachment->next_try = 0;
		process->is_nested = attempt->opened.is_nested;
		processes->slots[attempt->slot] = SLOT_TAKEN;
		processes->nr_attached++;
		if (runtime_table[attempt->runtime]->name_frame || found.image.parks_frames)
			shared_images__offer(
				&processes->images, process->image, process->pid,
				&(struct image_entry){ found.image.sampled, attempt->runtime });
	}
	end_attempt(processes, attempt, ret, &err);
}

void runtime_processes__follow_inspector(struct runtime_processes *processes, int error)
{
	uint64_t nr_lost = processes->inspector.nr_lost;
	struct error err;

	if (TAKE(processes->inspectors_lost, nr_lost) != nr_lost) {
		for (struct runtime_process *each = processes->all; each; each = each->hh.next)
			detach(processes, each);
		memset(processes->slots, SLOT_FREE, sizeof(processes->slots));
		processes->nr_to_detach = 0;
	}
	if (!error)
		return;
	error__errno(&err, -error, "the process that reads its memory has failed");
	if (processes->asked)
		end_attempt(processes, TAKE_PTR(processes->asked), error, &err);
	while (processes->opened)
		end_attempt(processes, take_first_opened(processes), error, &err);
}

bool runtime_processes__release(struct runtime_processes *processes)
{
	inspector__release(&processes->inspector);
	if (!chores__stop(&processes->chores, SEC))
		return false;
	processes->is_ending = true;
	chores__collect(&processes->chores, processes);
	runtime_processes__follow_inspector(processes, -ECHILD);
	while (processes->waiting)
		end_attempt(processes, take_waiting(processes), -ECHILD, NULL);
	while (processes->all)
		drop(processes, processes->all);
	sampler__release(&processes->sampler);
	interner__release(&processes->causes);
	return true;
}
