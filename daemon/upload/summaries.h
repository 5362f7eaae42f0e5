/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * For the destinations that take summaries. What is still to go is whatever lies past a session's
 * cursor, so no crash or outage loses any.
 */
#pragma once

#include "analyze/history/history.h"
#include "upload/destination.h"

/* Some parts of one session. After a failure or a crash, the same ones come again. */
struct delivery {
	const char *host, *session;
	struct history *history;
	const struct history_parts *parts;  /* in the order of their serials; never none */
	int64_t identity;		    /* of the history */
	int64_t named_after;		    /* the minutes past this serial went as this host's */
	struct unfinished_part *unfinished; /* the session's, which lasts between its tries */
	uint64_t floor;			    /* of the cursor */

	/* For deliver() to set, with 0 for its result: the server will never take these. */
	struct error refusal;
	uint64_t were_there; /* or it had so many of their minutes already */
};

/* These three are as in struct destination_type. */
int summaries__open(struct destination *to, struct error *err);
void summaries__count(struct destination *to);
int summaries__send(struct destination *to, struct upload_item *item, struct error *err);

/* place says which store this is. When it changes, all that the histories hold is sent anew. */
int summaries__set_place(struct destination *to, uint64_t place, struct error *err);
