/* SPDX-License-Identifier: GPL-2.0-only */
/* What pipeline.c, which moves the records, gives to refresh.c, which works between its passes. */
#pragma once

#include "record/recorder/pipeline.h"

struct parked_sample {
	bool past_stages;
	uint64_t *tally; /* of the stacks like its own; or NULL */
	struct waiting_record waiting;
};

static inline const struct waiting_record *first_waiting(const struct pipeline *pipeline)
{
	return pipeline->parked ? &pipeline->parked->waiting : held_records__first(&pipeline->held);
}

static inline bool is_holding(const struct pipeline *pipeline)
{
	return pipeline->errands->open || first_waiting(pipeline);
}

/* The time is by CLOCK_MONOTONIC. */
bool pipeline__holds_from_before(const struct pipeline *pipeline, uint64_t time);
/* Makes passes until it has what the rings hold now. */
int pipeline__take_records(struct pipeline *pipeline, struct error *err);
/* Readies the stream for a sample. Gives 0, -ENOMEM, or -EAGAIN if it has opened an errand. */
int pipeline__find_names(struct pipeline *pipeline, const struct stream_sample *sample);
void pipeline__flush_stages(struct pipeline *pipeline, bool last);
