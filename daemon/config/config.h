/* SPDX-License-Identifier: GPL-2.0-only */
/* The config: [daemon] and [session-NAME], and the companions' sections, checked. */
#pragma once

#include "base/json.h"
#include "config/companion_config.h"
#include "record/spec/options.h"

#define MAX_RUNNING_SESSIONS 256

struct config_session {
	char name[SESSION_NAME_MAX + 1];
	unsigned int line; /* of its run setting */
	json_t *words;	   /* options that are known to parse */
};

struct config {
	struct conf_section daemon;
	char *base; /* NULL if it is not set */
	unsigned int base_line;
	uint64_t total_size; /* 0 for no limit */
	uint64_t sync_interval;
	/* The free-space floor is the sum of these; one of them is 0. */
	uint64_t floor_bytes;
	double floor_percent;

	struct buf ignored_limits; /* as text: those that have no unit, with their lines */
	struct buf labels;	   /* the host's, as a set */

	struct config_session *sessions;
	size_t nr_sessions;
	struct companion_config companions;
};

/* A path of NULL is the default file, which need not exist. */
int config__load(struct config **config, const char *path, struct error *err);
int config__parse(struct config **config, const char *text, size_t size, struct error *err);
void config__free(struct config *config);
DEFINE_CLEANUP(struct config *, config__free)

const struct config_session *config__find(const struct config *config, const char *name);
/* What to tell of a config's or a session's ignored_limits. NULL if there are none. */
json_t *config__warning(const struct buf *ignored_limits);
json_t *config__to_json(const struct config *config);

/*
 * Parses the options of a session that the daemon is to run, and refuses those that would have it
 * run a command or write where it is told. command, which may be NULL, is run by the client.
 */
int config__parse_options(struct options **options, const json_t *words, const json_t *command,
			  struct error *err);
