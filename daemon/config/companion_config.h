/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The sections of the programs that run beside the daemon. The supervisor checks them all, and
 * each program reads its own.
 */
#pragma once

#include <limits.h>

#include "base/address.h"
#include "base/url.h"
#include "config/conf_section.h"

#define UPLOAD_PREFIX_MAX 512

enum companion_kind {
	COMPANION_METRICS,
	COMPANION_UPLOAD,
	NR_COMPANIONS
};

extern const char *const companion_programs[NR_COMPANIONS];

/* A destination is a server to which perfrecd-upload sends. */
enum section_kind {
	DESTINATION_S3,
	DESTINATION_CLICKHOUSE,
	DESTINATION_PYROSCOPE,
	NR_DESTINATIONS,
	SECTION_METRICS = NR_DESTINATIONS,
	NR_COMPANION_SECTIONS
};

extern const struct companion_section {
	const char *name; /* a destination's is also that of its status, credential and cursors */
	enum companion_kind companion;
	const struct conf_key *keys;
} companion_sections[NR_COMPANION_SECTIONS];

/* Text that is not set is empty. */
struct destination_config {
	struct url url;
	char url_text[URL_TEXT + UPLOAD_PREFIX_MAX]; /* S3's has the bucket and the prefix */
	char host[URL_HOST_MAX + 1];
	char keys_file[PATH_MAX], ca_file[PATH_MAX];
	uint64_t interval, max_backoff;

	char tenant[URL_HOST_MAX + 1]; /* only Pyroscope's */

	/* Only S3's. */
	char bucket[URL_HOST_MAX + 1];
	char prefix[UPLOAD_PREFIX_MAX + 1]; /* with no slash at either end */
	char region[URL_HOST_MAX + 1];
	char hosts_folder[URL_HOST_MAX + 1];
	char profile[URL_HOST_MAX + 1];
	bool virtual_host;
	uint64_t part_size;
	uint64_t id; /* changes with the endpoint, the bucket and the prefix; 0 if upload is off */
};

struct companion_config {
	struct conf_section sections[NR_COMPANION_SECTIONS];
	struct destination_config destinations[NR_DESTINATIONS];
	union socket_address metrics_address;
};

void companion_config__init(struct companion_config *config);
/* Gives the kind of the section that has this name, or -1. */
int companion_config__find(const char *name);
int companion_config__take(struct companion_config *config, enum section_kind kind,
			   const struct conf_entry *entry, struct error *err);
/* After the last entry. Its error has the file and the line. */
int companion_config__finish(struct companion_config *config, const char *path, struct error *err);
/*
 * All of those steps for one program's sections alone. Unless base is NULL, its PATH_MAX bytes get
 * the state directory, if the config sets one.
 */
int companion_config__read(struct companion_config *config, enum companion_kind companion,
			   const char *path, char *base, struct error *err);

/* Whether it has any section of that program's. */
bool companion_config__wants(const struct companion_config *config, enum companion_kind companion);
