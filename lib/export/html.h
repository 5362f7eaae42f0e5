/* SPDX-License-Identifier: GPL-2.0-only */
/* The page, for a server to send or with its data inside. */
#pragma once

#include "export/sums.h"

/* The most that the data of an exported page takes, and the slots that its timeline may have. */
#define PAGE_MAX_SIZE (32 << 20)
#define PAGE_MAX_SLOTS 256

struct page_source {
	const char *name;
	const char *const *words; /* that name it on a command line */
	size_t nr_words;
	/* For an exported page; else NULL. The query's range and filters are applied already. */
	const struct query *query;
	const struct profile *profile;
	struct sums_options options;
	json_t *marks; /* as `changes` gives them; may be NULL */
};

/* title may be "". With diff, the page begins by comparing the second source with the first. */
int html__write(const char *title, const struct page_source *sources, size_t nr_sources, bool diff,
		struct buf *out, struct error *err);
