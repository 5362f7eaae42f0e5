/* SPDX-License-Identifier: GPL-2.0-only */
/* One signed request to the store. */
#pragma once

#include <curl/curl.h>

#include "upload/reply.h"

/* Keep it off the stack, which a recording with --call-graph dwarf copies. */
struct s3 {
	const struct upload_config *config;
	struct keys keys;
	CURL *curl;
	struct reply reply; /* to the last request */
};

/* The header of a conditional write. With no name there is none. */
struct s3_condition {
	const char *name, *value;
};

struct s3_request {
	const char *method;
	const char *object; /* its name in the bucket, as text */
	const char *query;  /* encoded, sorted, and with '=' after each name; or NULL */
	/* The body is text, or else size bytes of fd from offset on. */
	const char *text;
	int fd;
	uint64_t offset, size;
	struct s3_condition condition;
};

#define MD5_TEXT 33

/* The MD5 of a request's body in hex, as a plain object's ETag has it. Gives 0 or a negative errno.
 */
int s3__md5(const struct s3_request *request, char hex[MD5_TEXT]);

int s3__init(struct s3 *s3, const struct upload_config *config, struct error *err);
/*
 * Returns 0 for a success, -ESTORE, -EOBJECT, or the errno with which the file could not be read.
 * With a condition, also what reply__unmet() does.
 */
int s3__request(struct s3 *s3, const struct s3_request *request, struct error *err);
