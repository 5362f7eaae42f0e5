/* SPDX-License-Identifier: GPL-2.0-only */
/* What the store answers, and what a person is to make of it. */
#pragma once

#include "base/buf.h"
#include "upload/keys.h"

/* Two errnos stand for the store's failures: one that any request would meet, and one object's. */
#define ESTORE ECOMM
#define EOBJECT EBADMSG

#define REPLY_MAX 65536

struct reply {
	long status;
	char body[REPLY_MAX]; /* cut short if need be, and ended by a NUL */
	size_t size;
	char etag[256];
	uint64_t length; /* of the object, after a HEAD */
};

/* The text of the first element of that name. False if there is none, or it does not fit. */
bool reply__element(const struct reply *reply, const char *name, char *out, size_t size);

/*
 * Returns 0, -ESTORE or -EOBJECT. S3's error documents repeat the key's id and the session token,
 * so of all the body only the error's code and a region's name reach err.
 */
int reply__check(const struct reply *reply, const struct keys *keys, const char *object,
		 struct error *err);
/*
 * Why a conditional write has failed: -EEXIST if the condition does not hold, -EAGAIN if another
 * request came between, -ENOTSUP if the store has no such writes, and 0 for any other cause.
 */
int reply__unmet(const struct reply *reply);
