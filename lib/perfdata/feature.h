/* SPDX-License-Identifier: GPL-2.0-only */
/* The table of header features, which drives their writing, reading and naming. */
#pragma once

#include "perfdata/header.h"

/* NULL for a feature that we do not know. */
const char *feature__name(uint64_t feature);

/* Appends a feature's section. Returns false, having added nothing, if the header has none. */
bool feature__write(const struct header *header, unsigned int feature, struct buf *out);

/*
 * Adds a section to the header, whose events must be there already. Empties bytes. Returns 0,
 * -ENOMEM, or -EBADMSG for a damaged one, which is then present but unusable.
 */
int feature__read(struct header *header, unsigned int feature, struct buf *bytes, bool swap);

/* Whether a section of no bytes is a whole value of this feature. */
bool feature__may_be_empty(uint64_t feature);

/* EVENT_DESC with at most max_ids ids an event. */
void feature__write_events(const struct header *header, size_t max_ids, struct buf *out);

/* Adds the entries of a BUILD_ID section, or the one of a BUILD_ID record. */
int feature__read_build_ids(struct header *header, const void *data, size_t size, bool swap);

/* The smallest size of the ABI that holds the non-zero fields of every attr. */
size_t header__attr_size(const struct header *header);
void header_event__write_attr(const struct header_event *event, size_t size, struct buf *out);
