/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Moves records one way: ring -> stages -> stream -> output. Each of those parts is asked in turn
 * from here. A file begins or ends only between two passes.
 */
#pragma once

#include "record/capture/capture.h"
#include "record/recorder/held_records.h"
#include "record/recorder/loader.h"
#include "record/recorder/namer.h"
#include "record/recorder/output.h"
#include "record/recorder/stages/stage.h"

struct pipeline {
	/* Set by the caller, who owns what they point to. */
	struct stage_context context;
	struct output *output;

	struct stage *stages;	 /* those in use, in the order of the table */
	struct stage *outermost; /* the last that has sample() */
	struct errands *errands;
	struct loader loader;
	struct namer namer;
	struct parked_sample *parked; /* it has opened an errand, and comes before those held */
	struct held_records held;
	bool owes_refresh; /* the last one had to leave out what comes after its records */
	/* The last pass before a flush that found records held. They get one of their own. */
	uint64_t missed_flush;
	struct staged_room *room; /* NULL without stages */
	/* May be set before a drain, which then only passes on what is held. */
	bool resumes;
};

/* Opens the stages. Some start a helper, which is best done before any perf event. */
int pipeline__open(struct pipeline *pipeline, struct error *err);
void pipeline__close(struct pipeline *pipeline);
/* Just before sampling begins. Returns 0 or -ENOMEM. */
int pipeline__start(struct pipeline *pipeline);

/* Appends a struct pollfd for each stage and the errands; any of them that is ready calls for a
 * drain. */
void pipeline__add_pollfds(const struct pipeline *pipeline, struct buf *pollfds);
/* Only a stage that awaits an answer is ready. To drain now would only raise more questions. */
bool pipeline__is_answered(const struct pipeline *pipeline, const struct pollfd *polled, size_t nr);
/* By CLOCK_MONOTONIC, when to drain though no descriptor is ready. */
uint64_t pipeline__next_pass(const struct pipeline *pipeline);
void pipeline__add_status(const struct pipeline *pipeline, json_t *status);

/* Takes in what the rings have up to now. A stage may be left holding some of it. */
int pipeline__drain(struct pipeline *pipeline, struct error *err);
/* Drains, and has the capture follow the host. Afterwards the stream's stats are up to date. */
int pipeline__refresh(struct pipeline *pipeline, struct error *err);
/* Refreshes until no errand keeps a record from before now out of the stats, or a moment is up. */
int pipeline__settle(struct pipeline *pipeline, struct error *err);
/* Refreshes until no record from before now is held, so that a file can end. */
int pipeline__catch_up(struct pipeline *pipeline, struct error *err);

/* Sends what has been written on its way to the disk. Returns 0 or a negative errno. */
int pipeline__flush(struct pipeline *pipeline);
