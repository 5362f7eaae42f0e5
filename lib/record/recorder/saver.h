/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Keeps symbols past a deploy: saves each binary that gets samples under .debug. One thread opens
 * files, quickly, while their processes live; another copies them.
 */
#pragma once

#include "base/json.h"
#include "record/recorder/errand.h"
#include "record/stream/stream.h"

struct saver;

struct saver_config {
	const char *debug_dir; /* NULL to find build-ids but save nothing */
	uint64_t free_floor;
	bool held; /* keep the files open, and write nothing, until saver__hold(false) */
};

/* Starts a helper, which is best done before any perf event. A process has one saver. */
int saver__open(struct saver **saver, const struct saver_config *config, struct error *err);
/* Finishes what is under way. If a file system hangs, it gives up after a while. */
void saver__finish(struct saver *saver);
void saver__close(struct saver *saver);

/* Finds the build-ids that the maps from /proc lack, and the age of each process. */
void saver__identify_all(struct saver *saver, struct stream *stream);
/* The size of the id is 0 if the file is no ELF. Any thread may call it. */
int saver__build_id(struct saver *saver, int fd, struct build_id *id);
/*
 * Identifies the stream's needed_maps, and saves what is new to its file. Returns 0, -ENOMEM, or
 * -EAGAIN if it has opened an errand.
 */
int saver__use_maps(struct saver *saver, struct stream *stream);
struct errands *saver__errands(struct saver *saver);

/*
 * Saves an ELF of symbols that we made, for the stream's file of this number, unless as much of it
 * is saved. It takes the descriptor; a negative errno in its place counts as a failure.
 */
void saver__save_made(struct saver *saver, const struct mapping *mapping, int fd, uint64_t file);

void saver__hold(struct saver *saver, bool held);
/* Brings the saved JIT maps up to date. */
void saver__refresh(struct saver *saver);
/* The stream's files before this one are sealed, so their binaries need no lease. */
void saver__note_sealed(struct saver *saver, uint64_t file);
/* What .debug has gained, once that matters to total-size, and from then on anew. Else 0. */
uint64_t saver__take_growth(struct saver *saver);
/* Recordings have been deleted, so some binaries may be needed no more. */
void saver__collect(struct saver *saver);

/* {"saved": N, "failed": N, "repaired": N, "last_failure": TEXT} */
json_t *saver__status(struct saver *saver);
