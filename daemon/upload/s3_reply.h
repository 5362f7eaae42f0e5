/* SPDX-License-Identifier: GPL-2.0-only */
/* What the store answers, and what a person is to make of it. */
#pragma once

#include "system/http/client.h"

/* The error code for one object's failure. One that any request would meet has ECOMM. */
#define EOBJECT EBADMSG

/*
 * Whether the last reply has an element of that name. out gets the text of the first, and is empty
 * if that is cut short or does not fit.
 */
bool s3_reply__element(const struct http_client *http, const char *name, char *out, size_t size);
#define s3_reply__has(http, name) s3_reply__element(http, name, (char[1]){ 0 }, 1)

/*
 * Returns 0, -ECOMM or -EOBJECT. S3's error documents repeat the key's id and the session token,
 * so of all the body only the error's code and a region's name reach err.
 */
int s3_reply__check(const struct http_client *http, const char *object, struct error *err);
/*
 * Why a conditional write has failed: -EEXIST if the condition does not hold, -EAGAIN if another
 * request came between, -ENOTSUP if the store has no such writes, and 0 for any other cause.
 */
int s3_reply__unmet(const struct http_client *http);
