/* SPDX-License-Identifier: GPL-2.0-only */
/* Writes a whole perf.data, in this host's byte order. */
#pragma once

#include "perfdata/header.h"

struct writer_options {
	bool pipe; /* pipe layout, to any descriptor; else fd is an empty regular file */
	int level; /* of zstd; 0 for no compression */
};

struct writer;

/* Writes what precedes the records. The descriptor stays the caller's. */
int writer__open(int fd, const struct header *header, struct writer_options options,
		 struct writer **writer, struct error *err);
/* Without writer__finish(), what was flushed stays behind in pipe layout. */
void writer__free(struct writer *writer);
DEFINE_CLEANUP(struct writer *, writer__free)

/* Adds one whole record. Those for which record__is_header() holds belong in the header. */
int writer__add(struct writer *writer, const void *record, struct error *err);
/* Adds a part of the payload that follows an AUXTRACE record. */
int writer__add_payload(struct writer *writer, const void *data, size_t size, struct error *err);

/* Flushes, and seals a file with the header as it is now, which may have gained features. */
int writer__finish(struct writer *writer, const struct header *header, struct error *err);
