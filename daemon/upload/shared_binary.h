/* SPDX-License-Identifier: GPL-2.0-only */
/* Puts a binary where all hosts put theirs, and never in the place of a better copy. */
#pragma once

#include "upload/object.h"

/* Whether the store refuses a write whose condition does not hold. */
enum conditions {
	CONDITIONS_UNTRIED,
	CONDITIONS_KEPT,
	CONDITIONS_LACKING
};

struct shared_binaries {
	struct s3 *s3;
	struct buf probe; /* the name of the empty object on which conditions are tried */
	enum conditions conditions;
};

/* Returns 0, -EEXIST if the bucket has as good a copy, or an error as s3__request() does. */
int shared_binary__put(struct shared_binaries *shared, struct object binary, struct error *err);
