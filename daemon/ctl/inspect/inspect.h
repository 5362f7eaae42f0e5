/* SPDX-License-Identifier: GPL-2.0-only */
/* What the verbs on perf.data files share. */
#pragma once

#include "ctl/common/ctl.h"
#include "perfdata/read/reader.h"

/* Jansson's integers are signed, and a file may hold any number. */
static inline json_t *json_count(uint64_t count)
{
	return json_integer(MIN(count, INT64_MAX));
}

static inline void print_warnings(const struct reader *reader)
{
	const struct reader_status *status = reader__status(reader);

	for (size_t i = 0; i < status->nr_warnings; i++)
		ctl__notice("warning: %s", status->warnings[i]);
}

/* What the header says, under the keys that `inspect --json` prints. */
json_t *inspect__header(const struct reader *reader);
/* One record with its fields. */
json_t *inspect__record(const struct header *header, const struct record *record);

/* The same two for people. A summary is the header's keys and the counts. */
void inspect__print_summary(const json_t *summary);
void inspect__print_record(const json_t *record);
