// SPDX-License-Identifier: GPL-2.0-only
/* A worker's life: start, the loop that drains and keeps time, and the end. */
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>

#include "base/clock.h"
#include "base/units.h"
#include "record/capture/probe.h"
#include "record/recorder/internal.h"

/* Every sample is in the open file within a second. A steady target wakes us for nothing else. */
#define FLUSH_INTERVAL (900 * MSEC)
/* While tasks fork or map, as a binary can be saved only while its process lives. */
#define BUSY_INTERVAL (FLUSH_INTERVAL / 4)
/* The same for a target of processes, which have less to tell than a host. */
#define ALERT_INTERVAL (15 * MSEC)
#define DRAIN_NICENESS (-10)

enum {
	POLL_SIGNALS,
	POLL_REQUESTS,
	POLL_NEWS,
	POLL_COMMAND,
	POLL_HOST,
	POLL_CLOCK,
	NR_FIXED_POLLS
};

struct loop {
	int signals;
	int command;	  /* a pidfd */
	int clock;	  /* readable once the wall clock is set, or the host wakes from suspend */
	bool is_answered; /* nothing else has woken us */
	uint64_t sideband_seen;
	/* It is the shortest after a side-band record, and then doubles up to the longest. */
	uint64_t refresh_interval, shortest_interval, longest_interval;
	uint64_t next_refresh;
	uint64_t next_flush;
	uint64_t end;
	struct buf pollfds;
};

/* `record` has a terminal and a user of its own, while the daemon's workers have a supervisor. */
static bool stands_alone(const struct worker *worker)
{
	return worker->config->requests < 0;
}

static bool saves_binaries(const struct worker *worker)
{
	return worker->options->save_binaries && worker->config->debug_dir;
}

static void relay_notice(void *worker, const char *text)
{
	worker__notice(worker, "%s", text);
}

static int open_pipeline(struct worker *worker, struct error *err)
{
	const struct options *options = worker->options;
	struct saver_config saver = { saves_binaries(worker) ? worker->config->debug_dir : NULL,
				      worker->config->free_floor, options->overwrite };
	struct stream *stream;

	if (probe__plan(&worker->plan, options, err) || saver__open(&worker->saver, &saver, err))
		return -err->code;
	stream = worker->stream = stream__new(worker->plan, plan__follows_tasks(options));
	if (!stream || worker__start_counts(worker))
		return error__oom(err);
	if (options->memory &&
	    !(worker->ledger = ledger__new(stream, options, worker->config->command)))
		return error__oom(err);
	if (worker->ledger)
		worker->ledger->is_paused = worker->config->paused;
	stream->namespace_offset = clock__namespace_offset();
	worker->pipeline.context =
		(struct stage_context){ options,
					stream,
					worker->saver,
					saver.debug_dir,
					.free_floor = saver.free_floor,
					.sync_interval = worker->config->sync_interval,
					.ledger = worker->ledger };
	worker->pipeline.output = &worker->output;
	return pipeline__open(&worker->pipeline, err);
}

static int open_output(struct worker *worker, struct error *err)
{
	const struct worker_config *config = worker->config;
	const struct options *options = worker->options;
	struct spool_config spool = {
		.directory = config->directory,
		.retention = { options->keep_size, options->keep_age, options->keep_files,
			       config->free_floor, config->summarized },
		.sync_interval = config->sync_interval,
	};
	struct spool_state state;
	int ret = spool__open(&worker->spool, &spool, err);

	if (ret)
		return ret;
	worker->output = (struct output){ .sink = options->overwrite ? &flight_sink :
						  config->directory  ? &files_sink :
								       &pipe_sink,
					  .name = config->name,
					  .options = options,
					  .stream = worker->stream,
					  .spool = worker->spool,
					  .ledger = worker->ledger,
					  .restarted = config->sampled_until };
	ret = output__start(&worker->output, err);
	if (ret || !config->directory || spool__wait(worker->spool))
		return ret;
	/* A full disk may pass, but a directory that we may not write to will not. */
	state = spool__state(worker->spool);
	*err = state.trouble;
	return state.failed ? -err->code : 0;
}

/* A timer that never expires. Setting it again clears it. */
static void watch_clock(const struct loop *loop)
{
	static const struct itimerspec never = { .it_value.tv_sec = INT64_MAX / SEC - 1 };

	timerfd_settime(loop->clock, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, &never, NULL);
}

static int open_loop(struct worker *worker, struct loop *loop, struct error *err)
{
	pid_t command = worker->config->command;
	sigset_t taken;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	sigemptyset(&taken);
	sigaddset(&taken, SIGTERM);
	sigaddset(&taken, SIGINT);
	sigaddset(&taken, SIGHUP);
	sigaddset(&taken, SIGUSR2);
	sigprocmask(SIG_BLOCK, &taken, NULL);
	loop->signals = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
	if (loop->signals < 0)
		return error__errno(err, errno, "cannot make a signalfd");
	loop->clock = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC | TFD_NONBLOCK);
	if (loop->clock < 0)
		return error__errno(err, errno, "cannot make a timerfd");
	watch_clock(loop);
	if (command && (loop->command = pidfd_open(command, 0)) < 0)
		return error__errno(err, errno, "cannot watch the command, pid %d", command);
	return 0;
}

static int submit(struct worker *worker, int kind, struct error *err)
{
	return worker__output_result(
		spool__submit(worker->spool, (struct spool_job){ .kind = kind }), err);
}

static uint64_t time_after(uint64_t now, uint64_t span)
{
	return span ? now + span : UINT64_MAX;
}

/* No record tells of pressure, or of a process that is moved into a unit. */
static bool must_keep_looking(const struct worker *worker)
{
	return worker->options->nr_triggers || worker->plan->unit_by_tasks;
}

static int start(struct worker *worker, struct loop *loop, struct error *err)
{
	const struct worker_config *config = worker->config;
	struct capture_config capture = { .options = worker->options,
					  .command = config->command,
					  .notice = relay_notice,
					  .context = worker };
	uint64_t now = clock__now(CLOCK_MONOTONIC);

	if (open_loop(worker, loop, err) || worker__start_triggers(worker, now, err) ||
	    open_pipeline(worker, err))
		return -err->code;

	/* The directory comes last, so that a start that fails leaves nothing behind. */
	capture.plan = worker->plan;
	capture.stream = worker->stream;
	/* A thread that cannot inherit goes unsampled until we have seen its fork. */
	capture.eager_sideband = saves_binaries(worker) || worker->plan->follow_forks;
	if (capture__open(&worker->capture, &capture, err) || open_output(worker, err))
		return -err->code;
	worker->pipeline.context.capture = worker->capture;
	/* A command's maps are still ours, and its exec is about to replace them. */
	if (worker->options->target != TARGET_COMMAND)
		saver__identify_all(worker->saver, worker->stream);
	if (pipeline__start(&worker->pipeline))
		return error__oom(err);
	/* For this thread alone, so that a busy host does not keep it from a full ring. */
	if (getpriority(PRIO_PROCESS, gettid()) == 0)
		setpriority(PRIO_PROCESS, gettid(), DRAIN_NICENESS);
	worker__set_sampling(worker, !config->paused);

	now = clock__now(CLOCK_MONOTONIC);
	loop->shortest_interval =
		worker->stream->per_task && saves_binaries(worker) ? ALERT_INTERVAL : BUSY_INTERVAL;
	loop->longest_interval = must_keep_looking(worker) ? BUSY_INTERVAL : FLUSH_INTERVAL;
	loop->refresh_interval = BUSY_INTERVAL;
	loop->next_refresh = MIN(now + BUSY_INTERVAL, capture__next_review(worker->capture));
	loop->next_flush = now + FLUSH_INTERVAL;
	loop->end = time_after(now, config->duration);
	if (config->directory)
		worker->next_rotation = time_after(now, worker->options->rotate_time);

	worker__announce(worker);
	return spool__state(worker->spool).recovering ? submit(worker, JOB_RECOVER, err) : 0;
}

static int handle_signal(struct worker *worker, int signals, struct error *err)
{
	struct signalfd_siginfo info;

	if (read(signals, &info, sizeof(info)) != sizeof(info))
		return 0;
	if (info.ssi_signo != SIGUSR2) {
		if (info.ssi_signo != SIGHUP || stands_alone(worker))
			worker__enter(worker, WORKER_STOPPED);
		return 0;
	}
	if (!worker->config->directory || worker->stalled)
		return 0;
	return worker->options->overwrite ? worker__begin_snapshot(worker, 0, err) :
					    worker__seal(worker, err);
}

/* An idle session keeps its file open, but its old files still age. */
static int rotate_on_time(struct worker *worker, uint64_t now, struct error *err)
{
	uint64_t interval = worker->options->rotate_time;

	worker->next_rotation += ((now - worker->next_rotation) / interval + 1) * interval;
	if (!worker->seal_due && worker__has_unsealed(worker))
		worker->seal_due = now;
	if (worker->stalled || worker->stream->dropping)
		return 0;
	return worker__has_unsealed(worker) ? worker__seal(worker, err) :
					      submit(worker, JOB_RETAIN, err);
}

static int follow_clock(struct worker *worker, struct error *err)
{
	int ret = output__follow_clock(&worker->output);
	int64_t step = TAKE(worker->output.unreported_step, 0);

	if (step)
		worker__notice(worker, "the wall clock stepped %s by %s%s",
			       step < 0 ? "back" : "forward", SPAN_TEXT(llabs(step)),
			       worker->config->directory ? "" :
							   "; the stream keeps to the old one");
	return worker__output_result(ret, err);
}

static int keep_time(struct worker *worker, struct loop *loop, struct error *err)
{
	uint64_t now = clock__now(CLOCK_MONOTONIC);
	int ret;

	if (now < MIN(MIN(loop->next_refresh, loop->next_flush), worker->next_rotation)) {
		worker->pipeline.resumes = loop->is_answered;
		ret = pipeline__drain(&worker->pipeline, err);
	} else {
		loop->refresh_interval = MIN(2 * loop->refresh_interval, loop->longest_interval);
		loop->next_refresh = now + loop->refresh_interval;
		ret = pipeline__refresh(&worker->pipeline, err);
		loop->next_refresh = MIN(loop->next_refresh, capture__next_review(worker->capture));
		if (!ret)
			ret = worker__check_triggers(worker, now, err);
	}
	if (loop->sideband_seen != worker->stream->sideband.count) {
		loop->sideband_seen = worker->stream->sideband.count;
		loop->refresh_interval = loop->shortest_interval;
		loop->next_refresh = MIN(loop->next_refresh, now + loop->shortest_interval);
	}
	if (!ret)
		ret = worker__check_kills(worker, now, err) ?: follow_clock(worker, err);
	if (!ret && now >= worker->next_rotation)
		ret = rotate_on_time(worker, now, err);
	if (!ret && now >= worker->snapshot_end)
		ret = worker__seal(worker, err);
	if (!ret && now >= loop->next_flush) {
		loop->next_flush = now + FLUSH_INTERVAL;
		worker__mark_live(worker);
		saver__refresh(worker->saver);
		worker__relay_growth(worker);
		worker__relay_counts(worker);
		ret = worker__output_result(pipeline__flush(&worker->pipeline), err);
	}

	if (now >= loop->end)
		worker__enter(worker, WORKER_TIME_UP);
	if (capture__target_gone(worker->capture))
		worker__enter(worker, WORKER_TARGET_EXITED);
	return ret;
}

static int turn(struct worker *worker, struct loop *loop, struct error *err)
{
	uint64_t due = MIN(MIN(MIN(loop->next_refresh, loop->next_flush), loop->end),
			   MIN(worker->next_rotation, worker->snapshot_end));
	uint64_t now = clock__now(CLOCK_MONOTONIC);
	struct timespec timeout =
		clock__timespec(MAX(MIN(due, pipeline__next_pass(&worker->pipeline)), now) - now);
	struct pollfd fixed[NR_FIXED_POLLS] = {
		[POLL_SIGNALS] = { loop->signals, POLLIN, 0 },
		[POLL_REQUESTS] = { worker->config->requests, POLLIN, 0 },
		[POLL_NEWS] = { spool__news_fd(worker->spool), POLLIN, 0 },
		[POLL_COMMAND] = { loop->command, POLLIN, 0 },
		[POLL_HOST] = { capture__wakeup_fd(worker->capture), POLLIN, 0 },
		[POLL_CLOCK] = { loop->clock, POLLIN, 0 },
	};
	struct pollfd *polled;
	int ret = 0;

	loop->pollfds.size = 0;
	buf__add(&loop->pollfds, fixed, sizeof(fixed));
	pipeline__add_pollfds(&worker->pipeline, &loop->pollfds);
	/* While alert we look often enough, and need not wake for each side-band record. */
	capture__add_pollfds(worker->capture,
			     loop->refresh_interval > loop->shortest_interval ||
				     worker->plan->follow_forks,
			     &loop->pollfds);
	if (loop->pollfds.failed)
		return error__oom(err);
	polled = (struct pollfd *)loop->pollfds.data;
	if (ppoll(polled, loop->pollfds.size / sizeof(*polled), &timeout, NULL) < 0 &&
	    errno != EINTR)
		return error__errno(err, errno, "cannot wait for records");

	loop->is_answered = pipeline__is_answered(&worker->pipeline, polled,
						  loop->pollfds.size / sizeof(*polled));
	if (polled[POLL_CLOCK].revents)
		watch_clock(loop);
	if (polled[POLL_HOST].revents || polled[POLL_CLOCK].revents)
		loop->next_refresh = 0;
	if (polled[POLL_COMMAND].revents)
		worker__enter(worker, WORKER_TARGET_EXITED);
	if (polled[POLL_NEWS].revents)
		ret = worker__relay_news(worker, err);
	if (!ret && polled[POLL_SIGNALS].revents)
		ret = handle_signal(worker, loop->signals, err);
	if (!ret && polled[POLL_REQUESTS].revents)
		ret = worker__serve(worker, err);
	return ret || worker__is_ending(worker) ? ret : keep_time(worker, loop, err);
}

static int write_last_file(struct worker *worker, struct error *err)
{
	int ret = pipeline__catch_up(&worker->pipeline, err);

	if (ret == -ENOMEM)
		return ret;
	if (!worker->options->overwrite) {
		int written = worker->output.sink->seal(&worker->output, true);

		return ret ? ret : worker__output_result(written, err);
	}
	/* A flight recorder's past would end with it, so it is kept unless told to stop. */
	if (!ret && (stands_alone(worker) || worker->state != WORKER_STOPPED))
		ret = worker__begin_snapshot(worker, 0, err);
	return ret || !worker->output.open ? ret : worker__seal(worker, err);
}

/* Saves what it can even after a failure, which stays the one that is reported. */
static int finish(struct worker *worker, int result, struct error *err)
{
	struct spool_state spool;
	struct error later;
	int ret;

	worker__enter(worker, WORKER_FAILED);
	worker__set_sampling(worker, false);
	worker->ended = clock__now(CLOCK_REALTIME);
	/* Records that memory did not suffice for leave a hole, which nothing may follow. */
	ret = result == -ENOMEM ? error__oom(&later) : write_last_file(worker, &later);

	if (!worker->config->directory) {
		sigset_t none;

		/* A reader that has stalled must not make us deaf to Ctrl-C. */
		sigemptyset(&none);
		sigprocmask(SIG_SETMASK, &none, NULL);
	}
	if (!spool__wait(worker->spool) || (ret == -ENOMEM && worker->config->directory)) {
		output__give_up(&worker->output);
		spool = spool__state(worker->spool);
		worker->stalled = spool.stalled;
		if (spool.stalled)
			worker__notice(worker, "%s; what was not yet written is booked as lost",
				       spool.trouble.cause);
	}
	if (worker__relay_news(worker, &later))
		ret = -later.code;
	saver__finish(worker->saver);
	worker__relay_growth(worker);
	if (ret && !result)
		*err = later;
	return result ? result : ret;
}

static void release(struct worker *worker, struct loop *loop)
{
	capture__close(worker->capture);
	pipeline__close(&worker->pipeline);
	saver__close(worker->saver);
	output__release(&worker->output);
	spool__close(worker->spool);
	ledger__free(worker->ledger);
	stream__free(worker->stream);
	plan__free(worker->plan);
	free(worker->waiters);
	buf__release(&loop->pollfds);
	close_fd(&loop->signals);
	close_fd(&loop->command);
	close_fd(&loop->clock);
}

int worker__run(const struct worker_config *config)
{
	static const char *const reasons[] = { [WORKER_STOPPED] = "stopped",
					       [WORKER_TIME_UP] = "duration",
					       [WORKER_TARGET_EXITED] = "target-exited" };
	struct worker worker = { .config = config,
				 .options = config->options,
				 .state = config->paused ? WORKER_PAUSED : WORKER_RECORDING,
				 .live_mark = -1,
				 .next_rotation = UINT64_MAX,
				 .snapshot_end = UINT64_MAX };
	autojson json_t *ended = json_pack("{ss}", "event", "ended");
	struct loop loop = { .signals = -1, .command = -1, .clock = -1 };
	struct error err;
	int ret = start(&worker, &loop, &err);

	if (!ret) {
		while (!ret && !worker__is_ending(&worker))
			ret = turn(&worker, &loop, &err);
		ret = finish(&worker, ret, &err);
		json_object_set_new(ended, "status", worker__status(&worker));
		worker__add_counts(&worker, ended);
	}
	if (ret)
		json_object_set_new(ended, "error", json__from_error(&err));
	else
		json_object_set_new(ended, "reason", json_string(reasons[worker.state]));

	/* The directory is free before anyone hears of the end. Closing the events is slow. */
	spool__close(TAKE_PTR(worker.spool));
	config->send(config->context, ended);
	release(&worker, &loop);
	return ret;
}
