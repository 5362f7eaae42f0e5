// SPDX-License-Identifier: GPL-2.0-only
/*
 * A flight recorder keeps the recent past in memory, as a run of segments. Each stands alone as a
 * file does, with ids and a zstd frame of its own, so a snapshot is the segments one after another.
 */
#include "record/recorder/output.h"

/* The past is cut this fine, so dropping the oldest segment costs little of it. */
#define SEGMENTS 16
/* Each snapshot ends a segment too, so their number needs a bound of its own. */
#define MAX_SEGMENTS (16 * SEGMENTS)

struct flight {
	/* The segments that have ended, oldest first; and the records of the one being written. */
	struct stream_file files[MAX_SEGMENTS + 1];
	struct buf records[MAX_SEGMENTS + 1], current;
	size_t nr;
	size_t size;	      /* of the records of those that have ended */
	uint64_t next_id_set; /* that of the one being written */
	bool overflowed;      /* it has not been kept */
	bool is_closing;      /* what is written now is for this snapshot alone */
};

static void forget(struct flight *flight, size_t nr)
{
	for (size_t i = 0; i < nr; i++) {
		flight->size -= flight->records[i].size;
		buf__release(&flight->records[i]);
		stream_file__release(&flight->files[i]);
	}
	flight->nr -= nr;
	memmove(flight->files, flight->files + nr, flight->nr * sizeof(*flight->files));
	memmove(flight->records, flight->records + nr, flight->nr * sizeof(*flight->records));
}

static int keep(struct output *output)
{
	struct flight *flight = output->state;

	if (flight->is_closing)
		return 0;
	/* A long --after is on the disk already, and must not fill the memory too. */
	flight->overflowed |= flight->current.size > output->options->overwrite_size;
	if (flight->overflowed)
		buf__release(&flight->current);
	else
		buf__add(&flight->current, output->packed.data, output->packed.size);
	return flight->current.failed ? -ENOMEM : 0;
}

/* Afterwards it drops the oldest segments until limit holds. */
static int end_segment(struct output *output, size_t limit)
{
	struct flight *flight = output->state;
	int ret = output__finish_records(output);

	if (ret)
		return ret;
	stream__begin_file(output->stream, ++flight->next_id_set, &flight->files[flight->nr]);
	flight->size += flight->current.size;
	flight->records[flight->nr++] = TAKE(flight->current, (struct buf){ 0 });
	while (flight->nr > 1 && (flight->size > limit || flight->nr > MAX_SEGMENTS))
		forget(flight, 1);
	return output__open_ledger(output);
}

static void begin_segment(struct output *output)
{
	output->size = 0;
	output->cut_size = output->options->overwrite_size / SEGMENTS;
}

static int cut(struct output *output)
{
	int ret = end_segment(output, output->options->overwrite_size);

	begin_segment(output);
	return ret;
}

/* The past cannot be cut at a step, so snapshots tell where the steps were. */
static int remember_step(struct output *output, int64_t size)
{
	struct coverage *coverage = &output->coverage;

	if (coverage->nr_steps == MAX_CLOCK_STEPS)
		memmove(coverage->steps, coverage->steps + 1,
			--coverage->nr_steps * sizeof(*coverage->steps));
	coverage->steps[coverage->nr_steps++] = (struct clock_step){ output->stream->time, size };
	return 0;
}

static void forget_old_steps(struct coverage *coverage, uint64_t oldest)
{
	size_t kept = 0;

	for (size_t i = 0; i < coverage->nr_steps; i++)
		if (coverage->steps[i].time >= oldest)
			coverage->steps[kept++] = coverage->steps[i];
	coverage->nr_steps = kept;
}

/* The time of the oldest sample, or else now. */
static uint64_t oldest_moment(const struct flight *flight, uint64_t now)
{
	for (size_t i = 0; i < flight->nr; i++)
		if (flight->files[i].first_time)
			return flight->files[i].first_time;
	return now;
}

int flight_sink__begin_snapshot(struct output *output)
{
	const struct flight *flight = output->state;
	int ret = cut(output);
	uint64_t now, oldest;
	int64_t step;

	if (ret)
		return ret;
	step = output__read_clocks(output, &now);
	if (step)
		remember_step(output, step);
	oldest = oldest_moment(flight, now);
	forget_old_steps(&output->coverage, oldest);
	output->cut_size = 0;
	ret = output__begin_file(output, oldest, now, flight->next_id_set - flight->nr,
				 flight->nr + 1);
	for (size_t i = 0; !ret && i < flight->nr; i++) {
		buf__add(&output->packed, flight->records[i].data, flight->records[i].size);
		ret = output__send(output);
	}
	return ret;
}

/* In a later snapshot, perf would add these periods to that one's own. */
static int close_ledger(struct output *output)
{
	struct flight *flight = output->state;
	int ret = ledger__write(output->ledger, LEDGER_CHANGES) ?: output__finish_records(output);

	flight->is_closing = true;
	return ret ?: ledger__write(output->ledger, LEDGER_CLOSING);
}

static int end_snapshot(struct output *output, bool last)
{
	struct flight *flight = output->state;
	int ret = output->ledger ? close_ledger(output) : 0;

	(void)last;
	ret = ret ?: end_segment(output, SIZE_MAX);
	ret = ret ?: output__seal_file(output, flight->files, flight->nr);
	flight->is_closing = false;
	output->stream->dropping = false;
	if (TAKE(flight->overflowed, false))
		forget(flight, flight->nr);
	begin_segment(output);
	return ret;
}

static int start(struct output *output)
{
	output->state = calloc(1, sizeof(struct flight));
	output->extra_queue = output->options->overwrite_size;
	begin_segment(output);
	return output->state ? output__open_ledger(output) : -ENOMEM;
}

static void release(struct output *output)
{
	struct flight *flight = output->state;

	forget(flight, flight->nr);
	buf__release(&flight->current);
	free(flight);
}

const struct sink flight_sink = {
	.holds_past = true,
	.start = start,
	.seal = end_snapshot,
	.cut = cut,
	.keep = keep,
	.follow_step = remember_step,
	.release = release,
};
