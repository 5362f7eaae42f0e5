/* SPDX-License-Identifier: GPL-2.0-only */
/* A profile as the page reads it: SumsData in lib/export/page/script/types.d.ts. */
#pragma once

#include "analyze/profile/profile.h"
#include "base/json.h"

struct sums_options {
	struct range range;	       /* what was asked for, with both ends */
	const struct strings *notices; /* that came while the profile was made */
	size_t max_slots;
	/* Slots are joined until it fits, and it fails with -E2BIG if even one does not. */
	size_t max_size;
};

/* Appends JSON that holds no '<', and so can stand in a script element. */
int sums__write(const struct profile *profile, const struct sums_options *options, struct buf *out,
		struct error *err);
/* The same for any object's members, without its braces. It frees the object. */
void sums__write_members(json_t *object, struct buf *out);
/* Text from outside, of any length, as the page shows it. NULL without memory. */
json_t *sums__text(const char *text);
