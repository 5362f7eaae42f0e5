// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/processes.h"

#include <fcntl.h>
#include <sys/random.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "system/host/proc.h"
#include "system/host/task_stat.h"

#define SWEEP_INTERVAL (5 * SEC)
#define CROWDED_SWEEP_INTERVAL (500 * MSEC)
#define FIRST_DELAY (10 * MSEC)
#define LONGEST_DELAY (10 * SEC)
#define MAX_FALLBACKS 16

/* A process and its forks, which have one entry in the BPF program's map. */
struct shared_image {
	UT_hash_handle hh;
	struct image_key key;
	uint64_t salt;
	unsigned int users;
	struct sampled_image entered;
};

void runtime_processes__fall_back(struct runtime_processes *processes, uint32_t runtime, pid_t pid,
				  const struct error *err)
{
	size_t known = processes->causes.count;

	if (known < MAX_FALLBACKS && interner__text(&processes->causes, err->cause) &&
	    processes->causes.count > known)
		processes->config.fall_back(processes->config.context, runtime_table[runtime]->name,
					    pid, err);
}

static int read_key(pid_t tid, struct image_key *key)
{
	struct task_stat task;
	int ret = task_stat__of_process(tid, &task);

	if (ret)
		return ret;
	*key = (struct image_key){ task.layout[0], task.layout[1], task.layout[2] };
	return key->start_code == 1 ? -EACCES : key->start_code && key->start_stack ? 0 : -ESRCH;
}

static bool has_key(pid_t tid, const struct image_key *key)
{
	struct image_key now;

	return !read_key(tid, &now) && !memcmp(&now, key, sizeof(now));
}

static int open_entry(pid_t tid, const char *name)
{
	char path[64];
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/%s", tid, name);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

static int get_image(struct runtime_processes *processes, struct runtime_process *process)
{
	struct shared_image *image;
	int ret = process->image ? 0 : read_key(process->tid, &process->key);

	if (ret || process->image)
		return ret;
	HASH_FIND(hh, processes->images, &process->key, sizeof(process->key), image);
	if (!image) {
		image = calloc(1, sizeof(*image));
		if (!image || getrandom(&image->salt, sizeof(image->salt), 0) < 0) {
			free(image);
			return -ENOMEM;
		}
		image->key = process->key;
		HASH_ADD(hh, processes->images, key, sizeof(image->key), image);
	}
	image->users++;
	process->image = image;
	return 0;
}

static void put_image(struct runtime_processes *processes, struct shared_image *image)
{
	if (!image || --image->users)
		return;
	if (image->entered.salt)
		sampler__remove_image(&processes->sampler, &image->key);
	HASH_DEL(processes->images, image);
	free(image);
}

static int enter_image(struct runtime_processes *processes, struct shared_image *image,
		       uint32_t runtime, const struct sampled_image *sampled, struct error *err)
{
	if (!processes->config.samples || !memcmp(&image->entered, sampled, sizeof(*sampled)))
		return 0;
	if (sampler__add_image(&processes->sampler, &image->key, runtime, sampled, err))
		return -err->code;
	image->entered = *sampled;
	return 0;
}

/* Its answer is as untrusted as the memory that it has read. */
static int take_answer(struct answer *answer, struct attach_answer *found, struct error *err)
{
	if (!answer__take(answer, found, sizeof(*found)))
		return -EAGAIN;
	if (found->result != -ENOTSUP)
		return found->result ? -EAGAIN : 0;
	error__set(err, ENOTSUP, "%.*s", (int)sizeof(err->cause) - 1, found->err.cause);
	return error__cure(err, "%.*s", (int)sizeof(err->cure) - 1, found->err.cure);
}

/* Sets err only for what the user should hear of. A process that has gone is not that. */
static int inspect_process(struct runtime_processes *processes, struct runtime_process *process,
			   struct inquiry *inquiry, struct attach_answer *found, struct error *err)
{
	autoclose int memory = -1, maps = -1;
	int ret = get_image(processes, process);
	struct answer answer;

	if (!ret)
		ret = memory = open_entry(process->tid, "mem");
	if (ret >= 0)
		ret = maps = open_entry(process->tid, "maps");
	if (ret == -ENOENT || ret == -ESRCH)
		return ret;
	if (ret < 0) {
		error__errno(err, -ret, "cannot read its memory");
		return error__cure(err, "That needs CAP_SYS_PTRACE: run it through the service, or "
					"with sudo.");
	}
	if (!has_key(process->tid, &process->key))
		return -ESRCH;
	inquiry->salt = process->image->salt;
	ret = inspector__ask(inquiry, NULL, 0, (int[]){ memory, maps }, &answer);
	if (ret && ret != -ETIMEDOUT)
		return error__errno(err, -ret, "the process that reads its memory has failed");
	return ret ?: take_answer(&answer, found, err);
}

static void attach(struct runtime_processes *processes, struct runtime_process *process,
		   uint32_t runtime, bool is_sampled)
{
	struct attached_runtime *attachment = &process->runtimes[runtime];
	struct inquiry inquiry = { .type = INQUIRE_ATTACH, .runtime = runtime };
	const bool *free_slot = memchr(processes->slots, false, sizeof(processes->slots));
	struct attach_answer found = { 0 };
	struct error err = { 0 };
	int ret = -ENOSPC;

	if (processes->config.refusal.code) {
		err = processes->config.refusal;
	} else if (free_slot) {
		inquiry.slot = free_slot - processes->slots;
		ret = inspect_process(processes, process, &inquiry, &found, &err);
	}
	if (!ret) {
		*attachment = (struct attached_runtime){ .attached = true,
							 .slot = inquiry.slot,
							 .generated = found.image.generated };
		processes->slots[inquiry.slot] = true;
		processes->nr_attached++;
		if (runtime_table[runtime]->learn)
			enter_image(processes, process->image, runtime, &found.image.sampled, &err);
	} else if (is_sampled) {
		attachment->delay = MIN(2 * attachment->delay ?: FIRST_DELAY, LONGEST_DELAY);
		attachment->next_try =
			ret == -ENOTSUP ? UINT64_MAX : processes->now + attachment->delay;
	}
	if (err.code && (is_sampled || !ret))
		runtime_processes__fall_back(processes, runtime, process->pid, &err);
}

static void detach(struct runtime_processes *processes, struct runtime_process *process, bool tell)
{
	for (uint32_t i = 0; i < NR_RUNTIMES; i++) {
		struct attached_runtime *attachment = &process->runtimes[i];
		struct inquiry inquiry = { INQUIRE_DETACH, i, .slot = attachment->slot };

		if (!TAKE(attachment->attached, false))
			continue;
		if (tell && inspector.process.pid)
			inspector__ask(&inquiry, NULL, 0, NULL, &(struct answer){ 0 });
		processes->slots[attachment->slot] = false;
		processes->nr_attached--;
	}
}

static void drop(struct runtime_processes *processes, struct runtime_process *process)
{
	detach(processes, process, true);
	put_image(processes, process->image);
	HASH_DEL(processes->all, process);
	free(process);
}

static void sweep(struct runtime_processes *processes, uint64_t interval)
{
	struct runtime_process *process, *next;

	if (processes->now - processes->last_sweep < interval)
		return;
	processes->last_sweep = processes->now;
	HASH_ITER(hh, processes->all, process, next)
		if (!has_key(process->pid, &process->key) && !has_key(process->tid, &process->key))
			drop(processes, process);
}

void runtime_processes__sweep(struct runtime_processes *processes)
{
	sweep(processes, SWEEP_INTERVAL);
}

static struct runtime_process *add(struct runtime_processes *processes, pid_t pid,
				   unsigned int claims)
{
	struct runtime_process *process;
	struct error err;

	if (HASH_COUNT(processes->all) >= MAX_ATTACHED)
		sweep(processes, CROWDED_SWEEP_INTERVAL);
	if (HASH_COUNT(processes->all) >= MAX_ATTACHED) {
		error__set(&err, ENOSPC, "%d processes are being read already", MAX_ATTACHED);
		error__cure(&err, "Record fewer in each session.");
		runtime_processes__fall_back(processes, __builtin_ctz(claims), pid, &err);
		return NULL;
	}
	process = calloc(1, sizeof(*process));
	if (process) {
		process->pid = pid;
		HASH_ADD_INT(processes->all, pid, process);
	}
	return process;
}

/* One that has ended is not held against it, as its last samples are still to come. */
static bool is_program(const struct runtime_process *process, pid_t tid, uint64_t program)
{
	struct image_key key;

	if (process->program != ANY_PROGRAM && program != ANY_PROGRAM)
		return process->program == program;
	return read_key(tid, &key) || !memcmp(&key, &process->key, sizeof(key));
}

struct runtime_process *runtime_processes__get(struct runtime_processes *processes, pid_t pid,
					       pid_t tid, uint64_t program, unsigned int claims)
{
	struct runtime_process *process;

	if (TAKE(processes->inspectors_ended, inspector.process.nr_ended) !=
	    inspector.process.nr_ended)
		for (process = processes->all; process; process = process->hh.next)
			detach(processes, process, false);
	HASH_FIND_INT(processes->all, &pid, process);
	if (process && !is_program(process, tid, program))
		drop(processes, TAKE_PTR(process));
	process = process ?: add(processes, pid, claims);
	if (!process)
		return NULL;
	process->program = program ?: process->program;
	for (uint32_t i = 0; i < NR_RUNTIMES; i++) {
		if (claims & 1U << i && !process->runtimes[i].attached &&
		    processes->now >= process->runtimes[i].next_try) {
			process->tid = tid;
			attach(processes, process, i, program != ANY_PROGRAM);
		}
	}
	return process;
}

void runtime_processes__release(struct runtime_processes *processes)
{
	helper__stop(&inspector);
	while (processes->all)
		drop(processes, processes->all);
	sampler__release(&processes->sampler);
	interner__release(&processes->causes);
}

pid_t runtime_process__inner_tid(struct runtime_process *process, pid_t tid)
{
	struct task_status status;
	int ret;

	if (process->shares_our_tids)
		return tid;
	ret = proc__status("", tid, &status);
	process->shares_our_tids = !ret && !status.nested;
	return ret ?: status.inner_tid;
}
