/* SPDX-License-Identifier: GPL-2.0-only */
/* Signed requests to the store. */
#pragma once

#include "config/companion_config.h"
#include "upload/s3_reply.h"

struct s3 {
	const struct destination_config *config;
	struct http_client *http; /* which has the last reply */
	/* Whether the store refuses a write whose condition does not hold. */
	enum {
		CONDITIONS_UNTRIED,
		CONDITIONS_KEPT,
		CONDITIONS_LACKING
	} conditions;
};

struct s3_object {
	const char *name; /* in the bucket, as text */
	struct http_body body;
	const char *condition; /* a header, such as that of a conditional write; or NULL */
};

#define MD5_TEXT 33

/* The MD5 of the body in hex, as a plain object's ETag has it. */
int s3__md5(const struct s3_object *object, char hex[MD5_TEXT], struct error *err);

/*
 * query is encoded, sorted, and has '=' after each name; or it is NULL. Returns 0 for a success,
 * -ECOMM, -EOBJECT, or the errno with which the file could not be read. With a condition, also what
 * s3_reply__unmet() does.
 */
int s3__request(struct s3 *s3, const char *method, const struct s3_object *object,
		const char *query, struct error *err);
/* Puts a file of any size, and returns the same. The object appears whole or not at all. */
int s3__put(struct s3 *s3, const struct s3_object *object, struct error *err);

/* Returns 0 once the bucket has a sealed file's bytes, or an error as s3__request() does. */
int s3_shared__put_file(struct s3 *s3, struct s3_object file, struct error *err);
/* Returns 0, -EEXIST if the bucket has as good a copy, or an error as s3__request() does. */
int s3_shared__put_binary(struct s3 *s3, struct s3_object binary, struct error *err);
