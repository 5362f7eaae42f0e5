// SPDX-License-Identifier: GPL-2.0-only
/* What the pipeline does between its passes: it books losses, follows the host and catches up. */
#include "record/recorder/pipeline_steps.h"

/* While catching up, as the rings go on filling. */
#define CATCH_UP_PAUSE_MS 5
#define SETTLE_TIME (200 * MSEC)

/*
 * The kernel writes a LOST record only with the next record that fits, and a read shows no loss
 * while an inherited child lives. So a ring that was full and has gone quiet needs a write.
 */
static int book_losses(struct pipeline *pipeline, struct error *err)
{
	int ret;

	if (!capture__may_hide_loss(pipeline->context.capture))
		return 0;
	ret = pipeline__take_records(pipeline, err);
	if (!ret) {
		capture__reveal_losses(pipeline->context.capture);
		ret = pipeline__take_records(pipeline, err);
	}
	capture__read_losses(pipeline->context.capture);
	return ret;
}

/* Such a sample has no address, so it can do without a map that is yet to be identified. */
static int write_unsampled(struct pipeline *pipeline, struct error *err)
{
	struct stream *stream = pipeline->context.stream;
	uint64_t words[UNSAMPLED_WORDS];
	struct stream_sample sample;

	for (size_t i = 0; i < stream->nr_events && !is_holding(pipeline); i++)
		if (stream__take_unsampled(stream, &stream->events[i], &sample, words) &&
		    (pipeline__find_names(pipeline, &sample) == -ENOMEM ||
		     stream__write_sample(stream, &sample)))
			return error__oom(err);
	return 0;
}

static int end_refresh(struct pipeline *pipeline, struct error *err)
{
	if (write_unsampled(pipeline, err))
		return -err->code;
	pipeline->owes_refresh = is_holding(pipeline);
	return capture__end_refresh(pipeline->context.capture, !pipeline->owes_refresh, err);
}

static int refresh(struct pipeline *pipeline, struct error *err)
{
	if (capture__begin_refresh(pipeline->context.capture, err) ||
	    pipeline__take_records(pipeline, err) || book_losses(pipeline, err))
		return -err->code;
	return end_refresh(pipeline, err);
}

static int send_next_errand(struct pipeline *pipeline, struct error *err)
{
	int ret;

	if (is_holding(pipeline))
		return 0;
	ret = loader__update_next(&pipeline->loader) ?: namer__name_next(&pipeline->namer);
	return ret == -ENOMEM ? error__oom(err) : 0;
}

int pipeline__drain(struct pipeline *pipeline, struct error *err)
{
	int ret = pipeline__take_records(pipeline, err);

	if (!ret && pipeline->owes_refresh && !is_holding(pipeline))
		ret = end_refresh(pipeline, err);
	return ret ?: send_next_errand(pipeline, err);
}

int pipeline__refresh(struct pipeline *pipeline, struct error *err)
{
	return refresh(pipeline, err) ?: send_next_errand(pipeline, err);
}

/* An errand that no record waits for has to end too, or a refresh would leave things out. */
static bool is_behind(const struct pipeline *pipeline, uint64_t time)
{
	return pipeline__holds_from_before(pipeline, time) ||
	       (pipeline->errands->open && !first_waiting(pipeline));
}

static int refresh_again(struct pipeline *pipeline, struct error *err)
{
	autobuf struct buf pollfds = { 0 };

	pipeline__add_pollfds(pipeline, &pollfds);
	capture__add_pollfds(pipeline->context.capture, false, &pollfds);
	poll((struct pollfd *)pollfds.data, pollfds.size / sizeof(struct pollfd),
	     CATCH_UP_PAUSE_MS);
	return refresh(pipeline, err);
}

int pipeline__settle(struct pipeline *pipeline, struct error *err)
{
	int ret = refresh(pipeline, err);
	uint64_t now = clock__now(CLOCK_MONOTONIC);

	while (!ret && pipeline->errands->open && is_behind(pipeline, now) &&
	       pipeline->context.now < now + SETTLE_TIME)
		ret = refresh_again(pipeline, err);
	return ret;
}

int pipeline__catch_up(struct pipeline *pipeline, struct error *err)
{
	uint64_t now;
	int ret;

	pipeline->context.ends_file = true;
	ret = refresh(pipeline, err);
	pipeline->context.ends_file = false;
	now = clock__now(CLOCK_MONOTONIC);
	while (!ret && is_behind(pipeline, now))
		ret = refresh_again(pipeline, err);
	/* This may be the last file, which takes all that are left. */
	pipeline->context.stream->losses_due = 0;
	pipeline__flush_stages(pipeline, true);
	capture__read_times(pipeline->context.capture);
	return ret;
}
