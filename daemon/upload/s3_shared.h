/* SPDX-License-Identifier: GPL-2.0-only */
/* Puts a binary or a file where other hosts may put theirs, and never in the place of more. */
#pragma once

#include "upload/s3.h"

/* Returns 0 once the bucket has a sealed file's bytes, or an error as s3__request() does. */
int s3_shared__put_file(struct s3 *s3, struct s3_object file, struct error *err);
/* Returns 0, -EEXIST if the bucket has as good a copy, or an error as s3__request() does. */
int s3_shared__put_binary(struct s3 *s3, struct s3_object binary, struct error *err);
