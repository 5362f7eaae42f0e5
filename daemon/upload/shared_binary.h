/* SPDX-License-Identifier: GPL-2.0-only */
/* Puts a binary or a file where other hosts may put theirs, and never in the place of more. */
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

/* Returns 0 once the bucket has a sealed file's bytes, or an error as s3__request() does. */
int shared_file__put(struct shared_binaries *shared, struct object file, struct error *err);
/* Returns 0, -EEXIST if the bucket has as good a copy, or an error as s3__request() does. */
int shared_binary__put(struct shared_binaries *shared, struct object binary, struct error *err);
