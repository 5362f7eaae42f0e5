// SPDX-License-Identifier: GPL-2.0-only
/* --memory: reads the kernel's own figure for the ledger, and tells of trouble. */
#include <fcntl.h>

#include "base/io.h"
#include "record/plan/planner.h"
#include "record/recorder/stages/stage.h"
#include "system/host/cgroup.h"

/* The figure is read this often while the ledger changes, and else at the second rate. */
#define SHORTEST_INTERVAL (250 * MSEC)
#define LONGEST_INTERVAL (5 * SEC)
#define MOST_TEXT (64 << 10)
#define FEW_PAGES 16

struct memory_stage {
	struct stage base;
	struct ledger *ledger;
	uint64_t compared_at;
	bool was_low; /* the last figure, beside the level */
};

/* Adds up the numbers after two names. Gives 0 if there is no such file. */
static uint64_t read_sum(const char *path, const char *first, const char *second)
{
	autobuf struct buf text = { 0 };
	uint64_t sum = 0;

	buf__add(&text, "\n", 1);
	if (io__read_file(AT_FDCWD, path, MOST_TEXT, &text))
		return 0;
	for (const char *name = first; name; name = TAKE_PTR(second)) {
		const char *line = strstr((char *)text.data, name);

		sum += line ? strtoull(line + strlen(name), NULL, 10) : 0;
	}
	return sum;
}

static uint64_t process_figure(pid_t pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/status", pid);
	return read_sum(path, "\nRssAnon:", "\nRssShmem:") << 10;
}

/* The target's anonymous and shared memory that is resident. */
static uint64_t read_figure(const struct stage_context *context)
{
	const char *mount, *cgroup = capture__cgroup(context->capture, &mount);
	autopids struct pid_list members = { 0 };
	uint64_t sum = 0;

	if (context->options->target == TARGET_SYSTEM)
		return read_sum("/proc/meminfo", "\nAnonPages:", "\nShmem:") << 10;
	if (cgroup && (sum = read_sum(PATH_IN(cgroup, "memory.stat"), "\nanon ", "\nshmem ")))
		return sum;
	if (cgroup)
		cgroup__processes(cgroup, &members);
	for (size_t i = 0; i < members.nr; i++)
		sum += process_figure(members.pids[i]);
	for (const struct process *each = cgroup ? NULL : context->stream->tasks.processes; each;
	     each = each->hh.next)
		sum += process_figure(each->pid);
	return sum;
}

static int tell_trouble(const struct ledger *ledger, struct capture *capture)
{
	int ret = 0;

	if (ledger->has_forgotten)
		ret = capture__fall_back(capture, NULL, FALLBACK_LOST_FREES,
					 "frees were lost, so memory-held has begun again from "
					 "nothing; a larger -m makes that rarer");
	if (!ret && ledger->nr_moved > MAX(ledger->nr_held / 10, FEW_PAGES))
		ret = capture__fall_back(
			capture, NULL, FALLBACK_MOVED_PAGES,
			"the kernel has moved over a tenth of memory-held, whose frees "
			"are now estimated from each stack's other pages");
	if (ret || !ledger->holdings.has_cut_stacks)
		return ret;
	return capture__fall_back(capture, NULL, FALLBACK_MEMORY_STACKS,
				  "over %d stacks held memory at once, so later ones have only "
				  "their innermost frame; record a smaller target",
				  MAX_WHOLE_HOLDINGS);
}

static int end_pass(struct stage *base)
{
	struct memory_stage *stage = (struct memory_stage *)base;
	const struct stage_context *context = base->context;
	struct ledger *ledger = stage->ledger;
	bool has_changed = ledger->explained != ledger->nr_held * ledger->grain;
	bool is_due = context->now >=
		      stage->compared_at + (has_changed ? SHORTEST_INTERVAL : LONGEST_INTERVAL);
	bool is_sampling = capture__is_sampling(context->capture);
	uint64_t figure;
	bool is_low;

	if (is_sampling)
		ledger__release_ended(ledger, context->now);
	/* The figure is of this moment, so the ledger must be too. */
	if (!is_sampling || ledger->nr_leaving) {
		ledger__give_up_doubt(ledger);
	} else if (!context->is_holding &&
		   (ledger->is_in_doubt || (is_due && !capture__may_hide_loss(context->capture)))) {
		stage->compared_at = context->now;
		figure = read_figure(context);
		/* A low one may be ahead of frees that are still to be read, so it must come twice.
		 */
		is_low = figure < ledger->nr_held * ledger->grain / 8 * 7;
		if (!is_low || (figure && stage->was_low) || ledger->is_in_doubt)
			ledger__compare(ledger, figure);
		stage->was_low = is_low;
	}
	return tell_trouble(ledger, context->capture);
}

static void add_status(const struct stage *base, json_t *status)
{
	const struct ledger *ledger = ((const struct memory_stage *)base)->ledger;
	double share = ledger->figure ? (double)ledger->explained / (double)ledger->figure : 0;

	json_object_set_new(status, "memory",
			    json_pack("{sI sI so* sI sI sI}", "held_bytes",
				      (json_int_t)ledger->nr_held * (json_int_t)ledger->grain,
				      "moved_bytes",
				      (json_int_t)ledger->nr_moved * (json_int_t)ledger->grain,
				      "explained_share", ledger->figure ? json_real(share) : NULL,
				      "bytes_per_sample", (json_int_t)ledger->grain, "stacks",
				      (json_int_t)HASH_COUNT(ledger->holdings.by_stack), "kills",
				      (json_int_t)ledger->kills));
}

static int start(struct stage *base)
{
	((struct memory_stage *)base)->ledger->knows_outsiders =
		capture__follows_outsiders(base->context->capture);
	return 0;
}

static int open_stage(struct stage *base, struct error *err)
{
	(void)err;
	((struct memory_stage *)base)->ledger = base->context->ledger;
	return base->context->ledger ? 0 : STAGE_UNUSED;
}

static void close_stage(struct stage *base)
{
	(void)base;
}

const struct stage_type memory_stage = {
	.size = sizeof(struct memory_stage),
	.open = open_stage,
	.close = close_stage,
	.start = start,
	.end_pass = end_pass,
	.add_status = add_status,
};
