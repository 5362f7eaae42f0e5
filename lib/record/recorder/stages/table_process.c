// SPDX-License-Identifier: GPL-2.0-only
#include "record/recorder/stages/table_process.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/io.h"
#include "code/runtimes/exports.h"
#include "code/unwind/maker.h"
#include "system/sandbox/sandbox.h"

#define MAX_CPU_SECONDS 10
#define MAX_SECONDS 60
#define MAX_MEMORY (UINT64_C(2) << 30)

/* A table is too large for a packet. The child writes this into a pipe, and then the table. */
struct table_outcome {
	uint32_t size;
	int32_t error;
	char cause[120];
};

static void write_table(int binary, int to)
{
	struct table_outcome outcome = { 0 };
	struct buf block = { 0 };
	struct error err;
	sigset_t timeout;

	close(STDIN_FILENO);
	sigemptyset(&timeout);
	sigaddset(&timeout, SIGALRM);
	sigprocmask(SIG_UNBLOCK, &timeout, NULL);
	signal(SIGALRM, SIG_DFL);
	alarm(MAX_SECONDS);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	setrlimit(RLIMIT_CPU, &(struct rlimit){ MAX_CPU_SECONDS, MAX_CPU_SECONDS });
	if (sandbox__enter(NULL, &err) || unwind_table__make(binary, &block, &err)) {
		outcome.error = err.code;
		memcpy(outcome.cause, err.cause, strnlen(err.cause, sizeof(outcome.cause)));
	} else {
		((struct unwind_table_header *)block.data)->runtimes = runtimes__in_binary(binary);
		outcome.size = block.size;
	}
	_exit(io__write(to, &outcome, sizeof(outcome)) || io__write(to, block.data, outcome.size));
}

/* The request is the two descriptors, and an empty answer says that the child has them. */
static void run_child(const void *request, size_t size, int fds[PACKET_FDS], struct buf *answer)
{
	(void)request, (void)size, (void)answer;
	signal(SIGCHLD, SIG_IGN);
	if (!fork())
		write_table(fds[0], fds[1]);
}

struct helper table_process = { "perfrecd-unwind", run_child, .forks = true,
				.max_memory = MAX_MEMORY };
DEFINE_HELPER(table_process)

static int no_answer(struct error *err)
{
	return error__set(
		err, ECHILD,
		"perfrecd-unwind died over it, or took more than %d s of CPU or %d s in all",
		MAX_CPU_SECONDS, MAX_SECONDS);
}

/* Gives the descriptor from which to read the outcome. */
static int submit(int binary)
{
	autoclose int from = -1, to = -1;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return -errno;
	from = ends[0];
	to = ends[1];
	return (int)helper__ask(&table_process, &(struct packet){ .nr_fds = 2, { binary, to } }, NULL, 0, MAX_SECONDS * SEC) ?:
		       TAKE_FD(from);
}

static bool read_by(int fd, void *data, size_t size, uint64_t deadline)
{
	for (size_t done = 0; done < size;) {
		uint64_t now = clock__now(CLOCK_MONOTONIC);
		ssize_t got;

		if (now >= deadline || !io__is_readable(fd, deadline - now) ||
		    (got = read(fd, (char *)data + done, size - done)) <= 0)
			return false;
		done += got;
	}
	return true;
}

int table_process__make(int binary, struct unwind_table **table, struct error *err)
{
	uint64_t deadline = clock__now(CLOCK_MONOTONIC) + MAX_SECONDS * SEC;
	autoclose int from = submit(binary);
	struct table_outcome outcome;
	autofree void *block = NULL;
	int ret;

	if (from < 0 && from != -ECHILD)
		return error__errno(err, -from, "cannot start perfrecd-unwind");
	if (from < 0 || !read_by(from, &outcome, sizeof(outcome), deadline) || outcome.error < 0 ||
	    outcome.size > UNWIND_TABLE_MAX_SIZE)
		return no_answer(err);
	if (outcome.error)
		return error__set(err, outcome.error, "%.*s", (int)sizeof(outcome.cause),
				  outcome.cause);
	block = malloc(outcome.size + 1);
	if (!block)
		return error__oom(err);
	if (!read_by(from, block, outcome.size, deadline))
		return no_answer(err);
	ret = unwind_table__adopt(TAKE_PTR(block), outcome.size, table);
	return ret ? error__errno(err, -ret, "its table is unusable") : 0;
}
