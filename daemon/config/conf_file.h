/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads the config file as sections and settings. Each program takes the sections that it knows. */
#pragma once

#include <stddef.h>

#include "base/error.h"

#define CONF_DEFAULT_PATH "/etc/perfrecd/perfrecd.conf"
#define CONF_FILE_MAX (4 << 20)
#define CONF_LINE_MAX 65536

struct conf_entry {
	unsigned int line;
	const char *section;  /* as written: compare it without regard to case */
	const char *key;      /* in lower case, with '-' for '_'; NULL for the section's heading */
	const char *spelling; /* the key as written */
	const char *value;    /* without its comment, or quotes round the whole of it */
};

/* Returns 0, or a negative errno with err set; the reader adds the file and line to it. */
typedef int conf_handler(void *context, const struct conf_entry *entry, struct error *err);

/* A path of NULL is the default file, which need not exist. */
int conf_file__read(const char *path, conf_handler *handler, void *context, struct error *err);
/* With a section, settings may stand before any heading, and are then in that. */
int conf_file__parse(const char *section, const char *path, const char *text, size_t size,
		     conf_handler *handler, void *context, struct error *err);

/* Puts the place in front of an error that is already set. */
int conf_file__blame(struct error *err, const char *path, unsigned int line);
