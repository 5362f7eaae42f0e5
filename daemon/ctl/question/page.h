/* SPDX-License-Identifier: GPL-2.0-only */
/* The profiles that a page shows, whether it is served or exported. */
#pragma once

#include "ctl/question/question.h"
#include "export/html.h"

/* All that an exported page can be asked. */
#define PAGE_FLAGS (PROFILE_STACKS | PROFILE_BY_HOST | PROFILE_BY_LABELS | PROFILE_ANY_LINES)

/* A profile, and what the page needs to know about its making. */
struct page_profile {
	struct profile *profile;
	struct strings notices;
	struct sums_options options;
};

#define autopageprofile __attribute__((cleanup(page_profile__release)))

/* With stepped it has slots for a timeline. */
int page_profile__load(struct page_profile *loaded, const struct query *query, unsigned int flags,
		       bool stepped, struct error *err);
void page_profile__release(struct page_profile *loaded);

/* The last part of a source's path, so that a shared page tells no more than that. */
char *page__source_name(const char *source, char name[NAME_MAX + 1]);

/* Writes the page of a question's profile or, for a diff, of its base and then the other. */
int page__export(const struct question *question, const struct page_profile *sides, size_t nr_sides,
		 int fd, struct error *err);
