/* SPDX-License-Identifier: GPL-2.0-only */
/* Names the functions that had no symbols when they were summarized, from those that came since. */
#pragma once

#include "analyze/history/dictionary.h"
#include "analyze/profile/profile.h"

/* What has become of a stored function. */
enum name_fate {
	FATE_AS_STORED,
	FATE_NO_PLACE, /* it has no name, and nothing by which to find one */
	FATE_SUMMED,   /* it is all that ageing has left of a build's lightest */
	FATE_UNNAMED,  /* as before */
	/* From here on it has another name now. */
	FATE_FOUND_SYMBOL,
	FATE_FOUND_BINARY, /* which is stripped */
	FATE_FOUND_BOTH,
	NR_NAME_FATES
};

#define FIRST_LATE_FATE FATE_FOUND_SYMBOL

/* Zero is empty. */
struct late_names {
	struct strings paths;		 /* of the binaries that have any */
	uint64_t samples[NR_NAME_FATES]; /* that were read, by their leaves */
	bool shared;			 /* some have one row with another function */
	struct buf texts;
};

/*
 * Brings a function up to date, with texts that last until the next call. An excess that no longer
 * holds gets no name at all. symbols may be NULL. Gives its fate, or -ENOMEM.
 */
int late_names__update(struct late_names *late, struct symbols *symbols,
		       struct stored_function *function);

/* Counts their samples as named, in the quality of the summaries alone. */
void late_names__correct(const struct late_names *late, const struct filter *filter,
			 struct quality *quality);
/* Gives the summaries' notices, with what is amiss today for the binaries that have new names. */
int late_names__tell(const struct late_names *late, const struct strings *stored,
		     const struct query *query, struct error *err);
void late_names__release(struct late_names *late);
