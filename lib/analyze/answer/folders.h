/* SPDX-License-Identifier: GPL-2.0-only */
/* The folders of a question that have summaries, and which files those stand for. */
#pragma once

#include "analyze/answer/plan.h"
#include "analyze/profile/profile.h"
#include "analyze/query/selection.h"
#include "analyze/query/sources.h"

struct summed_folder {
	const char *path;
	struct history_plan plan;
	struct buf origins; /* from history__origins() */
	struct range reach; /* of all its summaries */
	uint64_t nr_shared; /* files of the range that an earlier folder has too */
	bool damaged;	    /* so it is read through history__salvage() */
	bool unusable;	    /* it has no database that can be read */
};

struct summed_folders {
	struct summed_folder *items;
	size_t count;
};

/* Plans each for a query, also anew. One that cannot be used gets a notice. */
int summed_folders__survey(struct summed_folders *folders, const struct found_files *found,
			   const struct query *query, struct error *err);
void summed_folders__release(struct summed_folders *folders);

/* Opens a folder's history, and makes its plan anew from what that holds now. */
int summed_folder__open(struct summed_folder *folder, const struct query *query,
			struct history **history, struct error *err);
/* The same, but it leaves the history closed, and gives up what cannot be used. */
int summed_folder__plan(struct summed_folder *folder, const struct query *query, struct error *err);
/*
 * After an error, which becomes a notice, it falls back on what is sound, and then on nothing.
 * False if the error is not the folder's.
 */
bool summed_folder__give_up(struct summed_folder *folder, const struct query *query,
			    const struct error *err);

bool summed_folder__has_origin(const struct summed_folder *folder, uint64_t origin);

/* Makes holes in the plans, so that what several hold counts once, and what one holds is kept. */
int summed_folders__separate_copies(struct summed_folders *folders, const struct query *query,
				    struct error *err);

/* Adds to a profile what the plans leave to the files. */
int summed_folders__read_files(const struct summed_folders *folders,
			       const struct found_files *found, const struct query *query,
			       unsigned int flags, struct profile *profile, struct error *err);
