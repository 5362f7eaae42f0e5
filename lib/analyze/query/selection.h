/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns sources, a range and filters into the list of files that an answer comes from. */
#pragma once

#include "analyze/query/chosen_file.h"
#include "analyze/query/sources.h"

struct selection {
	const struct query *query;
	struct chosen_file *files; /* by start time; at least one */
	size_t nr_files;
	uint64_t size; /* of them all */
	uint64_t now;
	struct range recorded; /* by the wall clock, of all the sources; empty if it is unknown */
	struct strings hosts;
	struct strings debug_dirs; /* the query's, then those found */
};

/* The query must outlive the selection. A range without files is an error that explains it. */
int selection__choose(const struct query *query, const struct found_files *found,
		      struct selection **selection, struct error *err);
/* Takes out the files for which a function says true. None may be left. */
void selection__leave_out(struct selection *selection,
			  bool (*unwanted)(void *context, const struct chosen_file *file),
			  void *context);
void selection__free(struct selection *selection);
DEFINE_CLEANUP(struct selection *, selection__free)

/* Gives err the cure of saying what range the sources do hold. */
int selection__offer_range(const struct selection *selection, struct error *err);

#define selection__notice(selection, ...) \
	observer__notice(&(selection)->query->observer, __VA_ARGS__)
