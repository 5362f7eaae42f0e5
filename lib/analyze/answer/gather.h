/* SPDX-License-Identifier: GPL-2.0-only */
/* Adds summaries to a profile. */
#pragma once

#include "analyze/answer/part_reader.h"

/* A bit for each enum summary_table that the question takes. */
unsigned int gathering__tables(const struct gathering *gathering);
/* Whether every history's parts must be read for the ranking before any is added. */
bool gathering__needs_ranking(const struct gathering *gathering);

/* The parts are in time order, and none straddles a slot. */
int gathering__read(struct gathering *gathering, struct history *history,
		    const struct history_parts *parts, bool ranking, struct error *err);
int gathering__end_ranking(struct gathering *gathering, struct error *err);
void gathering__release(struct gathering *gathering);

/* Rows of one slot are added to their groups, and then become the profile's all at once. */
int part_reader__add(struct part_reader *reader, struct key_group *group, enum summary_table table,
		     const struct sums *rows, struct error *err);
int part_reader__flush(struct part_reader *reader, uint64_t slot, struct error *err);
