/* SPDX-License-Identifier: GPL-2.0-only */
/* Brings the summaries of a folder up to date. */
#pragma once

#include "analyze/query/selection.h"
#include "base/json.h"
#include "store/session_dir.h"

struct summarizer_options {
	uint64_t keep_size;   /* 0 for no limit */
	bool keep_size_given; /* if not, the one that was given last still holds */
	uint64_t free_floor;  /* it writes nothing while the file system has less than this free */
	bool check;	      /* read all that is stored first, to find any damage */
	const struct strings *debug_dirs; /* besides any .debug in or above the folder */
	struct observer observer;
};

struct summarizer_result {
	uint64_t files, samples; /* that were added */
	uint64_t left_out;	 /* files that cannot be read */
	struct history_progress progress;
	bool outdated;	    /* its pages have no checksums, and there is room to write it anew */
	char set_aside[64]; /* the new name of a database that could not be used, or "" */
};

/*
 * folder is absolute, and has no links. The work is done by a child in the sandbox, so the caller
 * must have one thread. It waits for any other summarizer of the folder. Files that were summed
 * before a failure stay summed, and are in the result.
 */
int summarizer__run(const char *folder, const struct summarizer_options *options,
		    struct summarizer_result *result, struct error *err);

json_t *summarizer_result__json(const struct summarizer_result *result, const char *folder);
