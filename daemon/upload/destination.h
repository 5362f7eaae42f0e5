/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The sender: it follows the state directory, takes one item of the backlog at a time to a
 * destination, waits after a failure, and keeps the report that status shows.
 */
#pragma once

#include "config/companion_config.h"
#include "system/http/client.h"
#include "upload/schedule.h"
#include "upload/watch.h"

/* Keep it off the stack, which a recording with --call-graph dwarf copies. */
struct destination {
	const struct destination_type *type;
	const struct destination_config *config;
	const char *name;
	char host[URL_HOST_MAX + 1]; /* this host's name there */
	struct http_client http;
	struct backlog backlog;
	struct watch watch;
	struct schedule schedule;
	bool greeted;

	/* A code of 0 is no error. */
	struct error outage, refusal, unsaved;
	struct error logged;
	uint64_t mend_at; /* when to scan and save again after trouble with either; or 0 */

	char report_path[PATH_MAX];
	json_t *report, *written;
};

/* What send() gives for an item that has gone, which says nothing of the server. */
#define NOTHING_SENT 1

struct delivery;

struct destination_type {
	/* Makes the backlog one of files, or of histories. */
	int (*open)(struct destination *to, struct error *err);
	/* Brings the report's count of the backlog up to date. */
	void (*count)(struct destination *to);
	/* If set, it asks the server at the start and before each try. */
	int (*greet)(struct destination *to, struct error *err);
	/*
	 * Finishes the item, unless it fails or has more to send. It gives -ECOMM for a failure
	 * that any item would meet. Any other error is this item's own, and holds up no other.
	 */
	int (*send)(struct destination *to, struct upload_item *item, struct error *err);

	/* For summaries__send(). */
	int (*deliver)(struct destination *to, struct delivery *delivery, struct error *err);
	size_t batch; /* the most parts in a delivery */
	bool can_ask; /* what the server has, and so is also given the parts below the floor */
};

extern const struct destination_type s3_destination, clickhouse_destination, pyroscope_destination;

/* type, config, and the backlog's state_dir and state_fd must be set, and the rest be zero. */
int destination__open(struct destination *to, enum section_kind kind, struct error *err);
/* Never returns. A signal may end it at any moment: it leaves nothing torn. */
void *destination__run(void *to);

void destination__set_count(struct destination *to, const char *key, uint64_t value);
void destination__add_count(struct destination *to, const char *key, uint64_t more);
/* Gives 0 or a negative errno. */
int destination__write_report(struct destination *to);
/* Gives ret, and unless that is 0, the error for a write to the uploader's own folder. */
int destination__not_noted(const struct destination *to, int ret, struct error *err);
