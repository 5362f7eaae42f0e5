// SPDX-License-Identifier: GPL-2.0-only
#include "system/sandbox/helper.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <link.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/io.h"
#include "base/memory.h"
#include "base/work_queue.h"
#include "system/sandbox/sandbox.h"

#define MAX_VARIABLES 16
/* Three may parse at once, and the worker and the summarizer need the rest. */
#define PARTS_OF_MEMORY 8
#define START_LIMIT (10 * SEC)
#define DEATH_PATIENCE SEC

/* A request with nothing in it only asks whether the helper is ready. */
static bool serve_one(const struct helper *helper, struct buf *answer)
{
	static uint64_t words[HELPER_MAX_PACKET / sizeof(uint64_t)];
	struct packet request = { { { words, sizeof(words) } }, .nr_fds = PACKET_FDS };
	ssize_t size = packet__receive(STDIN_FILENO, &request);

	answer->size = 0;
	if (size > 0 || (!size && request.fds[0] >= 0))
		helper->answer(words, size, request.fds, answer);
	for (size_t i = 0; i < PACKET_FDS; i++)
		close_fd(&request.fds[i]);
	return size >= 0 && !answer->failed &&
	       !packet__send(STDIN_FILENO, PACKET(answer->data, MIN(answer->size, sizeof(words))));
}

/* The loader has touched each library of the program, and a helper goes on to use few of them. */
static int unmap_clean_pages(struct dl_phdr_info *object, size_t size, void *unused)
{
	(void)size, (void)unused;
	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W))
			/* NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives a number. */
			madvise((void *)(object->dlpi_addr + segment->p_vaddr), segment->p_memsz,
				MADV_DONTNEED);
	}
	return 0;
}

static void serve(const struct helper *helper)
{
	struct buf answer = { 0 };
	struct error err;

	prctl(PR_SET_NAME, helper->name);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	/* A core dump would hold other users' files and memory. */
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	if (helper->max_memory)
		memory__keep_under(MIN(helper->max_memory, memory__limit() / PARTS_OF_MEMORY));
	if (helper->forks ? sandbox__drop_capabilities() : sandbox__enter(NULL, &err))
		_exit(EXIT_FAILURE);
	dl_iterate_phdr(unmap_clean_pages, NULL);
	while (serve_one(helper, &answer))
		;
	_exit(EXIT_SUCCESS);
}

void helper__serve_if_named(const struct helper *helper)
{
	if (!strcmp(program_invocation_name, helper->name))
		serve(helper);
}

/* It is the child of a process with threads, so on the way to an exec it must not allocate. */
static void become(const struct helper *helper, int channel, char **variables)
{
	/* It keeps the worker's signal mask: the last samples before a Ctrl-C need it too. */
	if (dup2(channel, STDIN_FILENO) >= 0 && !fcntl(STDIN_FILENO, F_SETFD, 0)) {
		closefrom(STDIN_FILENO + 1);
		if (helper->skips_exec)
			serve(helper);
		execle("/proc/self/exe", helper->name, NULL, variables);
	}
	_exit(EXIT_FAILURE);
}

static int start(const struct helper *helper, struct helper_process *process)
{
	char *variables[MAX_VARIABLES + 1] = { 0 };
	uint64_t now = clock__now(CLOCK_MONOTONIC);
	size_t nr = 0;
	pid_t pid;

	if (now < process->next_start)
		return -ECHILD;
	process->next_start = process->nr_ended ? now + helper->restart_interval : 0;
	/* The rest of the environment may hold secrets. */
	for (char **each = environ; *each && nr < MAX_VARIABLES; each++)
		if (!fnmatch("@(LD_*|*SAN_OPTIONS|PERFRECD_NO_SANDBOX|" MEMORY_LIMIT_VARIABLE ")=*",
			     *each, FNM_EXTMATCH))
			variables[nr++] = *each;
	pid = packet__fork(&process->channel);
	if (pid < 0)
		return pid;
	if (!pid)
		become(helper, process->channel, variables);
	process->pid = pid;
	return fcntl(process->channel, F_SETFL, O_NONBLOCK) ? -errno : 0;
}

static void abandon(struct helper_process *process)
{
	close_fd(&process->channel);
	kill(process->pid, SIGKILL);
	process->dying = TAKE(process->pid, 0);
	process->due = 0;
	process->nr_ended++;
}

static void reap(struct helper_process *process)
{
	if (process->dying && waitpid(process->dying, NULL, WNOHANG))
		process->dying = 0;
}

/* One that hangs in the kernel may be slow to die, and is then left to whoever outlives us. */
static int end(struct helper_process *process)
{
	autoclose int death = -1;

	reap(process);
	if (!process->pid)
		return -ECHILD;
	death = pidfd_open(process->pid, 0);
	abandon(process);
	io__is_readable(death, DEATH_PATIENCE);
	reap(process);
	return -ECHILD;
}

static ssize_t exchange(const struct helper *helper, struct helper_process *process,
			const struct packet *request, struct packet *answer, uint64_t limit)
{
	ssize_t ret;

	if (!process->pid || packet__send(process->channel, request)) {
		end(process);
		ret = start(helper, process);
		if (ret || packet__send(process->channel, request))
			return ret ?: end(process);
	}
	ret = io__is_readable(process->channel, limit) ? packet__receive(process->channel, answer) :
							 -1;
	return ret < 0 ? end(process) : ret;
}

int helper__send(struct helper *helper, const struct packet *request, uint64_t limit)
{
	struct helper_process *process = &helper->process;
	int ret = process->pid ? 0 : start(helper, process);

	ret = ret ?: packet__send(process->channel, request);
	process->due = clock__now(CLOCK_MONOTONIC) + (ret ? 0 : limit);
	return ret;
}

ssize_t helper__receive(struct helper *helper, void *answer, size_t size)
{
	struct helper_process *process = &helper->process;
	ssize_t ret = packet__receive(process->channel, PACKET(answer, size));

	if (ret != -EAGAIN)
		process->due = 0;
	return process->due && clock__now(CLOCK_MONOTONIC) >= process->due ? -ETIMEDOUT : ret;
}

void helper__abandon(struct helper *helper)
{
	reap(&helper->process);
	if (helper->process.pid)
		abandon(&helper->process);
}

void helper__reap(struct helper *helper)
{
	reap(&helper->process);
}

/* False if the request under way is late. It may hang in a file system, and is not waited for. */
static bool take_turn(struct helper *helper, uint64_t patience)
{
	bool taken;

	pthread_mutex_lock(&helper->lock);
	while (helper->asked_at && clock__now(CLOCK_MONOTONIC) < helper->asked_at + patience) {
		struct timespec late = clock__timespec(helper->asked_at + patience);

		pthread_cond_clockwait(&helper->free, &helper->lock, CLOCK_MONOTONIC, &late);
	}
	taken = !helper->asked_at;
	if (taken)
		helper->asked_at = clock__now(CLOCK_MONOTONIC);
	pthread_mutex_unlock(&helper->lock);
	return taken;
}

ssize_t helper__ask(struct helper *helper, const struct packet *request, void *answer, size_t size,
		    uint64_t limit)
{
	/* One that forks touches no file itself, so a spare would be no quicker. */
	bool has_turn = take_turn(helper, helper->forks ? limit : WORK_LATE);
	struct helper_process spare = { 0 }, *process = has_turn ? &helper->process : &spare;
	ssize_t ret = exchange(helper, process, request, PACKET(answer, size), limit);

	if (ret >= 0 && helper->is_sound && !helper->is_sound(answer, ret))
		ret = end(process);
	if (!has_turn) {
		end(process);
		return ret;
	}
	pthread_mutex_lock(&helper->lock);
	helper->asked_at = 0;
	pthread_cond_broadcast(&helper->free);
	pthread_mutex_unlock(&helper->lock);
	return ret;
}

static int await_ready(struct helper *helper)
{
	return (int)exchange(helper, &helper->process, PACKET(NULL, 0), PACKET(NULL, 0),
			     START_LIMIT);
}

int helper__start(struct helper *helper)
{
	int ret = await_ready(helper);

	/* With the rights that we have kept, another user's program file may not be executable. */
	if (ret == -ECHILD) {
		helper->skips_exec = true;
		ret = await_ready(helper);
		helper->skips_exec = false;
	}
	/* What a helper that cannot confine itself costs is told with each request. */
	return ret == -ECHILD ? 0 : ret;
}

void helper__stop(struct helper *helper)
{
	end(&helper->process);
}
