/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns sources, a range and filters into the list of files that an answer comes from. */
#pragma once

#include "perfdata/read/reader.h"
#include "query/spread.h"

struct strings {
	char **items;
	size_t count;
};

/* Adds a copy unless it is there already. Gives its index, or -ENOMEM. */
int strings__add(struct strings *strings, const char *text);
int strings__find(const struct strings *strings, const char *text);
/* Adds "a, b, c" to out, and only the first few of a long list. Gives out's text. */
const char *strings__join(const struct strings *strings, struct buf *out);
void strings__release(struct strings *strings);

/* A sample must pass every list that is not empty, by matching any one of its items. */
struct filter {
	int32_t *pids;
	size_t nr_pids;
	struct strings comms;
	struct strings cgroups; /* each with everything below it */
	struct strings hosts;
	struct strings events;
};

bool filter__has_task(const struct filter *filter, int32_t pid, const char *comm);
/* cgroup may be NULL. */
bool filter__has_cgroup(const struct filter *filter, const char *cgroup);
bool filter__has_host(const struct filter *filter, const char *host);
bool filter__has_event(const struct filter *filter, const char *event);

/* How long work talks to its caller. Either function may be NULL. */
struct observer {
	/* Called often. A negative errno stops the work, which returns it. */
	int (*progress)(void *context, const char *doing, uint64_t done, uint64_t total,
			struct error *err);
	void (*notice)(void *context, const char *text);
	void *context;
};

int observer__progress(const struct observer *observer, const char *doing, uint64_t done,
		       uint64_t total, struct error *err);

/* Owns all that it points to. */
struct query {
	struct strings sources;	   /* files and folders; "-" is stdin */
	struct strings debug_dirs; /* saved binaries, besides any .debug in or above a source */
	struct range range;
	struct filter filter;
	struct observer observer;
	struct symbols
		*symbols; /* borrowed, so that several profiles read a binary once; or NULL */
};

void query__release(struct query *query);

/* A snapshot in which the wall clock stepped is chosen in parts, one for each setting of it. */
struct chosen_file {
	char *path;
	int fd;		  /* -1, but for a stream, which is held in a temporary file */
	const char *host; /* "" if the file does not say */
	uint64_t size;
	bool ours;	/* perfrecd wrote it */
	bool snapshot;	/* a flight recorder did */
	bool sorted;	/* its records are known to be in time order */
	bool has_clock; /* without one, its times below are the samples' own */
	/* Added, with wrap-around, to a record's time, it gives the wall clock. */
	uint64_t wall_offset;
	struct range span; /* the time that it stands for; since == until if that is unknown */
	/* Records up to this time of their own were in an earlier snapshot too; or 0. */
	uint64_t seen_until;
	uint64_t part_until; /* later records are another part's; or UINT64_MAX */
	bool later_part;     /* an earlier part of the file is chosen too */
	size_t series;	     /* shared by the files of one session on one host */
	uint64_t origin;     /* a hash of that session's and host's names, the same for a copy */
	size_t number;	     /* rises through a series in the order of recording */
	bool follows_on;     /* from the file or part that is numbered one less */
	bool beside;	     /* it is outside the range, but may book a loss that was in it */
	bool lossless;	     /* it is known to book no lost samples */
	struct spreads spreads;
};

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
int selection__new(const struct query *query, struct selection **selection, struct error *err);
/* The same from files that have been found already, which stay the caller's. */
struct found_files;
int selection__choose(const struct query *query, const struct found_files *found,
		      struct selection **selection, struct error *err);
/* Takes out the files for which a function says true. None may be left. */
void selection__leave_out(struct selection *selection,
			  bool (*unwanted)(void *context, const struct chosen_file *file),
			  void *context);
void selection__free(struct selection *selection);
DEFINE_CLEANUP(struct selection *, selection__free)

/* reader__open() on a chosen file, which may have been sealed or put to wait since. -ENOENT if it
 * is gone. */
int selection__open(const struct chosen_file *file, unsigned int flags, struct reader **reader,
		    struct error *err);

/* The range that was asked for, up to now. An open end is where held has its own. */
struct range selection__asked(const struct selection *selection, struct range held);

/* Gives err the cure of saying what range the sources do hold. */
int selection__offer_range(const struct selection *selection, struct error *err);

void selection__notice(const struct selection *selection, const char *fmt, ...) printf_like(2, 3);
