// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/query/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/memory.h"

/* Less than this takes no longer to read than a thread's caches take to fill. */
#define SMALLEST_PART (128 << 10)
/* Each part has symbols and a profile of its own. */
#define MEMORY_OF_PART (128 << 20)
#define REPORT_INTERVAL (50 * MSEC)

struct parallel_run {
	const struct selection *selection;
	const struct replay_ops *ops;
	atomic_uint_fast64_t bytes_done;
	atomic_bool stop;
};

struct replay_part {
	struct parallel_run *run;
	struct replay_span span;
	void *context;
	pthread_t thread;
	bool has_thread;
	uint64_t bytes_done;
	struct buf notices; /* each ends in a NUL */
	struct replay_outcome outcome;
	int result;
	struct error err;
};

size_t parallel__count_parts(const struct selection *selection)
{
	size_t most = MIN(selection->nr_files, selection->size / SMALLEST_PART);
	cpu_set_t cpus;

	most = MIN(most, memory__limit() / MEMORY_OF_PART);
	if (most < 2)
		return 1;
	/* It fails only where there are more CPUs than a set holds. */
	return MIN(most, sched_getaffinity(0, sizeof(cpus), &cpus) ? CPU_SETSIZE :
								     (size_t)CPU_COUNT(&cpus));
}

static void keep_notice(void *context, const char *text)
{
	struct replay_part *part = context;

	buf__add(&part->notices, text, strlen(text) + 1);
}

static int report(struct parallel_run *run, struct error *err)
{
	return observer__progress(&run->selection->query->observer, REPLAY_DOING, run->bytes_done,
				  run->selection->size, err);
}

static int note_progress(void *context, const char *doing, uint64_t done, uint64_t total,
			 struct error *err)
{
	struct replay_part *part = context;

	(void)doing;
	(void)total;
	part->run->bytes_done += done - TAKE(part->bytes_done, done);
	if (part->run->stop)
		return error__set(err, ECANCELED, "another part has failed");
	return part->has_thread ? 0 : report(part->run, err);
}

static void *play(void *context)
{
	struct replay_part *part = context;

	part->result = replay__play(part->run->selection, &part->span, part->run->ops,
				    part->context, &part->outcome, &part->err);
	if (part->result)
		part->run->stop = true;
	return NULL;
}

/* A snapshot must follow the one before it, to learn where that really ended. */
static bool may_begin_part(const struct chosen_file *file)
{
	return !file->seen_until || !file->follows_on;
}

static void divide(const struct selection *selection, struct replay_part *parts, size_t nr_parts)
{
	uint64_t left = selection->size;
	size_t next = 0;

	for (size_t i = 0; i < nr_parts; i++) {
		uint64_t due = left / (nr_parts - i), taken = 0;

		parts[i].span.first = next;
		while (next < selection->nr_files &&
		       (!taken || i + 1 == nr_parts || !may_begin_part(&selection->files[next]) ||
			taken + selection->files[next].size / 2 <= due))
			taken += selection->files[next++].size;
		parts[i].span.end = next;
		left -= MIN(taken, left);
	}
}

/* Goes on reporting, so that Ctrl-C is obeyed. The first part holds the error of that. */
static void await(struct replay_part *part, struct replay_part *first)
{
	for (;;) {
		struct timespec until =
			clock__timespec(clock__now(CLOCK_REALTIME) + REPORT_INTERVAL);

		if (pthread_timedjoin_np(part->thread, NULL, &until) != ETIMEDOUT)
			return;
		if (!first->result && (first->result = report(part->run, &first->err)))
			part->run->stop = true;
	}
}

static int gather(const struct selection *selection, struct replay_part *parts, size_t nr_parts,
		  struct error *err)
{
	int ret = 0;

	for (struct replay_part *part = parts; part < parts + nr_parts; part++) {
		for_each_text(notice, &part->notices)
			selection__notice(selection, "%s", notice);
		if (part->result && (!ret || ret == -ECANCELED)) {
			ret = part->result;
			*err = part->err;
		}
		if (!ret && (part->notices.failed ||
			     (part > parts && outcome__add(&parts->outcome, &part->outcome))))
			ret = error__oom(err);
	}
	return ret ?: outcome__explain(&parts->outcome, selection, err);
}

int parallel__replay(const struct selection *selection, const struct replay_ops *ops,
		     void *const *contexts, size_t nr_parts, struct error *err)
{
	autofree struct replay_part *parts = calloc(nr_parts, sizeof(*parts));
	struct parallel_run run = { .selection = selection, .ops = ops };
	int ret;

	if (!parts)
		return error__oom(err);
	divide(selection, parts, nr_parts);
	for (size_t i = 0; i < nr_parts; i++) {
		struct replay_part *part = &parts[i];

		part->run = &run;
		part->context = contexts[i];
		part->span.observer = (struct observer){ .progress = note_progress,
							 .notice = keep_notice,
							 .context = part };
		part->has_thread = i;
		if (i && pthread_create(&part->thread, NULL, play, part))
			part->has_thread = false;
	}
	for (size_t i = 0; i < nr_parts; i++)
		if (!parts[i].has_thread)
			play(&parts[i]);
	for (size_t i = 0; i < nr_parts; i++)
		if (parts[i].has_thread)
			await(&parts[i], parts);

	ret = gather(selection, parts, nr_parts, err);
	for (size_t i = 0; i < nr_parts; i++) {
		buf__release(&parts[i].notices);
		outcome__release(&parts[i].outcome);
	}
	return ret;
}
