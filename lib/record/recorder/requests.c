// SPDX-License-Identifier: GPL-2.0-only
/* What a worker can be asked to do, by its supervisor, a signal or a timer. */
#include <fcntl.h>

#include "base/channel.h"
#include "base/clock.h"
#include "record/recorder/internal.h"

/* The directory stays open through a pause. After a stall it may be a new one, and has answered. */
void worker__mark_live(struct worker *worker)
{
	const char *directory = worker->config->directory;
	bool live;

	if (worker->stalled)
		close_fd(&worker->live_mark);
	else if (worker->live_mark < 0 && directory && !worker->options->overwrite)
		worker->live_mark = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	live = worker->live_mark >= 0 && !worker->output.paused_at;
	if (TAKE(worker->is_live, live) != live && worker->live_mark >= 0)
		coverage__mark_live(worker->live_mark, live ? worker->output.coverage.from : 0);
}

void worker__set_sampling(struct worker *worker, bool on)
{
	capture__set_sampling(worker->capture, on);
	output__set_paused(&worker->output, !on);
	worker__mark_live(worker);
}

int worker__seal(struct worker *worker, struct error *err)
{
	int ret = pipeline__catch_up(&worker->pipeline, err);

	worker->snapshot_end = UINT64_MAX;
	if (worker->options->overwrite)
		saver__hold(worker->saver, true);
	return ret ?: worker__output_result(worker->output.sink->seal(&worker->output, false), err);
}

int worker__begin_snapshot(struct worker *worker, uint64_t after, struct error *err)
{
	uint64_t end = clock__now(CLOCK_MONOTONIC) + after;
	int ret;

	/* One that is under way serves both, and runs on for as long as either wants. */
	if (worker->output.open) {
		worker->snapshot_end = MAX(worker->snapshot_end, end);
		return 0;
	}
	worker->snapshot_end = end;
	ret = pipeline__refresh(&worker->pipeline, err);
	if (!ret)
		ret = worker__output_result(flight_sink__begin_snapshot(&worker->output), err);
	saver__hold(worker->saver, false);
	return ret;
}

/* Says why a verb that writes a file cannot be done now, if so. */
static int check_can_write(struct worker *worker, bool snapshot, struct error *refusal)
{
	const char *name = worker->config->name;
	struct spool_state spool = spool__state(worker->spool);

	if (snapshot && !worker->options->overwrite) {
		error__set(refusal, EINVAL, "session '%s' is not a flight recorder", name);
		return error__cure(refusal,
				   "Use 'rotate' to seal its file, or start it with --overwrite.");
	}
	if (!snapshot && worker->options->overwrite) {
		error__set(refusal, EINVAL, "session '%s' is a flight recorder, with no open file",
			   name);
		return error__cure(refusal, "Use 'snapshot' to write its recent past.");
	}
	if (!spool.stalled)
		return 0;
	*refusal = spool.trouble;
	return error__cure(refusal,
			   "Free some space or mend the disk; recording resumes by itself.");
}

static int wait_for_file(struct worker *worker, json_int_t id, uint64_t file, struct error *err)
{
	struct pending_reply *waiter = ARRAY_APPEND(worker->waiters, worker->nr_waiters);

	if (!waiter)
		return error__oom(err);
	*waiter = (struct pending_reply){ .id = id, .file = file };
	return 0;
}

/* A pause seals what there is, so that it can be read and uploaded while nothing more comes. */
static int set_paused(struct worker *worker, bool paused, struct error *err)
{
	bool turns_ledger = worker->ledger && worker->ledger->is_paused != paused;
	int ret = turns_ledger && !paused ? pipeline__catch_up(&worker->pipeline, err) : 0;

	worker__enter(worker, paused ? WORKER_PAUSED : WORKER_RECORDING);
	worker__set_sampling(worker, !paused);
	/* A file's first samples would make it stand for the pause, so the ledger opens it now. */
	if (!ret && turns_ledger && !paused) {
		worker->ledger->is_paused = false;
		ret = worker__output_result(output__open_ledger(&worker->output), err);
	}
	ret = ret ?: pipeline__catch_up(&worker->pipeline, err);
	if (ret || !paused)
		return ret;
	if (turns_ledger)
		worker->ledger->is_paused = true;
	return worker__has_unsealed(worker) || (turns_ledger && !worker->options->overwrite) ?
		       worker__seal(worker, err) :
		       0;
}

static int serve_one(struct worker *worker, const json_t *request, struct error *err)
{
	json_int_t id = json_integer_value(json_object_get(request, "id"));
	const char *verb = json__string(request, "verb");
	bool snapshot = !strcmp(verb, "snapshot");
	uint64_t file = worker->output.number;
	struct error refusal = { 0 };
	int ret = 0;

	if (!strcmp(verb, "stop")) {
		worker__enter(worker, WORKER_STOPPED);
		return 0;
	}
	if (!strcmp(verb, "status")) {
		ret = pipeline__settle(&worker->pipeline, err);
	} else if (!strcmp(verb, "pause") || !strcmp(verb, "resume")) {
		ret = set_paused(worker, !strcmp(verb, "pause"), err);
		if (!ret && worker->output.number != file && !worker->stalled)
			return wait_for_file(worker, id, worker->output.number - 1, err);
	} else if (!snapshot && strcmp(verb, "rotate") != 0) {
		error__set(&refusal, EINVAL, "the worker knows no verb '%s'", verb);
	} else if (!check_can_write(worker, snapshot, &refusal)) {
		ret = snapshot ? worker__begin_snapshot(worker, json__count(request, "after_ns"),
							err) :
				 worker__seal(worker, err);
		return ret ? ret :
			     wait_for_file(worker, id, worker->output.number - !snapshot, err);
	}
	if (!ret)
		worker__send(worker, json_pack("{sI so*}", "id", id, "error",
					       refusal.code ? json__from_error(&refusal) : NULL));
	return ret;
}

int worker__serve(struct worker *worker, struct error *err)
{
	autojson json_t *request = NULL;
	int ret = channel__receive(worker->config->requests, &request);

	if (!ret)
		return serve_one(worker, request, err);
	if (ret != -EAGAIN)
		worker__enter(worker, WORKER_STOPPED);
	return 0;
}
