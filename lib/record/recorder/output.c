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
	       !ledger__has_changes(output->ledger) && !output->stream->file.has_totals;
}

/* notes are texts one after the other, and words pointers to them. */
static void add_notes(struct buf *words, const struct buf *notes)
{
	words->failed |= notes->failed;
	if (notes->failed)
		return;
	for_each_text(note, notes)
		buf__add(words, &note, sizeof(note));
}

/* perf has no feature for labels or fallbacks, but it shows the command line, so they go there. */
static int describe_command(const struct output *output, struct header *header, bool sealed)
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
	add_notes(&words, &plan->metric_notes);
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
		double share = output->stream->events[i].sealed_turns.share;
		char note[TURNS_NOTE_MAX];

		/* An open file's command line must fit in one record, or it is left out. */
		if (share > 0 && (sealed || output->stream->nr_events <= 128))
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

int64_t output__read_clocks(struct output *output, uint64_t *now)
{
	struct clock_pair pair = clock__pair();
	uint64_t offset = pair.wall - (pair.monotonic - output->stream->namespace_offset);
	int64_t step = (int64_t)(offset - output->wall_offset);
	bool first = !output->wall_offset;

	*now = pair.wall - offset;
	if (!first &&
	    (uint64_t)llabs(step) <= LEAST_STEP + pair.uncertainty + output->wall_uncertainty)
		return 0;
	output->wall_offset = offset;
	output->wall_uncertainty = pair.uncertainty;
	if (first)
		return 0;
	output->unreported_step += step;
	output->stepped_back |= step < -(int64_t)HARMLESS_STEP;
	return step;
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

int output__begin_file(struct output *output, uint64_t oldest, uint64_t now, uint64_t first_id_set,
		       size_t nr_id_sets)
{
	CLEANUP(header__free) struct header *header = header__clone(output->host);
	autobuf struct buf preamble = { 0 };
	struct error err;

	output->coverage.from = oldest;
	output->coverage.to = 0;
	output->coverage.has_losses = false;
	if (!header || describe_command(output, header, false) ||
	    stream__describe(output->stream, first_id_set, nr_id_sets, header))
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
	return spool__submit(output->spool,
			     (struct spool_job){ JOB_BEGIN, TAKE(preamble, (struct buf){ 0 }),
						 .time = time_for_name(output, oldest) });
}

int output__open_ledger(struct output *output)
{
	struct stream *stream = output->stream;
	int ret;

	if (!output->ledger || output->ledger->is_paused)
		return 0;
	if (!stream->time)
		stream__advance(stream, stream__now(stream));
	ret = ledger__write(output->ledger, LEDGER_OPENING);
	output->opening_size = stream->out.size;
	/* An idle target's level is news too: for summaries, and to keep its saved binaries. */
	if (!output->ledger->nr_held)
		output->booked_at_begin = booked(stream);
	return ret;
}

int output__start(struct output *output, struct error *err)
{
	const struct buf *tracing = &output->stream->plan->tracing_data;
	int level = output->options->compression_level;
	uint64_t now;

	output->restarted |= spool__state(output->spool).earlier_write != 0;
	output->host = header__new();
	output->packer = level ? packer__new(level) : NULL;
	if (!output->host || (level && !output->packer) ||
	    (level && header__set_compression(output->host, level, 0, 0)) ||
	    (tracing->size &&
	     header__set_feature(output->host, FEATURE_TRACING_DATA, tracing->data, tracing->size)))
		return error__oom(err);
	if (host__describe(output->host, "", err))
		return -err->code;
	output__read_clocks(output, &now);
	if (output->sink->start(output))
		return error__oom(err);
	output->batch_size =
		output->cut_size ? MIN(BATCH_SIZE, MAX(output->cut_size / 8, 1024)) : BATCH_SIZE;
	return 0;
}

void output__release(struct output *output)
{
	if (output->state)
		output->sink->release(output);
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

int output__send(struct output *output)
{
	const struct stream *stream = output->stream;
	struct spool_job job = { .kind = JOB_WRITE };

	for (size_t i = 0; i < stream->nr_events; i++) {
		const struct event_stats *stats = &stream->events[i].stats;
		struct receipt receipt = { stats->samples, stats->lost_in_files };

		buf__add(&job.receipt, &receipt, sizeof(receipt));
	}
	if (job.receipt.failed || output->packed.failed) {
		buf__release(&job.receipt);
		return -ENOMEM;
	}
	job.bytes = TAKE(output->packed, job.bytes);
	return spool__submit(output->spool, job);
}

static int hand_over(struct output *output)
{
	size_t limit = (QUEUE_LIMIT + output->extra_queue) / (output->stream->dropping ? 2 : 1);
	int kept = output->sink->keep ? output->sink->keep(output) : 0;
	int sent = output->open && output->packed.size ? output__send(output) : 0;

	output->packed.size = 0;
	output->stream->dropping = output->open && spool__state(output->spool).backlog > limit;
	return kept ?: sent;
}

int output__finish_records(struct output *output)
{
	stream__book_losses(output->stream);
	return pack(output, true) ?: hand_over(output);
}

int output__seal_file(struct output *output, const struct stream_file *files, size_t nr_files)
{
	CLEANUP(header__free) struct header *header = TAKE_PTR(output->header);
	int level = output->options->compression_level;

	output->open = false;
	stream__measure_turns(output->stream);
	for (size_t i = 0; i < nr_files; i++)
		output->coverage.has_losses |= files[i].has_losses;
	output->coverage.to = MAX(output->coverage.from, output->paused_at ?: output->stream->time);
	if (describe_command(output, header, true) ||
	    stream_file__describe(files, nr_files, header) ||
	    (level && header__set_compression(header, level, output->raw_size, output->size)))
		return -ENOMEM;
	output->restarted = false;
	return spool__submit(output->spool, (struct spool_job){ JOB_SEAL, .number = output->number,
								.header = TAKE_PTR(header) });
}

void output__set_paused(struct output *output, bool paused)
{
	uint64_t now = stream__now(output->stream);

	if (output->paused_at && !paused && !output->sink->holds_past && output__is_empty(output))
		output->coverage.from = now;
	output->paused_at = paused ? output->paused_at ?: now : 0;
}

int output__follow_clock(struct output *output)
{
	uint64_t now;
	int64_t step = output__read_clocks(output, &now);

	return step && output->sink->follow_step ? output->sink->follow_step(output, step) : 0;
}

int output__take_batch(struct output *output, bool flush)
{
	int ret;

	if (flush && !output->stream->dropping)
		stream__book_losses(output->stream);
	ret = pack(output, false);
	if (!ret && (flush || output->packed.size >= HANDOVER_SIZE))
		ret = hand_over(output);
	output->full =
		!ret && output->cut_size && output->size >= output->cut_size + output->opening_size;
	return ret;
}

void output__give_up(struct output *output)
{
	const struct buf *written = spool__abandon(output->spool);
	struct stream *stream = output->stream;

	buf__release(&stream->out);
	stream->losses_due = 0;
	for (size_t i = 0; i < stream->nr_events && !output->sink->holds_past; i++) {
		struct event_stats *stats = &stream->events[i].stats;
		struct receipt receipt = { 0 };

		if (written->size)
			receipt = ((const struct receipt *)written->data)[i];
		stats->dropped += TAKE(stats->samples, receipt.samples) - receipt.samples;
		stats->lost_in_files = receipt.lost;
	}
	if (!output->sink->holds_past)
		stream__book_losses(stream);
	spool__salvage(output->spool, output->number, &stream->out);
}
