/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Sends every session's summaries to one server, from a thread of its own. What is still to go is
 * whatever lies past a session's cursor, so no crash or outage loses any.
 */
#pragma once

#include "analyze/history/history.h"
#include "config/config_outlet.h"
#include "system/http/post.h"

/* Some parts of one session. After a failure or a crash, the same ones come again. */
struct delivery {
	const char *host, *session;
	struct history *history;
	const struct history_parts *parts; /* in the order of their serials; never none */
	int64_t identity;		   /* of the history */
	int64_t named_after;		   /* the minutes past this serial went as this host's */
	uint64_t floor;			   /* of the cursor */

	/* For send() to set, with 0 for its result: the server will never take these. */
	struct error refusal;
	uint64_t were_there; /* or it had so many of their minutes already */
};

/* Both functions give -ECOMM for a failure of the server, which the other sessions would meet too.
 */
struct outlet_type {
	size_t batch;	   /* the most parts in a delivery */
	size_t state_size; /* of what the functions keep, which is zero at first */
	/*
	 * Comes before each round of deliveries, and once at the start. place says which store this
	 * is: when it changes, all that the histories hold is sent anew. If NULL, the URL says.
	 */
	int (*greet)(void *state, struct poster *poster, const struct outlet_config *config,
		     uint64_t *place, struct error *err);
	int (*send)(void *state, struct poster *poster, const struct outlet_config *config,
		    struct delivery *delivery, struct error *err);
	bool can_ask; /* what the server has, and so is also given the parts below the floor */
};

/* All three must last as long as the process. */
int outlet__start(const struct outlet_type *type, const struct outlet_config *config,
		  const char *state_dir, struct error *err);
