// SPDX-License-Identifier: GPL-2.0-only
/* The sinks that write each record as it comes: to one file after another, or to one pipe. */
#include "record/recorder/output.h"

static int begin_file(struct output *output)
{
	uint64_t now;

	output__read_clocks(output, &now);
	return output__begin_file(output, now, now, 0, 1) ?: output__open_ledger(output);
}

static int start_files(struct output *output)
{
	output->cut_size = output->options->rotate_size;
	return begin_file(output);
}

static int discard_file(struct output *output)
{
	header__free(TAKE_PTR(output->header));
	output->open = false;
	return spool__submit(output->spool,
			     (struct spool_job){ JOB_SEAL, .number = output->number });
}

static int seal(struct output *output, bool last)
{
	int ret;

	/* perf has nothing to say about an empty file, so a session does not end on one. */
	if (last && output->number > 1 && output__is_empty(output))
		return discard_file(output);
	ret = ledger__write(output->ledger, LEDGER_CLOSING) ?: output__finish_records(output);
	ret = ret ?: output__seal_file(output, &output->stream->file, 1);
	stream__begin_file(output->stream, 0, NULL);
	return ret || last ? ret : begin_file(output);
}

static int rotate(struct output *output)
{
	return seal(output, false);
}

/* A file has one wall clock, so a step of that ends it. */
static int follow_step(struct output *output, int64_t step)
{
	int ret;

	(void)step;
	if (!output__is_empty(output))
		return rotate(output);
	ret = output__finish_records(output) ?: discard_file(output);
	stream__begin_file(output->stream, 0, NULL);
	return ret ?: begin_file(output);
}

const struct sink files_sink = {
	.start = start_files,
	.seal = seal,
	.cut = rotate,
	.follow_step = follow_step,
};

/* It has one header, so it is never cut, and keeps to the wall clock of its start. */
const struct sink pipe_sink = {
	.start = begin_file,
	.seal = seal,
};
