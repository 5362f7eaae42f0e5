/* SPDX-License-Identifier: GPL-2.0-only */
/* Counts runs of samples without decoding them, for those who want only totals. */
#pragma once

#include "perfdata/header.h"

struct sample_totals {
	uint64_t count;
	uint64_t first_time, last_time; /* 0 if no sample has a time */
	uint64_t by_event[MAX_EVENTS];
};

/* event is -1 if it is unknown, and time 0. */
void sample_totals__add(struct sample_totals *totals, int event, uint64_t time);

/*
 * Adds the samples that bytes begin with, and returns their size. Stops at any other record, and
 * at a sample that is not all there or that only sample__decode() can judge.
 */
size_t sample_totals__skim(struct sample_totals *totals, const struct header *header,
			   const uint8_t *bytes, size_t size);
