/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the recordings that a query's sources hold, and the saved binaries beside them. */
#pragma once

#include "analyze/query/query.h"
#include "base/intern.h"
#include "store/names.h"

struct found_file {
	char *path;
	const char *folder; /* one address for each folder */
	const char *host;   /* the name under which it was uploaded, if it has one of its own */
	int fd;		    /* as in struct chosen_file */
	bool asked_for;	    /* it was a source itself, and not only in a folder that was */
	bool named;	    /* it has the name of a session's file, which is this: */
	struct file_name name;
};

/* Each file once. A folder's are together: the named ones first, and in order. */
struct found_files {
	struct found_file *files;
	size_t count;
	struct strings debug_dirs;
	struct strings histories; /* the folders that have summaries */
	struct interner folders, hosts;
};

int sources__find(const struct query *query, struct found_files *found, struct error *err);
void found_files__release(struct found_files *found);
