// SPDX-License-Identifier: GPL-2.0-only
/* What a worker tells whoever runs it: its status, and its events. */
#include <stdarg.h>

#include "base/clock.h"
#include "base/units.h"
#include "record/recorder/internal.h"

/* No message may come for long, as from a flight recorder. Then this many rows are worth one. */
#define MAX_UNSENT_ROWS 1024

static json_t *path_of(const struct worker *worker, const char *name, const char *suffix)
{
	char path[PATH_MAX + STORE_NAME_MAX];

	snprintf(path, sizeof(path), "%s/%s%s", worker->config->directory, name, suffix);
	return json__text(path);
}

/* Samples tell the times best, but nothing of a wait for the PMU that none has ended yet. */
static bool knows_more_by_read(const struct event_stats *stats)
{
	return !stats->enabled || stats->enabled_by_read + stats->running >
					  stats->enabled + stats->running_by_read + 100 * MSEC;
}

/* A first event that cannot sample only heads the group, and the next one leads. */
static json_t *group_status(const struct stream_event *first)
{
	const struct stream_event *end = first + first->group_size, *leader = first->sampler;
	json_t *members = json_array(), *counts = json_object(), *sampled = json_object();
	const struct event_stats *stats = &leader->stats;
	uint64_t enabled = knows_more_by_read(stats) ? stats->enabled_by_read : stats->enabled;
	uint64_t running = knows_more_by_read(stats) ? stats->running_by_read : stats->running;
	uint64_t throttled = 0, lost = 0, surplus = 0;

	for (const struct stream_event *event = first; event < end; event++) {
		const char *name = event->planned->name;

		throttled += event->stats.throttled;
		lost += event_stats__lost(&event->stats);
		surplus += event->stats.surplus;
		if (event != leader)
			json_array_append_new(members, json__text(name));
		if (event != leader && event->planned->attr.sample_period)
			json_object_set_new(sampled, name, json_integer(event->stats.samples));
		json_object_set_new(counts, name, json_integer(event->stats.count));
	}
	return json_pack("{so so sI so sI sI sI so sI sI sf}", "leader",
			 json__text(leader->planned->name), "members", members, "samples",
			 (json_int_t)stats->samples, "member_samples", sampled, "lost",
			 (json_int_t)lost, "surplus", (json_int_t)surplus, "throttled",
			 (json_int_t)throttled, "counts", counts, "time_enabled",
			 (json_int_t)enabled, "time_running", (json_int_t)running, "counted_share",
			 running < enabled ? (double)running / (double)enabled : 1.0);
}

/* After a crash it runs from the last sample that was saved, so it takes in any idle time too. */
static uint64_t restart_gap(const struct worker *worker, const struct spool_state *spool)
{
	const struct worker_config *config = worker->config;
	uint64_t since = MAX(config->sampled_until, spool->earlier_write);

	return config->sampled_until && !config->paused && since < worker->began ?
		       worker->began - since :
		       0;
}

json_t *worker__status(const struct worker *worker)
{
	const char *state = worker__is_ending(worker)	   ? "stopped" :
			    worker->state == WORKER_PAUSED ? "paused" :
							     "recording";
	json_t *groups = json_array(), *fallbacks = json_array(), *status;
	uint64_t overdue = worker->seal_due ? clock__now(CLOCK_MONOTONIC) - worker->seal_due : 0;
	const struct stream *stream = worker->stream;
	const struct plan *plan = worker->plan;
	struct spool_state spool = spool__state(worker->spool);

	capture__read_times(worker->capture);
	for (size_t i = 0; i < stream->nr_events; i += stream->events[i].group_size)
		json_array_append_new(groups, group_status(&stream->events[i]));
	for (size_t i = 0; i < plan->nr_fallbacks; i++)
		json_array_append_new(fallbacks,
				      json_pack("{ss so}", "feature", plan->fallbacks[i].feature,
						"effect", json__text(plan->fallbacks[i].effect)));

	status = json_pack(
		"{ss ss so? sI sI sI so? so sI so sb}", "name", worker->config->name, "state",
		state, "directory", json__text(worker->config->directory), "files",
		(json_int_t)spool.usage.files, "bytes", (json_int_t)spool.usage.bytes,
		"last_sealed", (json_int_t)(spool.usage.last_sealed / SEC), "open_file",
		spool.open_name[0] ? path_of(worker, spool.open_name, ".open") : NULL, "groups",
		groups, "lost_sideband", (json_int_t)event_stats__lost(&stream->sideband),
		"fallbacks", fallbacks, "overwrite", worker->options->overwrite);

	json_object_set_new(status, "seal_overdue", json_integer((json_int_t)(overdue / SEC)));
	json_object_set_new(status, "not_recorded_ns",
			    json_integer((json_int_t)restart_gap(worker, &spool)));
	json_object_set_new(status, "sampled_until_ns",
			    json_integer((json_int_t)(worker->ended ?: worker->began)));
	json_object_set_new(status, "binaries", saver__status(worker->saver));
	json_object_set_new(status, "tracked",
			    json_pack("{sI sI sI}", "threads",
				      (json_int_t)HASH_COUNT(stream->tasks.threads), "files",
				      (json_int_t)HASH_COUNT(stream->tasks.dsos), "cgroups",
				      (json_int_t)HASH_COUNT(stream->tasks.cgroups)));
	pipeline__add_status(&worker->pipeline, status);
	if (*capture__target_notice(worker->capture))
		json_object_set_new(status, "target_notice",
				    json__text(capture__target_notice(worker->capture)));
	if (spool.stalled || spool.failed)
		json_object_set_new(status, "disk", json__text(spool.trouble.cause));
	else if (stream->dropping)
		json_object_set_new(status, "disk",
				    json_string("the output is too slow to keep up"));
	else if (spool.usage.below_floor)
		json_object_set_new(status, "disk",
				    json_string("free space is below the floor, so new files "
						"replace the oldest"));
	return status;
}

void worker__send(const struct worker *worker, json_t *message)
{
	json_object_set_new(message, "status", worker__status(worker));
	worker__add_counts(worker, message);
	worker->config->send(worker->config->context, message);
	json_decref(message);
}

void worker__notice(const struct worker *worker, const char *fmt, ...)
{
	char text[2048];
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	worker__send(worker, json_pack("{ss so}", "event", "notice", "text", json__text(text)));
}

void worker__announce(struct worker *worker)
{
	struct spool_state spool = spool__state(worker->spool);

	worker->began = clock__now(CLOCK_REALTIME);
	worker->files_expected = spool.usage.files;
	worker__send(worker, json_pack("{ss}", "event", "started"));
	if (restart_gap(worker, &spool))
		worker__notice(worker, "nothing was recorded for %s before this restart",
			       SPAN_TEXT(roundup(restart_gap(worker, &spool), MSEC)));
}

static void report_recovery(struct worker *worker, const struct spool_state *spool)
{
	if (spool->recovering || TAKE(worker->recovery_reported, true))
		return;
	if (spool->usage.recovered)
		worker__notice(worker, "sealed %ju file(s) that an earlier run left open",
			       (uintmax_t)spool->usage.recovered);
	if (spool->usage.left_open)
		worker__notice(worker, "cannot yet seal %ju file(s) that an earlier run left open",
			       (uintmax_t)spool->usage.left_open);
}

/* Answers those who wait for the files up to this one, with a copy of the value. */
static void answer_waiters(struct worker *worker, uint64_t file, const char *key, json_t *value)
{
	size_t kept = 0;

	for (size_t i = 0; i < worker->nr_waiters; i++) {
		struct pending_reply waiter = worker->waiters[i];

		if (waiter.file <= file)
			worker__send(worker, json_pack("{sI sO}", "id", waiter.id, key, value));
		else
			worker->waiters[kept++] = waiter;
	}
	worker->nr_waiters = kept;
}

void worker__relay_growth(const struct worker *worker)
{
	uint64_t bytes = saver__take_growth(worker->saver);

	if (bytes && worker->config->requests >= 0)
		worker__send(worker,
			     json_pack("{ss sI}", "event", "saved", "bytes", (json_int_t)bytes));
}

void worker__relay_counts(const struct worker *worker)
{
	const struct cgroup_counts *counts = worker->stream->cgroup_counts;

	if (counts && HASH_COUNT(counts->rows) >= MAX_UNSENT_ROWS)
		worker__send(worker, json_pack("{ss}", "event", "counted"));
}

int worker__relay_news(struct worker *worker, struct error *err)
{
	char name[STORE_NAME_MAX];
	struct spool_state spool;
	uint64_t file;

	while (spool__take_sealed(worker->spool, &file, name)) {
		autojson json_t *path = path_of(worker, name, "");

		worker__send(worker, json_pack("{ss sO}", "event", "sealed", "file", path));
		answer_waiters(worker, file, "file", path);
		if (file + !worker->options->overwrite == worker->output.number)
			saver__note_sealed(worker->saver, worker->stream->file.number);
		worker->files_expected++;
		worker->seal_due = 0;
	}

	spool = spool__state(worker->spool);
	report_recovery(worker, &spool);
	if (TAKE(worker->files_expected, spool.usage.files) > spool.usage.files)
		saver__collect(worker->saver);
	if (spool.failed) {
		*err = spool.trouble;
		return -err->code;
	}
	if (spool.stalled) {
		autojson json_t *error = NULL;

		error__cure(&spool.trouble,
			    "Recording goes on, and is written once the disk allows.");
		error = json__from_error(&spool.trouble);
		answer_waiters(worker, UINT64_MAX, "error", error);
	}
	if (TAKE(worker->stalled, spool.stalled) == spool.stalled)
		return 0;
	if (spool.stalled)
		worker__notice(worker, "%s; trying again until it works", spool.trouble.cause);
	else
		worker__notice(worker, "the disk takes writes again");
	return 0;
}
