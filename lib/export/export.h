/* SPDX-License-Identifier: GPL-2.0-only */
/* Writes a profile or a selection in the formats that other programs read. */
#pragma once

#include "analyze/profile/profile.h"
#include "analyze/query/selection.h"

/* Each writes to a descriptor that stays the caller's. The first member is the default weight. */

int export__folded(const struct profile *profile, int fd, struct error *err);
int export__pprof(const struct profile *profile, int fd, struct error *err);
/* The same, with this name and unit as the period's type in place of the first member's. */
int export__pprof_with_period(const struct profile *profile, const struct profile_member *period,
			      int fd, struct error *err);

struct export_summary {
	uint64_t samples;
	size_t nr_files;
};

struct perf_form {
	bool pipe;
	bool split_groups; /* each member of a group gets samples of its own, with no read values */
};

/* One uncompressed perf.data in time order. Unless it is a pipe, fd is an empty regular file. */
int export__perf(const struct selection *selection, struct perf_form form, int fd,
		 struct export_summary *summary, struct error *err);

/* A format is made either from a profile or straight from the records of files. */
struct export_format {
	const char *name;
	const char *endings[4]; /* of the file names that mean it; the first is for help */
	bool binary;
	unsigned int flags; /* the enum profile_flag that it needs */
	int (*write)(const struct profile *profile, int fd, struct error *err);
	bool page;	       /* the explorer, which export/html.h writes */
	struct perf_form form; /* for perf.data, which has no write() */
};

/* By its name or, if that is NULL, by the ending of a path. Gives usage errors. */
int export__find_format(const char *name, const char *path, const struct export_format **format,
			struct error *err);

static inline bool export__is_perf_data(const struct export_format *format)
{
	return !format->write && !format->page;
}

/* Refuses a filter that the format cannot apply. */
int export__check_filter(const struct export_format *format, const struct filter *filter,
			 struct error *err);
