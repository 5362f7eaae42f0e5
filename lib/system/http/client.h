/* SPDX-License-Identifier: GPL-2.0-only */
/* HTTP requests through libcurl. TLS is verified, and no redirect is followed. */
#pragma once

#include "base/buf.h"
#include "base/url.h"

/*
 * Who we are to a server. All may be empty. For S3 they are the access key's id, the secret key and
 * the session token. Keep it off the stack, which a recording with --call-graph dwarf copies.
 */
struct login {
	char user[256], password[2048];
	char token[8192]; /* but for S3, a bearer token that is sent in place of the other two */
};

/* Keeps its connection from one request to the next. Only the first two must be set. */
struct http_client {
	const struct url *server; /* its path is not used */
	const char *ca_file;	  /* or empty, for the system's authorities */
	const char *subdomain;	  /* if set, it goes before the server's name */
	const char *s3_region;	  /* if set, requests are signed with SigV4 */
	struct login login;
	long patience; /* seconds without a byte, after which a request has failed; 0 for 60 */
	uint64_t sent; /* bytes so far, with the requests' headers */

	/* Of the last reply. The body is cut short if need be, and has a NUL after it. */
	long status;
	char body[65536];
	size_t size;
	char etag[256];
	uint64_t length; /* its Content-Length, also after a HEAD */

	void *curl;
};

/* So many bytes of data or, if that is NULL, of fd from offset on. */
struct http_body {
	const void *data;
	uint64_t size;
	int fd;
	uint64_t offset;

	uint64_t done;
	int error; /* the negative errno with which fd could not be read */
};

struct http_form_file {
	const char *name;
	const struct buf *content;
};

struct http_call {
	const char *target;	    /* "/PATH?QUERY", encoded; NULL for "/" */
	const char *const *headers; /* "Name: value", and then NULL; or NULL */
	struct http_body body;
	const char *method; /* NULL for a POST whose body is in memory */
	/* If set, multipart/form-data in place of the body. One with no name ends them. */
	const struct http_form_file *form;
	/* If set, it takes the body of a success, in pieces. To return false ends the request. */
	bool (*take)(void *context, const void *data, size_t size);
	/* If set, it is asked at least once a second. To return false ends the request. */
	bool (*goes_on)(void *context);
	void *context;
};

/* Gives 0 once a whole reply has come, whatever its status; and else -ECOMM or -ENOMEM. */
int http_client__send(struct http_client *client, struct http_call *call, struct error *err);

/* The first line of a server's words, cut to size and printable. Empty if it shows the login. */
char *http_client__quote(const struct http_client *client, const char *words, char *out,
			 size_t size);
/* The error for the last reply, by its status alone. Gives -ECOMM. */
int http_client__explain(const struct http_client *client, struct error *err);

/* Takes the next bytes, and gives how many. It gives 0 at the end, and after an error. */
size_t http_body__read(struct http_body *body, void *out, size_t size);
/* Appends text with all but RFC 3986's unreserved characters, and those in keep, as %XX. */
void http__escape(struct buf *out, const char *text, const char *keep);
