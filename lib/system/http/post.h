/* SPDX-License-Identifier: GPL-2.0-only */
/* POST requests through libcurl. TLS is verified, and no redirect is followed. */
#pragma once

#include <curl/curl.h>

#include "base/buf.h"
#include "base/url.h"
#include "system/http/login.h"

#define POST_REPLY_MAX 4096

/* Keeps its connection from one request to the next. Zero but for the first two. */
struct poster {
	const struct url *server; /* its path is not used */
	const char *ca_file;	  /* or empty, for the system's authorities */
	struct login login;
	long patience; /* seconds without a byte, after which a request has failed; 0 for 60 */
	uint64_t sent; /* bytes so far, with the requests' headers */

	/* Of the last reply. The body is cut short if need be, and has a NUL after it. */
	long status;
	char body[POST_REPLY_MAX];
	size_t size;

	CURL *curl;
};

struct post {
	const char *target;	    /* "/PATH?QUERY", encoded */
	const char *const *headers; /* "Name: value", and then NULL; or NULL */
	const void *data;
	size_t size;
	/* If set, it takes the body of a success, in pieces. To return false ends the request. */
	bool (*take)(void *context, const void *data, size_t size);
	/* If set, it is asked at least once a second. To return false ends the request. */
	bool (*goes_on)(void *context);
	void *context;
};

/* Gives 0 once a whole reply has come, whatever its status; and else -ECOMM or -ENOMEM. */
int poster__send(struct poster *poster, const struct post *post, struct error *err);
void poster__release(struct poster *poster);

/* The first line of a server's words, cut to size and printable. Empty if it shows the login. */
char *poster__quote(const struct poster *poster, const char *words, char *out, size_t size);
/* The error for the last reply, by its status alone. Gives -ECOMM. */
int poster__explain(const struct poster *poster, struct error *err);

/* Appends text with all but RFC 3986's unreserved characters, and those in keep, as %XX. */
void post__escape(struct buf *out, const char *text, const char *keep);
