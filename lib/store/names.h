/* SPDX-License-Identifier: GPL-2.0-only */
/* The names of sessions, and of their files, such as 20261225T165340Z-000001.perf.data. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

#define SESSION_NAME_MAX 64
/* Holds "<UTC start>-<sequence>.perf.data.open". */
#define STORE_NAME_MAX 64
#define STORE_OPEN_SUFFIX ".open"
/* A word of the command line in the first file after a restart: time is missing before it. */
#define STORE_RESTART_NOTE "# restarted"
/* In a bucket, beside a host's sessions: the name that it was given for upload, if any. */
#define STORE_HOST_FILE ".host"

struct file_name {
	int64_t start; /* Unix seconds; that of the file before, if the clock had stepped back */
	uint32_t sequence;
	bool open;
};

struct stored_file {
	struct file_name name;
	uint64_t size;
	uint64_t modified; /* wall clock, nanoseconds */
};

/* True only for a name that names__format() could have made. */
bool names__parse(const char *text, struct file_name *name);
char *names__format(const struct file_name *name, char out[STORE_NAME_MAX]);
/* Into a buffer that lasts until the end of the calling block. */
#define NAME_TEXT(name) names__format(name, (char[STORE_NAME_MAX]){ 0 })

/* Orders names as their text sorts, but takes a file to be the same whether open or sealed. */
int names__compare(const struct file_name *a, const struct file_name *b);
/* The name for an open file that starts now, which sorts after last whatever the clock says. */
struct file_name names__next(const struct file_name *last, int64_t now);

/* A session's name must be safe as a directory name, a metric label and an object key. */
int names__check_session(const char *name, struct error *err);
