// SPDX-License-Identifier: GPL-2.0-only
#include "upload/s3.h"

#include <nettle/base16.h>
#include <nettle/base64.h>
#include <nettle/md5.h>
#include <nettle/sha2.h>
#include <string.h>

#include "base/cleanup.h"

#define MAX_PARTS 10000
#define UPLOAD_ID_MAX 2048

struct digests {
	uint8_t sha256[SHA256_DIGEST_SIZE], md5[MD5_DIGEST_SIZE];
};

static int unreadable(const struct s3_object *object, int ret, struct error *err)
{
	return error__errno(err, -ret, "cannot read the file for '%s'", object->name);
}

static int hash_body(const struct s3_object *object, struct digests *digests, struct error *err)
{
	struct http_body body = object->body;
	struct sha256_ctx sha256;
	struct md5_ctx md5;
	uint8_t block[65536];

	sha256_init(&sha256);
	md5_init(&md5);
	for (size_t size; (size = http_body__read(&body, block, sizeof(block)));) {
		sha256_update(&sha256, size, block);
		md5_update(&md5, size, block);
	}
	sha256_digest(&sha256, SHA256_DIGEST_SIZE, digests->sha256);
	md5_digest(&md5, MD5_DIGEST_SIZE, digests->md5);
	return body.error ? unreadable(object, body.error, err) : 0;
}

int s3__md5(const struct s3_object *object, char hex[MD5_TEXT], struct error *err)
{
	struct digests digests;
	int ret = hash_body(object, &digests, err);

	base16_encode_update(hex, MD5_DIGEST_SIZE, digests.md5);
	hex[MD5_TEXT - 1] = '\0';
	return ret;
}

/* libcurl 7.88 signs the path and the query as they stand, so they must be in canonical form. */
static void write_target(struct buf *target, const struct destination_config *config,
			 const char *name, const char *query)
{
	if (!config->virtual_host)
		buf__printf(target, "/%s", config->bucket);
	buf__printf(target, "/");
	http__escape(target, name, "/");
	if (query)
		buf__printf(target, "?%s", query);
}

/*
 * S3 demands the SHA-256, which libcurl 7.88 signs if it is given but does not add. Some stores
 * check the body only against the MD5, and a bucket with Object Lock demands that.
 */
int s3__request(struct s3 *s3, const char *method, const struct s3_object *object,
		const char *query, struct error *err)
{
	char sha256[128] = "x-amz-content-sha256: ", md5[64] = "Content-MD5: ";
	const char *headers[5] = { sha256 }, **more = headers + 1;
	autobuf struct buf target = { 0 }, token = { 0 };
	struct http_call call;
	struct digests digests;
	int ret;

	s3->http->status = 0;
	if (hash_body(object, &digests, err))
		return -err->code;
	base16_encode_update(sha256 + strlen(sha256), SHA256_DIGEST_SIZE, digests.sha256);
	base64_encode_raw(md5 + strlen(md5), MD5_DIGEST_SIZE, digests.md5);
	buf__printf(&token, "x-amz-security-token: %s", s3->http->login.token);
	write_target(&target, s3->config, object->name, query);
	if (target.failed || token.failed)
		return error__oom(err);
	if (!strcmp(method, "PUT"))
		*more++ = md5;
	if (object->condition)
		*more++ = object->condition;
	if (*s3->http->login.token)
		*more = (char *)token.data;

	call = (struct http_call){ (char *)target.data, headers, object->body, .method = method };
	ret = http_client__send(s3->http, &call, err);
	if (ret || call.body.error)
		return call.body.error ? unreadable(object, call.body.error, err) : ret;
	ret = s3_reply__check(s3->http, object->name, err);
	return ret && object->condition ? s3_reply__unmet(s3->http) ?: ret : ret;
}

static int lacks(const char *what, struct error *err)
{
	return error__set(err, EOBJECT, "the store's answer has no %s", what);
}

/* Gives the query that names the new upload. */
static int begin_parts(struct s3 *s3, const char *name, struct buf *upload, struct error *err)
{
	char id[UPLOAD_ID_MAX];

	if (s3__request(s3, "POST", &(struct s3_object){ .name = name }, "uploads=", err))
		return -err->code;
	s3_reply__element(s3->http, "UploadId", id, sizeof(id));
	if (!*id)
		return lacks("UploadId", err);
	buf__printf(upload, "uploadId=");
	http__escape(upload, id, "");
	return upload->failed ? error__oom(err) : 0;
}

static int put_parts(struct s3 *s3, struct s3_object whole, const char *upload, struct error *err)
{
	uint64_t part_size = MAX(s3->config->part_size, whole.body.size / MAX_PARTS + 1);
	/* S3 takes a condition only with the request that makes the object. */
	struct s3_object part = { whole.name, .body = whole.body };
	char query[3 * UPLOAD_ID_MAX + 64];
	const char *etag = s3->http->etag;
	autobuf struct buf list = { 0 };
	int ret;

	buf__printf(&list,
		    "<CompleteMultipartUpload xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">");
	for (unsigned int number = 1; part.body.offset < whole.body.size; number++) {
		part.body.size = MIN(part_size, whole.body.size - part.body.offset);
		snprintf(query, sizeof(query), "partNumber=%u&%s", number, upload);
		if (s3__request(s3, "PUT", &part, query, err))
			return -err->code;
		if (!*etag || strpbrk(etag, "<&"))
			return lacks("ETag", err);
		buf__printf(&list, "<Part><PartNumber>%u</PartNumber><ETag>%s</ETag></Part>",
			    number, etag);
		part.body.offset += part.body.size;
	}
	buf__printf(&list, "</CompleteMultipartUpload>");
	whole.body = (struct http_body){ list.data, .size = list.size };
	ret = list.failed ? error__oom(err) : s3__request(s3, "POST", &whole, upload, err);
	if (!ret && !s3_reply__has(s3->http, "CompleteMultipartUploadResult"))
		return lacks("CompleteMultipartUploadResult", err);
	return ret;
}

int s3__put(struct s3 *s3, const struct s3_object *object, struct error *err)
{
	autobuf struct buf upload = { 0 };
	struct error ignored;
	int ret;

	if (object->body.size <= s3->config->part_size) {
		ret = s3__request(s3, "PUT", object, NULL, err);
		/* A web server that is no store may well say 200, and keep nothing. */
		if (ret || *s3->http->etag)
			return ret;
		error__set(err, ECOMM, "%s answers without an ETag", AUTHORITY(&s3->config->url));
		return error__cure(err, "Check that 'endpoint' is the address of the S3 API.");
	}
	if (begin_parts(s3, object->name, &upload, err))
		return -err->code;
	ret = put_parts(s3, *object, (char *)upload.data, err);
	/* Parts that are left behind are paid for. */
	if (ret)
		s3__request(s3, "DELETE", &(struct s3_object){ .name = object->name },
			    (char *)upload.data, &ignored);
	return ret;
}
