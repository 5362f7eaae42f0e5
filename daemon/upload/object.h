/* SPDX-License-Identifier: GPL-2.0-only */
/* Puts a file of any size in the bucket. */
#pragma once

#include "upload/s3.h"

struct object {
	const char *name;
	int fd;
	uint64_t size; /* how much of the file, from its start */
	struct s3_condition condition;
};

/* The object appears whole or not at all. */
int object__put(struct s3 *s3, const struct object *object, struct error *err);
