/* SPDX-License-Identifier: GPL-2.0-only */
/* A section of the config whose keys are the rows of a table. Each may be set once. */
#pragma once

#include <stdint.h>

#include "config/conf_file.h"

#define CONF_SECTION_MAX_KEYS 16

/* A table of them ends in one with no name. */
struct conf_key {
	const char *name;
	conf_handler *parse; /* its context is what lies at the offset */
	size_t offset;
	bool required;
};

/* What has been read of a section. Zeroed, it is absent. */
struct conf_section {
	unsigned int line; /* of its heading */
	unsigned int key_lines[CONF_SECTION_MAX_KEYS];
	uint64_t digest; /* equal for the same keys and values, wherever their lines are */
};

/* Takes its heading, or parses one of its settings into values. */
int conf_section__take(struct conf_section *section, const struct conf_key *keys, void *values,
		       const struct conf_entry *entry, struct error *err);
int conf_section__set_twice(const char *what, unsigned int first_line, struct error *err);

/* FNV-1a of some texts, each with its NUL. The last is NULL. */
uint64_t conf_section__hash(const char *const *texts);
