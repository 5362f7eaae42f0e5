/* SPDX-License-Identifier: GPL-2.0-only */
/* What report, diff, top and export share: their options, progress, Ctrl-C and summary. */
#pragma once

#include <getopt.h>

#include "ctl/common/ctl.h"
#include "profile/build.h"

enum {
	OPTION_SINCE = 0x1000,
	OPTION_UNTIL,
	OPTION_PID,
	OPTION_COMM,
	OPTION_CGROUP,
	OPTION_HOST,
	OPTION_EVENT,
	OPTION_BUILDID_DIR,
	OPTION_INLINE,
	OPTION_NO_HISTORY,
};

/* For a verb's getopt_long() tables. */
#define SELECTION_SHORT_OPTIONS "S:U:p:G:e:"
/* clang-format off */
#define SELECTION_OPTIONS                                     \
	{ "since", required_argument, NULL, OPTION_SINCE },   \
	{ "until", required_argument, NULL, OPTION_UNTIL },   \
	{ "pid", required_argument, NULL, OPTION_PID },       \
	{ "comm", required_argument, NULL, OPTION_COMM },     \
	{ "cgroup", required_argument, NULL, OPTION_CGROUP }, \
	{ "host", required_argument, NULL, OPTION_HOST },     \
	{ "event", required_argument, NULL, OPTION_EVENT },   \
	{ "inline", no_argument, NULL, OPTION_INLINE },       \
	{ "no-history", no_argument, NULL, OPTION_NO_HISTORY }, \
	{ "buildid-dir", required_argument, NULL, OPTION_BUILDID_DIR }
/* clang-format on */

/* For a verb's more_help. */
extern const char selection_help[];

/*
 *	autoquery struct query query = ctl__new_query();
 *	... in the getopt_long() loop, default: ret = ctl__query_option(&query, opt, argv, err);
 *	ret = ctl__query_sources(ctl, &query, argc - optind, argv + optind, err);
 *	ret = ctl__build_profile(&query, 0, &profile, err);
 */
#define autoquery __attribute__((cleanup(query__release)))

/* All time, no filter, and an observer that shows progress on a terminal and obeys Ctrl-C. */
struct query ctl__new_query(void);
/* Takes one result of getopt_long(). Any but those above is a usage error. */
int ctl__query_option(struct query *query, int option, char **argv, struct error *err);
/* Adds files, folders and sessions by name; there must be one. From here on Ctrl-C is caught. */
int ctl__query_sources(const struct ctl *ctl, struct query *query, int count, char **sources,
		       struct error *err);

/* Reads the value of --since or the like. "now" is one moment for the whole command line. */
int ctl__parse_time(const char *text, uint64_t *moment, struct error *err);

/* answer__profile(), with the progress line taken off afterwards. */
int ctl__build_profile(const struct query *query, unsigned int flags, struct profile **profile,
		       struct error *err);

struct observer ctl__observer(void);
/* The first SIGINT or SIGTERM then asks for a clean stop, and a second one kills. */
void ctl__catch_interrupts(void);
/* Gives -EINTR, with err set, once SIGINT or SIGTERM has come; else 0. For a verb's own loops. */
int ctl__interrupted(struct error *err);
/* Takes the progress line off the terminal. */
void ctl__end_progress(void);

/* The range, the samples, what was lost, throttled or multiplexed, and the fallbacks. */
void ctl__print_summary(FILE *out, const struct profile *profile);
/* The same with the members' totals, as a new JSON object. */
json_t *ctl__summary_json(const struct profile *profile);
