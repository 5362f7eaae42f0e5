// SPDX-License-Identifier: GPL-2.0-only
#include "system/http/client.h"

#include <ctype.h>
#include <curl/curl.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "base/text.h"

#define CONNECT_SECONDS 20L
#define USUAL_PATIENCE 60L

struct transfer {
	struct http_client *client;
	struct http_call *call;
	struct buf url;
	struct curl_slist *headers;
	curl_mime *form;
};

static void transfer__release(struct transfer *transfer)
{
	/* The handle must not point at the form once that is freed. */
	if (transfer->client->curl)
		curl_easy_reset(transfer->client->curl);
	curl_mime_free(transfer->form);
	curl_slist_free_all(transfer->headers);
	buf__release(&transfer->url);
}

void http__escape(struct buf *out, const char *text, const char *keep)
{
	for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
		if (isascii(*c) && (isalnum(*c) || strchr("-._~", *c) || strchr(keep, *c)))
			buf__printf(out, "%c", *c);
		else
			buf__printf(out, "%%%02X", *c);
	}
}

size_t http_body__read(struct http_body *body, void *out, size_t size)
{
	size = MIN(size, body->size - body->done);
	if (body->data)
		memcpy(out, (const char *)body->data + body->done, size);
	else if (size)
		body->error = io__pread(body->fd, out, size, (off_t)(body->offset + body->done));
	body->done += size;
	return body->error ? 0 : size;
}

static size_t read_body(char *out, size_t size, size_t count, void *context)
{
	struct http_body *body = context;

	size = http_body__read(body, out, size * count);
	return body->error ? CURL_READFUNC_ABORT : size;
}

/* libcurl starts again when a connection that it had kept turns out to be closed. */
static int seek_body(void *context, curl_off_t offset, int origin)
{
	struct http_body *body = context;

	if (origin != SEEK_SET || (uint64_t)offset > body->size)
		return CURL_SEEKFUNC_FAIL;
	body->done = offset;
	return CURL_SEEKFUNC_OK;
}

/* Past the limit it ends the transfer, so that an endless answer holds nothing up. */
static size_t take_reply(char *data, size_t size, size_t count, void *context)
{
	const struct transfer *transfer = context;
	const struct http_call *call = transfer->call;
	struct http_client *client = transfer->client;

	size *= count;
	curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &client->status);
	if (call->take && client->status / 100 == 2)
		return call->take(call->context, data, size) ? size : 0;
	size = MIN(size, sizeof(client->body) - 1 - client->size);
	*(char *)mempcpy(client->body + client->size, data, size) = '\0';
	client->size += size;
	return size;
}

static int check_progress(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
			  curl_off_t sent)
{
	const struct http_call *call = context;

	(void)to_get, (void)got, (void)to_send, (void)sent;
	return call->goes_on && !call->goes_on(call->context);
}

/* Makes what libcurl will point at. False without memory. */
static bool build(struct transfer *transfer)
{
	const struct http_client *client = transfer->client;
	const struct http_call *call = transfer->call;

	buf__printf(&transfer->url, "http%s://%s%s%s%s", client->server->tls ? "s" : "",
		    client->subdomain ?: "", client->subdomain ? "." : "",
		    AUTHORITY(client->server), call->target ?: "/");
	for (const char *const *header = call->headers; header && *header; header++) {
		struct curl_slist *longer = curl_slist_append(transfer->headers, *header);

		if (!longer)
			return false;
		transfer->headers = longer;
	}
	transfer->form = call->form ? curl_mime_init(client->curl) : NULL;
	for (const struct http_form_file *file = call->form; file && file->name; file++) {
		curl_mimepart *part = curl_mime_addpart(transfer->form);

		if (!part || curl_mime_name(part, file->name) ||
		    curl_mime_filename(part, file->name) ||
		    curl_mime_data(part, (const char *)file->content->data, file->content->size))
			return false;
	}
	return !transfer->url.failed;
}

static bool set_up_login(CURL *curl, const struct login *login, const char *s3_region)
{
	char signing[URL_TEXT];

	if (s3_region) {
		snprintf(signing, sizeof(signing), "aws:amz:%s:s3", s3_region);
		if (curl_easy_setopt(curl, CURLOPT_AWS_SIGV4, signing) ||
		    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1))
			return false;
	} else if (*login->token) {
		return !curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER) &&
		       !curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, login->token);
	}
	return !*login->user || (!curl_easy_setopt(curl, CURLOPT_USERNAME, login->user) &&
				 !curl_easy_setopt(curl, CURLOPT_PASSWORD, login->password));
}

static bool set_up_method(CURL *curl, struct http_call *call, curl_mime *form)
{
	curl_off_t size = (curl_off_t)call->body.size;

	if (form)
		return !curl_easy_setopt(curl, CURLOPT_MIMEPOST, form);
	if (!call->method)
		return !curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, size) &&
		       !curl_easy_setopt(curl, CURLOPT_POSTFIELDS, call->body.data ?: "");
	if (!strcmp(call->method, "HEAD"))
		return !curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
	if (curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, call->method))
		return false;
	return !strcmp(call->method, "DELETE") || !strcmp(call->method, "GET") ||
	       (!curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L) &&
		!curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE, size) &&
		!curl_easy_setopt(curl, CURLOPT_READFUNCTION, read_body) &&
		!curl_easy_setopt(curl, CURLOPT_READDATA, &call->body) &&
		!curl_easy_setopt(curl, CURLOPT_SEEKFUNCTION, seek_body) &&
		!curl_easy_setopt(curl, CURLOPT_SEEKDATA, &call->body));
}

/* libcurl's defaults verify the peer and its name, and follow no redirect. */
static bool set_up(struct transfer *transfer)
{
	const struct http_client *client = transfer->client;
	long patience = client->patience ?: USUAL_PATIENCE;
	CURL *curl = client->curl;

	if (*client->ca_file && (curl_easy_setopt(curl, CURLOPT_CAINFO, client->ca_file) ||
				 curl_easy_setopt(curl, CURLOPT_CAPATH, NULL)))
		return false;
	return set_up_login(curl, &client->login, client->s3_region) &&
	       set_up_method(curl, transfer->call, transfer->form) &&
	       !curl_easy_setopt(curl, CURLOPT_URL, (char *)transfer->url.data) &&
	       !curl_easy_setopt(curl, CURLOPT_HTTPHEADER, transfer->headers) &&
	       !curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L) &&
	       !curl_easy_setopt(curl, CURLOPT_USERAGENT, "perfrecd/" PERFRECD_VERSION) &&
	       !curl_easy_setopt(curl, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2) &&
	       !curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS) &&
	       !curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L) &&
	       !curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, patience) &&
	       !curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L) &&
	       !curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, check_progress) &&
	       !curl_easy_setopt(curl, CURLOPT_XFERINFODATA, transfer->call) &&
	       !curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_reply) &&
	       !curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
}

/* libcurl's detailed message holds a time, which would make each try's error a new one. */
static int explain_transfer(const struct http_client *client, CURLcode code, struct error *err)
{
	const char *server = AUTHORITY(client->server);

	if (code == CURLE_PEER_FAILED_VERIFICATION) {
		error__set(err, ECOMM, "the certificate of %s cannot be verified", server);
		return error__cure(err, "It must be valid now, for that name, and signed by an "
					"authority of the system's or of the 'ca-file'.");
	}
	if (code == CURLE_SSL_CACERT_BADFILE)
		return error__set(err, ECOMM, "cannot load the certificates in %s",
				  *client->ca_file ? client->ca_file : "the system's bundle");
	if (code == CURLE_OPERATION_TIMEDOUT) {
		error__set(err, ECOMM, "%s does not answer in time", server);
		return error__cure(err, "Check its load, and the network between.");
	}
	if (client->status / 100 == 2)
		return error__set(err, ECOMM, "the reply of %s broke off", server);
	error__set(err, ECOMM, "cannot reach %s: %s", server, curl_easy_strerror(code));
	return error__cure(err,
			   code == CURLE_SSL_CONNECT_ERROR ?
				   "If that port has no TLS, give the URL a scheme with no 's'." :
				   "Check the URL, and that the server runs.");
}

static void note_reply(struct http_client *client)
{
	curl_off_t length = 0, body_sent = 0;
	struct curl_header *etag;
	long request_sent = 0;

	curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &client->status);
	curl_easy_getinfo(client->curl, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
	client->length = MAX(length, 0);
	if (!curl_easy_header(client->curl, "ETag", 0, CURLH_HEADER, -1, &etag))
		snprintf(client->etag, sizeof(client->etag), "%s", etag->value);
	/* A small body is part of the request's size, and a large one is not. */
	curl_easy_getinfo(client->curl, CURLINFO_SIZE_UPLOAD_T, &body_sent);
	curl_easy_getinfo(client->curl, CURLINFO_REQUEST_SIZE, &request_sent);
	client->sent += MAX(body_sent, request_sent);
}

int http_client__send(struct http_client *client, struct http_call *call, struct error *err)
{
	__attribute__((cleanup(transfer__release))) struct transfer transfer = { client,
										 .call = call };
	CURLcode code;

	client->status = 0;
	client->size = 0;
	*client->body = *client->etag = '\0';
	client->curl = client->curl ?: curl_easy_init();
	if (!client->curl || !build(&transfer))
		return error__oom(err);
	if (!set_up(&transfer))
		return error__set(err, ECOMM, "this libcurl lacks TLS or SigV4");
	code = curl_easy_perform(client->curl);
	note_reply(client);
	/* A server may refuse and hang up while the body is still being sent. */
	return code && client->status < 300 ? explain_transfer(client, code, err) : 0;
}

static bool shows(const char *words, const char *secret)
{
	return *secret && strstr(words, secret);
}

char *http_client__quote(const struct http_client *client, const char *words, char *out,
			 size_t size)
{
	autofree char *line = strndup(words, strcspn(words, "\r\n"));
	const struct login *login = &client->login;
	bool secret = shows(words, login->password) || shows(words, login->token) ||
		      strcasestr(words, "Authorization:");

	return text__printable(out, size, line && !secret ? line : "");
}

int http_client__explain(const struct http_client *client, struct error *err)
{
	const char *server = AUTHORITY(client->server);
	long status = client->status;
	char words[300];

	if (status / 100 == 3) {
		error__set(err, ECOMM, "%s redirects to another address (HTTP %ld)", server,
			   status);
		return error__cure(err, "No redirect is followed. Give the server's own URL.");
	}
	if (status == 401 || status == 403) {
		error__set(err, ECOMM, "%s refuses the user or the password (HTTP %ld)", server,
			   status);
		return error__cure(err, "Check them in the 'keys-file'.");
	}
	if (status == 429 || (status >= 502 && status <= 504))
		return error__set(err, ECOMM, "%s is busy or out of service (HTTP %ld)", server,
				  status);
	http_client__quote(client, *client->body == '<' ? "" : client->body, words, sizeof(words));
	return error__set(err, ECOMM, "%s answers with HTTP %ld%s%s", server, status,
			  *words ? ": " : "", words);
}
