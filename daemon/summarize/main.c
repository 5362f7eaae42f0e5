// SPDX-License-Identifier: GPL-2.0-only
/*
 * perfrecd-summarize FOLDER REQUEST: one run of the summarizer for the supervisor, which thus needs
 * neither SQLite nor libdw. The request is JSON, and so is the reply, on the channel at stdout.
 */
#include <linux/ioprio.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "analyze/summarizer/summarizer.h"
#include "base/channel.h"
#include "base/clock.h"
#include "base/memory.h"

/* Lower still, it would starve on just the hosts whose history is of most interest. */
#define NICENESS 10
#define PARTS_OF_MEMORY 4
#define LOWEST_IO_PRIORITY IOPRIO_PRIO_VALUE(IOPRIO_CLASS_BE, 7)

static uint64_t cpu_time(void)
{
	struct rusage children = { 0 };

	getrusage(RUSAGE_CHILDREN, &children);
	return clock__now(CLOCK_PROCESS_CPUTIME_ID) +
	       (children.ru_utime.tv_sec + children.ru_stime.tv_sec) * SEC +
	       (children.ru_utime.tv_usec + children.ru_stime.tv_usec) * USEC;
}

static void send_notice(void *context, const char *text)
{
	autojson json_t *message = json_pack("{so}", "notice", json__text(text));

	(void)context;
	channel__send(STDOUT_FILENO, message);
}

int main(int argc, char **argv)
{
	autojson json_t *request = argc == 3 ? json_loads(argv[2], 0, NULL) : NULL, *reply = NULL;
	struct summarizer_options options = {
		.keep_size = json__count(request, "keep_size"),
		.keep_size_given = true,
		.free_floor = json__count(request, "free_floor"),
		.check = json_is_true(json_object_get(request, "check")),
		.observer.notice = send_notice,
	};
	autofree char *folder = request ? realpath(argv[1], NULL) : NULL;
	struct summarizer_result result;
	struct error err;
	int ret;

	if (!request) {
		fputs("perfrecd-summarize is run by perfrecd. Use 'perfrecd-ctl summarize'.\n",
		      stderr);
		return 2;
	}
	json__insist_on_memory();
	memory__keep_under(memory__limit() / PARTS_OF_MEMORY);
	setpriority(PRIO_PROCESS, 0, MAX(getpriority(PRIO_PROCESS, 0), NICENESS));
	syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0, LOWEST_IO_PRIORITY);
	ret = folder ? summarizer__run(folder, &options, &result, &err) :
		       error__errno(&err, errno, "cannot open %s", argv[1]);
	reply = json_pack("{s{sI} so*}", "result", "cpu_ns", (json_int_t)cpu_time(), "error",
			  ret ? json__from_error(&err) : NULL);
	return channel__send(STDOUT_FILENO, reply) || ret;
}
