/* SPDX-License-Identifier: GPL-2.0-only */
/* A copy of one section of the config, which may be there once and hold each key once. */
#pragma once

#include "config/conf_file.h"

#define CONF_SECTION_MAX_KEYS 64

/* Zeroed, it is an absent section. The first entry is the heading, whose key is NULL. */
struct conf_section {
	struct conf_entry *entries;
	size_t count;
};

int conf_section__add(struct conf_section *section, const struct conf_entry *entry,
		      struct error *err);
/* Takes the section of that name from a file. Release the section even after a failure. */
int conf_section__read(struct conf_section *section, const char *name, const char *path,
		       struct error *err);
void conf_section__release(struct conf_section *section);

/* Calls handler as conf_file__read() would have, for the heading and then for each setting. */
int conf_section__each(const struct conf_section *section, const char *path, conf_handler *handler,
		       void *context, struct error *err);
/* The same keys with the same values, wherever their lines are. */
bool conf_section__equal(const struct conf_section *a, const struct conf_section *b);

int conf_section__set_twice(const char *what, unsigned int first_line, struct error *err);
