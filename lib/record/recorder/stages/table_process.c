// SPDX-License-Identifier: GPL-2.0-only
#include "record/recorder/stages/table_process.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/io.h"
#include "code/unwind/maker.h"
#include "system/sandbox/sandbox.h"

#define MAX_CPU_SECONDS 10
#define MAX_SECONDS 60
#define MAX_MEMORY (UINT64_C(2) << 30)

/* A table is too large for a packet. The child writes this into a file, and then the table. */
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

	close(STDIN_FILENO);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	setrlimit(RLIMIT_CPU, &(struct rlimit){ MAX_CPU_SECONDS, MAX_CPU_SECONDS });
	if (sandbox__enter(NULL, &err) || unwind_table__make(binary, &block, &err)) {
		outcome.error = err.code;
		memcpy(outcome.cause, err.cause, strnlen(err.cause, sizeof(outcome.cause)));
	} else {
		outcome.size = block.size;
	}
	_exit(io__write(to, &outcome, sizeof(outcome)) || io__write(to, block.data, outcome.size));
}

/* The request is the two descriptors, and an empty answer says that the child has ended. */
static void run_child(const void *request, size_t size, int fds[PACKET_FDS], struct buf *answer)
{
	(void)request, (void)size, (void)answer;
	if (!fork())
		write_table(fds[0], fds[1]);
	wait(NULL);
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

int table_process__make(int binary, struct unwind_table **table, struct error *err)
{
	autoclose int made = memfd_create("table", MFD_CLOEXEC);
	struct packet request = { .nr_fds = 2, .fds = { binary, made } };
	struct table_outcome outcome;
	autofree void *block = NULL;
	int ret = made < 0 ? -errno :
			     (int)helper__ask(&table_process, &request, NULL, 0, MAX_SECONDS * SEC);

	if (ret && ret != -ECHILD)
		return error__errno(err, -ret, "cannot start perfrecd-unwind");
	if (ret || io__pread(made, &outcome, sizeof(outcome), 0) || outcome.error < 0 ||
	    outcome.size > UNWIND_TABLE_MAX_SIZE)
		return no_answer(err);
	if (outcome.error)
		return error__set(err, outcome.error, "%.*s", (int)sizeof(outcome.cause),
				  outcome.cause);
	block = malloc(outcome.size + 1);
	if (!block)
		return error__oom(err);
	if (io__pread(made, block, outcome.size, sizeof(outcome)))
		return no_answer(err);
	ret = unwind_table__adopt(TAKE_PTR(block), outcome.size, table);
	return ret ? error__errno(err, -ret, "its table is unusable") : 0;
}
