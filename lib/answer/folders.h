/* SPDX-License-Identifier: GPL-2.0-only */
/* The folders of a question that have summaries, and which files those stand for. */
#pragma once

#include "answer/plan.h"
#include "profile/profile.h"
#include "query/selection.h"
#include "query/sources.h"

struct summed_folder {
	const char *path;
	struct history_plan plan;
	uint64_t origin;    /* as in struct chosen_file */
	struct range reach; /* of all its summaries */
	bool unusable;	    /* it is damaged, or has no database, or is a copy of another */
};

struct summed_folders {
	struct summed_folder *items;
	size_t count;
};

/* Plans each for a query. One that cannot be used gets a notice. */
int summed_folders__survey(struct summed_folders *folders, const struct found_files *found,
			   const struct query *query, struct error *err);
void summed_folders__release(struct summed_folders *folders);

/* Opens a folder's history, and makes its plan anew from what that holds now. */
int summed_folder__open(struct summed_folder *folder, const struct query *query,
			struct history **history, struct error *err);
/* Stops using it after an error, which becomes a notice. False if the error is not the folder's. */
bool summed_folder__give_up(struct summed_folder *folder, const struct query *query,
			    const struct error *err);

/* The folder that has summed a file or a copy of it, or NULL. */
const struct summed_folder *summed_folders__find(const struct summed_folders *folders,
						 const struct chosen_file *file);

/* Adds to a profile what the plans leave to the files. */
int summed_folders__read_files(const struct summed_folders *folders,
			       const struct found_files *found, const struct query *query,
			       unsigned int flags, struct profile *profile, struct error *err);
