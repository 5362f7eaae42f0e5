// SPDX-License-Identifier: GPL-2.0-only
#include "upload/s3.h"

#include <nettle/base16.h>
#include <nettle/base64.h>
#include <nettle/md5.h>
#include <nettle/sha2.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "system/http/post.h"

#define CONNECT_SECONDS 20L
#define STALL_SECONDS 60L

DEFINE_CLEANUP(struct curl_slist *, curl_slist_free_all)

struct body {
	const struct s3_request *request;
	uint64_t size, done;
	int error; /* a negative errno */
};

int s3__init(struct s3 *s3, const struct upload_config *config, struct error *err)
{
	s3->config = config;
	s3->curl = curl_global_init(CURL_GLOBAL_DEFAULT) ? NULL : curl_easy_init();
	return s3->curl ? 0 : error__set(err, ENOMEM, "cannot set up libcurl");
}

static size_t read_body(char *out, size_t size, size_t count, void *context)
{
	struct body *body = context;
	const struct s3_request *request = body->request;

	size = MIN(size * count, body->size - body->done);
	if (request->text)
		memcpy(out, request->text + body->done, size);
	else
		body->error =
			io__pread(request->fd, out, size, (off_t)(request->offset + body->done));
	body->done += size;
	return body->error ? CURL_READFUNC_ABORT : size;
}

/* libcurl starts again when a connection that it had kept turns out to be closed. */
static int seek_body(void *context, curl_off_t offset, int origin)
{
	struct body *body = context;

	if (origin != SEEK_SET || (uint64_t)offset > body->size)
		return CURL_SEEKFUNC_FAIL;
	body->done = offset;
	return CURL_SEEKFUNC_OK;
}

/* Past the limit it ends the transfer, so that an endless answer holds nothing up. */
static size_t keep_reply(char *data, size_t size, size_t count, void *context)
{
	struct reply *reply = context;

	size = MIN(size * count, sizeof(reply->body) - 1 - reply->size);
	*(char *)mempcpy(reply->body + reply->size, data, size) = '\0';
	reply->size += size;
	return size;
}

static int add_header(struct curl_slist **headers, const char *name, const char *value)
{
	autobuf struct buf line = { 0 };
	struct curl_slist *longer;

	buf__printf(&line, "%s: %s", name, value);
	longer = line.failed ? NULL : curl_slist_append(*headers, (const char *)line.data);
	*headers = longer ?: *headers;
	return longer ? 0 : -ENOMEM;
}

static int hash_body(struct body body, uint8_t sha256_sum[SHA256_DIGEST_SIZE],
		     uint8_t md5_sum[MD5_DIGEST_SIZE])
{
	struct sha256_ctx sha256;
	struct md5_ctx md5;
	char block[65536];

	sha256_init(&sha256);
	md5_init(&md5);
	while (body.done < body.size && !body.error) {
		size_t size = read_body(block, 1, sizeof(block), &body);

		sha256_update(&sha256, body.error ? 0 : size, (const uint8_t *)block);
		md5_update(&md5, body.error ? 0 : size, (const uint8_t *)block);
	}
	sha256_digest(&sha256, SHA256_DIGEST_SIZE, sha256_sum);
	md5_digest(&md5, MD5_DIGEST_SIZE, md5_sum);
	return body.error;
}

int s3__md5(const struct s3_request *request, char hex[MD5_TEXT])
{
	uint8_t sha256[SHA256_DIGEST_SIZE], md5[MD5_DIGEST_SIZE];
	int ret = hash_body((struct body){ request, request->size, 0, 0 }, sha256, md5);

	base16_encode_update(hex, MD5_DIGEST_SIZE, md5);
	hex[MD5_TEXT - 1] = '\0';
	return ret;
}

/*
 * S3 demands the SHA-256, which libcurl 7.88 signs if it is given but does not add. Some stores
 * check the body only against the MD5, and a bucket with Object Lock demands that.
 */
static int add_digests(struct curl_slist **headers, struct body body)
{
	char hex[2 * SHA256_DIGEST_SIZE + 1] = "", base64[2 * MD5_DIGEST_SIZE] = "";
	uint8_t sha256[SHA256_DIGEST_SIZE], md5[MD5_DIGEST_SIZE];
	int ret = hash_body(body, sha256, md5);

	if (ret)
		return ret;
	base16_encode_update(hex, SHA256_DIGEST_SIZE, sha256);
	base64_encode_raw(base64, MD5_DIGEST_SIZE, md5);
	if (add_header(headers, "x-amz-content-sha256", hex))
		return -ENOMEM;
	return strcmp(body.request->method, "PUT") ? 0 : add_header(headers, "Content-MD5", base64);
}

/* libcurl 7.88 signs the path and the query as they stand, so they must be in canonical form. */
static void make_url(struct buf *url, const struct upload_config *config,
		     const struct s3_request *request)
{
	buf__printf(url, config->plain_http ? "http://" : "https://");
	if (config->virtual_host)
		buf__printf(url, "%s.%s/", config->bucket, config->authority);
	else
		buf__printf(url, "%s/%s/", config->authority, config->bucket);
	post__escape(url, request->object, "/");
	if (request->query)
		buf__printf(url, "?%s", request->query);
}

/* libcurl's defaults verify the peer and its name, and follow no redirect. */
static bool set_up_connection(struct s3 *s3, const char *url, struct curl_slist *headers)
{
	const struct upload_config *config = s3->config;
	char signing[sizeof(config->region) + 16];
	CURL *curl = s3->curl;

	snprintf(signing, sizeof(signing), "aws:amz:%s:s3", config->region);
	curl_easy_reset(curl);
	if (*config->ca_file && (curl_easy_setopt(curl, CURLOPT_CAINFO, config->ca_file) ||
				 curl_easy_setopt(curl, CURLOPT_CAPATH, NULL)))
		return false;
	return !curl_easy_setopt(curl, CURLOPT_URL, url) &&
	       !curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers) &&
	       !curl_easy_setopt(curl, CURLOPT_AWS_SIGV4, signing) &&
	       !curl_easy_setopt(curl, CURLOPT_USERNAME, s3->keys.id) &&
	       !curl_easy_setopt(curl, CURLOPT_PASSWORD, s3->keys.secret) &&
	       !curl_easy_setopt(curl, CURLOPT_USERAGENT, "perfrecd/" PERFRECD_VERSION) &&
	       !curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) &&
	       !curl_easy_setopt(curl, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2) &&
	       !curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS) &&
	       !curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L) &&
	       !curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, STALL_SECONDS) &&
	       !curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_reply) &&
	       !curl_easy_setopt(curl, CURLOPT_WRITEDATA, &s3->reply);
}

static bool set_up_method(CURL *curl, struct body *body)
{
	const char *method = body->request->method;

	if (!strcmp(method, "HEAD"))
		return !curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
	if (curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method))
		return false;
	return !strcmp(method, "DELETE") || !strcmp(method, "GET") ||
	       (!curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L) &&
		!curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE, (curl_off_t)body->size) &&
		!curl_easy_setopt(curl, CURLOPT_READFUNCTION, read_body) &&
		!curl_easy_setopt(curl, CURLOPT_READDATA, body) &&
		!curl_easy_setopt(curl, CURLOPT_SEEKFUNCTION, seek_body) &&
		!curl_easy_setopt(curl, CURLOPT_SEEKDATA, body));
}

/* libcurl's detailed message holds a time, which would make each try's error a new one. */
static int explain_transfer(const struct s3 *s3, CURLcode code, struct error *err)
{
	const struct upload_config *config = s3->config;

	if (code == CURLE_PEER_FAILED_VERIFICATION) {
		error__set(err, ESTORE, "the certificate of %s cannot be verified",
			   config->authority);
		return error__cure(err, "It must be valid now, for that name, and signed by an "
					"authority of the system's or of 'ca-file' in [upload].");
	}
	if (code == CURLE_SSL_CACERT_BADFILE)
		return error__set(err, ESTORE, "cannot load the certificates in %s",
				  *config->ca_file ? config->ca_file : "the system's bundle");
	error__set(err, ESTORE, "cannot reach %s: %s", config->authority, curl_easy_strerror(code));
	if (code == CURLE_SSL_CONNECT_ERROR)
		error__cure(err, "If the store has no TLS, start 'endpoint' with http://.");
	return -ESTORE;
}

static void read_reply_headers(CURL *curl, struct reply *reply)
{
	struct curl_header *etag;
	curl_off_t length;

	curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply->status);
	if (!curl_easy_getinfo(curl, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length))
		reply->length = MAX(length, 0);
	if (!curl_easy_header(curl, "ETag", 0, CURLH_HEADER, -1, &etag))
		snprintf(reply->etag, sizeof(reply->etag), "%s", etag->value);
}

int s3__request(struct s3 *s3, const struct s3_request *request, struct error *err)
{
	struct body body = { request, request->text ? strlen(request->text) : request->size, 0, 0 };
	CLEANUP(curl_slist_free_all) struct curl_slist *headers = NULL;
	autobuf struct buf url = { 0 };
	const struct s3_condition *condition = &request->condition;
	CURLcode code = CURLE_OK;
	int ret;

	memset(&s3->reply, 0, sizeof(s3->reply));
	make_url(&url, s3->config, request);
	body.error = add_digests(&headers, body);
	if (url.failed ||
	    (condition->name && add_header(&headers, condition->name, condition->value)) ||
	    (*s3->keys.token && add_header(&headers, "x-amz-security-token", s3->keys.token)))
		return error__oom(err);
	if (!set_up_connection(s3, (const char *)url.data, headers) ||
	    !set_up_method(s3->curl, &body))
		return error__set(err, ESTORE, "this libcurl lacks TLS or SigV4");
	if (!body.error)
		code = curl_easy_perform(s3->curl);
	if (body.error)
		return error__errno(err, -body.error, "cannot read the file for '%s'",
				    request->object);
	read_reply_headers(s3->curl, &s3->reply);
	/* A store may refuse and hang up while the body is still being sent. */
	if (code && s3->reply.status < 300)
		return explain_transfer(s3, code, err);
	ret = reply__check(&s3->reply, &s3->keys, request->object, err);
	return ret && condition->name ? reply__unmet(&s3->reply) ?: ret : ret;
}
