// SPDX-License-Identifier: GPL-2.0-only
#include "record/recorder/output.h"

#include "base/clock.h"
#include "perfdata/format.h"
#include "perfdata/turns.h"
#include "perfdata/write/layout.h"
#include "system/host/describe.h"

/* One block of zstd's, and small enough to be compressed while it is in the CPU's cache. */
#define BATCH_SIZE (120 * 1024)
/* Large enough that waking the writing thread costs little. */
#define HANDOVER_SIZE (256 * 1024)
/* With more than this waiting for the disk, samples are dropped and booked as lost. */
#define QUEUE_LIMIT (16 * 1024 * 1024)

/* The wall clock is slewed along with the samples' clock, so any more than this is a step. */
#define LEAST_STEP MSEC
/* Readers allow for names that are off by this much. */
#define HARMLESS_STEP SEC

/* What a file holds of one event, counted from the start of the stream. */
struct receipt {
	uint64_t samples;
	uint64_t lost;
};

static uint64_t booked(const struct stream *stream)
{
	uint64_t total = 0;

	for (size_t i = 0; i < stream->nr_events; i++)
		total += stream->events[i].stats.samples +
			 event_stats__lost(&stream->events[i].stats);
	return total;
}

bool output__is_empty(const struct output *output)
{
	return booked(output->stream) == output->booked_at_begin &&
	       !output->stream->file.has_totals;
}

/* notes are texts one after the other, and words pointers to them. */
static void add_notes(struct buf *words, const struct buf *notes)
{
	words->failed |= notes->failed;
	for (size_t at = 0; at < notes->size && !notes->failed;) {
		const char *note = (char *)notes->data + at;

		buf__add(words, &note, sizeof(note));
		at += strlen(note) + 1;
	}
}

/* perf has no feature for labels or fallbacks, but it shows the command line, so they go there. */
static int describe_command(const struct output *output, struct header *header)
{
	const struct options *options = output->options;
	const struct plan *plan = output->stream->plan;
	autobuf struct buf words = { 0 }, labels = { 0 }, notes = { 0 };
	const char *start[] = { "perfrecd", "--name", output->name }, *dashes = "--";
	struct label label;

	buf__add(&words, start, sizeof(start));
	buf__add(&words, options->words, options->nr_words * sizeof(char *));
	for (const char *set = labels__text(&options->labels); labels__next(&set, &label);) {
		buf__printf(&labels, LABEL_NOTE "%s=%s", label.key, label.value);
		buf__add_zeros(&labels, 1);
	}
	add_notes(&words, &labels);
	if (options->command)
		buf__add(&words, &dashes, sizeof(dashes));
	for (char **word = options->command; word && *word; word++)
		buf__add(&words, word, sizeof(*word));

	for (size_t i = 0; i < plan->nr_fallbacks; i++) {
		buf__printf(&notes, "# fallback %s: %s", plan->fallbacks[i].feature,
			    plan->fallbacks[i].effect);
		buf__add_zeros(&notes, 1);
	}
	for (size_t i = 0; i < output->stream->nr_events; i++) {
		double share = output->stream->events[i].counted_share;
		char note[TURNS_NOTE_MAX];

		if (share > 0)
			buf__add(&notes, note, strlen(turns__write_note(note, i, share)) + 1);
	}
	coverage__write(&output->coverage, &notes);
	if (output->restarted)
		buf__add(&notes, STORE_RESTART_NOTE, sizeof(STORE_RESTART_NOTE));
	add_notes(&words, &notes);
	if (words.failed)
		return -ENOMEM;
	return header__set_cmdline(header, (const char *const *)words.data,
				   words.size / sizeof(char *));
}

/* The time of the oldest sample that a flight recorder holds, or else now. */
static uint64_t oldest_moment(const struct output *output, uint64_t now)
{
	for (size_t i = 0; i < output->flight.nr; i++)
		if (output->flight.files[i].first_time)
			return output->flight.files[i].first_time;
	return output->stream->file.first_time ?: now;
}

/* A flight recorder cannot cut its past at a step, so its snapshots tell where the steps were. */
static void remember_step(struct output *output, int64_t size)
{
	struct coverage *coverage = &output->coverage;
	uint64_t now = output->stream->time;

	if (coverage->nr_steps == MAX_CLOCK_STEPS) {
		memmove(coverage->steps, coverage->steps + 1,
			--coverage->nr_steps * sizeof(*coverage->steps));
	}
	coverage->steps[coverage->nr_steps++] = (struct clock_step){ now, size };
}

static void forget_old_steps(struct coverage *coverage, uint64_t oldest)
{
	size_t kept = 0;

	for (size_t i = 0; i < coverage->nr_steps; i++)
		if (coverage->steps[i].time >= oldest)
			coverage->steps[kept++] = coverage->steps[i];
	coverage->nr_steps = kept;
}

/* Gives the time by the samples' clock, and whether the wall clock has stepped. */
static bool read_clocks(struct output *output, uint64_t *now)
{
	struct clock_pair pair = clock__pair();
	uint64_t offset = pair.wall - (pair.monotonic - output->stream->namespace_offset);
	int64_t step = (int64_t)(offset - output->wall_offset);
	bool first = !output->wall_offset;

	*now = pair.wall - offset;
	if (!first &&
	    (uint64_t)llabs(step) <= LEAST_STEP + pair.uncertainty + output->wall_uncertainty)
		return false;
	output->wall_offset = offset;
	output->wall_uncertainty = pair.uncertainty;
	if (first)
		return false;
	output->untold_step += step;
	output->stepped_back |= step < -(int64_t)HARMLESS_STEP;
	if (output->options->overwrite)
		remember_step(output, step);
	return true;
}

/*
 * A snapshot is named for the oldest moment in it. After a step back, a file takes the start of
 * the one before it, which tells readers that the names of the two do not bound their times.
 */
static uint64_t time_for_name(struct output *output, uint64_t oldest)
{
	uint64_t wall = oldest + output->wall_offset;

	for (size_t i = 0; i < output->coverage.nr_steps; i++)
		wall -= output->coverage.steps[i].size;
	return TAKE(output->stepped_back, false) && output->number > 1 ? 0 : wall;
}

static int begin_file(struct output *output)
{
	CLEANUP(header__free) struct header *header = header__clone(output->host);
	const struct flight_buffer *flight = &output->flight;
	autobuf struct buf preamble = { 0 };
	uint64_t now, oldest;
	struct error err;

	read_clocks(output, &now);
	oldest = oldest_moment(output, now);
	forget_old_steps(&output->coverage, oldest);
	output->coverage.from = output->options->overwrite ? oldest : now;
	output->coverage.to = 0;
	output->coverage.has_losses = false;
	if (!header || describe_command(output, header) ||
	    stream__describe(output->stream, flight->next_id_set - flight->nr, flight->nr + 1,
			     header))
		return -ENOMEM;
	if (!output->stream->plan->sideband.use_clockid)
		oldest = now;
	else if (header__set_clock(header, CLOCK_MONOTONIC, now + output->wall_offset, now))
		return -ENOMEM;
	if (layout__preamble(header, &preamble, &err))
		return -err.code;

	output->open = true;
	output->number++;
	output->header = TAKE_PTR(header);
	output->size = output->raw_size = 0;
	output->booked_at_begin = booked(output->stream);
	return spool__begin(output->spool, time_for_name(output, oldest), &preamble);
}

int output__start(struct output *output, struct error *err)
{
	const struct options *options = output->options;
	const struct buf *tracing = &output->stream->plan->tracing_data;
	uint64_t cut = options->overwrite ? options->overwrite_size / FLIGHT_SEGMENTS :
					    options->rotate_size;
	int level = options->compression_level;
	struct spool_state state;
	uint64_t now;

	spool__state(output->spool, &state);
	output->restarted |= state.earlier_write != 0;
	output->batch_size = cut ? MIN(BATCH_SIZE, MAX(cut / 8, 1024)) : BATCH_SIZE;
	output->host = header__new();
	output->packer = level ? packer__new(level) : NULL;
	if (!output->host || (level && !output->packer) ||
	    (level && header__set_compression(output->host, level, 0, 0)) ||
	    (tracing->size && header__set_tracing_data(output->host, tracing->data, tracing->size)))
		return error__oom(err);
	if (host__describe(output->host, "", err))
		return -err->code;
	read_clocks(output, &now);
	return !options->overwrite && begin_file(output) ? error__oom(err) : 0;
}

void output__release(struct output *output)
{
	flight_buffer__release(&output->flight);
	buf__release(&output->segment);
	buf__release(&output->packed);
	header__free(TAKE_PTR(output->header));
	header__free(TAKE_PTR(output->host));
	packer__free(TAKE_PTR(output->packer));
}

/* Moves the stream's records to output->packed. They are in time order, so a round ends here. */
static int pack(struct output *output, bool last)
{
	struct perf_event_header round = { .type = RECORD_FINISHED_ROUND, .size = sizeof(round) };
	struct buf *records = &output->stream->out, *packed = &output->packed;
	size_t before = packed->size, done = 0;
	struct error err;

	if (!records->size && !last)
		return 0;
	if (!output->packer)
		buf__add(packed, records->data, records->size);
	while (output->packer) {
		size_t size = MIN(records->size - done, PACKER_MAX_INPUT);
		bool final = done + size == records->size;

		if (packer__pack(output->packer, size ? records->data + done : NULL, size,
				 last && final, packed, &err))
			return -err.code;
		done += size;
		if (final)
			break;
	}
	buf__add(packed, &round, sizeof(round));
	output->raw_size += TAKE(records->size, 0);
	output->size += packed->size - before;
	return packed->failed || records->failed ? -ENOMEM : 0;
}

static int send_packed(struct output *output)
{
	const struct stream *stream = output->stream;
	autobuf struct buf receipts = { 0 };

	for (size_t i = 0; i < stream->nr_events; i++) {
		const struct event_stats *stats = &stream->events[i].stats;
		struct receipt receipt = { stats->samples, stats->lost_in_files };

		buf__add(&receipts, &receipt, sizeof(receipt));
	}
	return receipts.failed ? -ENOMEM : spool__write(output->spool, &output->packed, &receipts);
}

static int hand_over(struct output *output)
{
	const struct options *options = output->options;
	size_t limit = QUEUE_LIMIT + (options->overwrite ? options->overwrite_size : 0);
	struct spool_state state;
	int ret = 0;

	if (options->overwrite) {
		/* A long --after is on the disk already, and must not fill the memory too. */
		output->segment_overflowed |= output->segment.size > options->overwrite_size;
		if (output->segment_overflowed)
			buf__release(&output->segment);
		else
			buf__add(&output->segment, output->packed.data, output->packed.size);
	}
	if (output->open && output->packed.size)
		ret = send_packed(output);
	output->packed.size = 0;

	spool__state(output->spool, &state);
	output->stream->dropping =
		output->open && state.backlog > (output->stream->dropping ? limit / 2 : limit);
	return output->segment.failed ? -ENOMEM : ret;
}

/* Ends the stream's file, and with it the zstd frame. */
static int finish_records(struct output *output)
{
	int ret;

	stream__book_losses(output->stream);
	ret = pack(output, true);
	return ret ? ret : hand_over(output);
}

static int end_segment(struct output *output, size_t limit)
{
	struct stream_file file;
	int ret = finish_records(output);

	if (ret)
		return ret;
	stream__begin_file(output->stream, output->flight.next_id_set + 1, &file);
	return flight_buffer__add(&output->flight, &file, &output->segment, limit);
}

static int seal(struct output *output, const struct stream_file *files, size_t nr_files)
{
	CLEANUP(header__free) struct header *header = TAKE_PTR(output->header);
	int level = output->options->compression_level;

	output->open = false;
	stream__measure_turns(output->stream);
	for (size_t i = 0; i < nr_files; i++)
		output->coverage.has_losses |= files[i].has_losses;
	output->coverage.to = MAX(output->coverage.from, output->paused_at ?: output->stream->time);
	if (describe_command(output, header) || stream_file__describe(files, nr_files, header) ||
	    (level && header__set_compression(header, level, output->raw_size, output->size)))
		return -ENOMEM;
	output->restarted = false;
	return spool__seal(output->spool, output->number, TAKE_PTR(header));
}

int output__rotate(struct output *output, bool last)
{
	int ret;

	/* perf has nothing to say about an empty file, so a session does not end on one. */
	if (last && output->number > 1 && output__is_empty(output)) {
		output->open = false;
		return spool__seal(output->spool, output->number, NULL);
	}
	ret = finish_records(output);
	if (!ret)
		ret = seal(output, &output->stream->file, 1);
	stream__begin_file(output->stream, 0, NULL);
	return ret || last ? ret : begin_file(output);
}

void output__set_paused(struct output *output, bool paused)
{
	uint64_t now = stream__now(output->stream);

	if (output->paused_at && !paused && !output->options->overwrite && output__is_empty(output))
		output->coverage.from = now;
	output->paused_at = paused ? output->paused_at ?: now : 0;
}

int output__follow_clock(struct output *output)
{
	uint64_t now;
	int ret;

	if (!read_clocks(output, &now) || output->options->overwrite || output->piped)
		return 0;
	if (!output__is_empty(output))
		return output__rotate(output, false);
	ret = finish_records(output);
	header__free(TAKE_PTR(output->header));
	output->open = false;
	stream__begin_file(output->stream, 0, NULL);
	ret = ret ?: spool__seal(output->spool, output->number, NULL);
	return ret ?: begin_file(output);
}

static bool is_full(const struct output *output)
{
	const struct options *options = output->options;

	if (!options->overwrite)
		return options->rotate_size && output->size >= options->rotate_size &&
		       !output->piped;
	return !output->open && output->segment.size + output->packed.size >=
					options->overwrite_size / FLIGHT_SEGMENTS;
}

int output__cut(struct output *output)
{
	output->full = false;
	return output->options->overwrite ? end_segment(output, output->options->overwrite_size) :
					    output__rotate(output, false);
}

int output__take_batch(struct output *output)
{
	int ret = pack(output, false);

	if (!ret && output->packed.size >= HANDOVER_SIZE)
		ret = hand_over(output);
	output->full = !ret && is_full(output);
	return ret;
}

int output__flush(struct output *output)
{
	int ret;

	if (!output->stream->dropping)
		stream__book_losses(output->stream);
	ret = pack(output, false);
	if (!ret)
		ret = hand_over(output);
	output->full = !ret && is_full(output);
	return ret;
}

int output__begin_snapshot(struct output *output)
{
	int ret = end_segment(output, output->options->overwrite_size);

	if (!ret)
		ret = begin_file(output);
	for (size_t i = 0; !ret && i < output->flight.nr; i++) {
		buf__add(&output->packed, output->flight.records[i].data,
			 output->flight.records[i].size);
		ret = output->packed.failed ? -ENOMEM : send_packed(output);
	}
	return ret;
}

int output__end_snapshot(struct output *output)
{
	int ret = end_segment(output, SIZE_MAX);

	if (!ret)
		ret = seal(output, output->flight.files, output->flight.nr);
	output->stream->dropping = false;
	if (TAKE(output->segment_overflowed, false))
		flight_buffer__forget(&output->flight, output->flight.nr);
	return ret;
}

void output__give_up(struct output *output)
{
	const struct buf *written = spool__abandon(output->spool);
	struct stream *stream = output->stream;

	buf__release(&stream->out);
	for (size_t i = 0; i < stream->nr_events && !output->options->overwrite; i++) {
		struct event_stats *stats = &stream->events[i].stats;
		struct receipt receipt = { 0 };

		if (written->size)
			receipt = ((const struct receipt *)written->data)[i];
		stats->dropped += TAKE(stats->samples, receipt.samples) - receipt.samples;
		stats->lost_in_files = receipt.lost;
	}
	if (!output->options->overwrite)
		stream__book_losses(stream);
	spool__salvage(output->spool, output->number, &stream->out);
}
