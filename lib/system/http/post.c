// SPDX-License-Identifier: GPL-2.0-only
#include "system/http/post.h"

#include <ctype.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/text.h"

#define CONNECT_SECONDS 20L
#define USUAL_PATIENCE 60L

DEFINE_CLEANUP(struct curl_slist *, curl_slist_free_all)

struct transfer {
	struct poster *poster;
	const struct post *post;
};

void post__escape(struct buf *out, const char *text, const char *keep)
{
	for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
		if (isascii(*c) && (isalnum(*c) || strchr("-._~", *c) || strchr(keep, *c)))
			buf__printf(out, "%c", *c);
		else
			buf__printf(out, "%%%02X", *c);
	}
}

/* Past the limit it ends the transfer, so that an endless answer holds nothing up. */
static size_t take_reply(char *data, size_t size, size_t count, void *context)
{
	const struct transfer *transfer = context;
	const struct post *post = transfer->post;
	struct poster *poster = transfer->poster;

	size *= count;
	curl_easy_getinfo(poster->curl, CURLINFO_RESPONSE_CODE, &poster->status);
	if (post->take && poster->status / 100 == 2)
		return post->take(post->context, data, size) ? size : 0;
	size = MIN(size, sizeof(poster->body) - 1 - poster->size);
	*(char *)mempcpy(poster->body + poster->size, data, size) = '\0';
	poster->size += size;
	return size;
}

static int check_progress(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
			  curl_off_t sent)
{
	const struct post *post = ((const struct transfer *)context)->post;

	(void)to_get, (void)got, (void)to_send, (void)sent;
	return post->goes_on && !post->goes_on(post->context);
}

static bool set_up_login(CURL *curl, const struct login *login)
{
	if (*login->token)
		return !curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER) &&
		       !curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, login->token);
	return !*login->user || (!curl_easy_setopt(curl, CURLOPT_USERNAME, login->user) &&
				 !curl_easy_setopt(curl, CURLOPT_PASSWORD, login->password));
}

static bool set_up(struct transfer *transfer, const char *url, struct curl_slist *headers)
{
	const struct poster *poster = transfer->poster;
	const struct post *post = transfer->post;
	CURL *curl = poster->curl;

	curl_easy_reset(curl);
	if (*poster->ca_file && (curl_easy_setopt(curl, CURLOPT_CAINFO, poster->ca_file) ||
				 curl_easy_setopt(curl, CURLOPT_CAPATH, NULL)))
		return false;
	return set_up_login(curl, &poster->login) && !curl_easy_setopt(curl, CURLOPT_URL, url) &&
	       !curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers) &&
	       !curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)post->size) &&
	       !curl_easy_setopt(curl, CURLOPT_POSTFIELDS, post->data ?: "") &&
	       !curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L) &&
	       !curl_easy_setopt(curl, CURLOPT_USERAGENT, "perfrecd/" PERFRECD_VERSION) &&
	       !curl_easy_setopt(curl, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2) &&
	       !curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS) &&
	       !curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L) &&
	       !curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, poster->patience) &&
	       !curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L) &&
	       !curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, check_progress) &&
	       !curl_easy_setopt(curl, CURLOPT_XFERINFODATA, transfer) &&
	       !curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_reply) &&
	       !curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
}

/* libcurl's detailed message holds a time, which would make each try's error a new one. */
static int explain_transfer(const struct poster *poster, CURLcode code, struct error *err)
{
	const char *server = AUTHORITY(poster->server);

	if (code == CURLE_PEER_FAILED_VERIFICATION) {
		error__set(err, ECOMM, "the certificate of %s cannot be verified", server);
		return error__cure(err, "It must be valid now, for that name, and signed by an "
					"authority of the system's or of the 'ca-file'.");
	}
	if (code == CURLE_SSL_CACERT_BADFILE)
		return error__set(err, ECOMM, "cannot load the certificates in %s",
				  *poster->ca_file ? poster->ca_file : "the system's bundle");
	if (code == CURLE_OPERATION_TIMEDOUT) {
		error__set(err, ECOMM, "%s does not answer in time", server);
		return error__cure(err, "Check its load, and the network between.");
	}
	if (poster->status / 100 == 2)
		return error__set(err, ECOMM, "the reply of %s broke off", server);
	error__set(err, ECOMM, "cannot reach %s: %s", server, curl_easy_strerror(code));
	return error__cure(err,
			   code == CURLE_SSL_CONNECT_ERROR ?
				   "If that port has no TLS, take the 's' off the URL's scheme." :
				   "Check the URL, and that the server runs.");
}

static void count_sent(struct poster *poster)
{
	curl_off_t body = 0;
	long request = 0;

	/* A small body is part of the request's size, and a large one is not. */
	curl_easy_getinfo(poster->curl, CURLINFO_SIZE_UPLOAD_T, &body);
	curl_easy_getinfo(poster->curl, CURLINFO_REQUEST_SIZE, &request);
	poster->sent += MAX(body, request);
}

int poster__send(struct poster *poster, const struct post *post, struct error *err)
{
	CLEANUP(curl_slist_free_all) struct curl_slist *headers = NULL;
	struct transfer transfer = { poster, post };
	autobuf struct buf url = { 0 };
	CURLcode code;

	poster->status = 0;
	poster->size = 0;
	*poster->body = '\0';
	poster->patience = poster->patience ?: USUAL_PATIENCE;
	poster->curl = poster->curl ?: curl_easy_init();
	buf__printf(&url, "http%s://%s%s", poster->server->tls ? "s" : "",
		    AUTHORITY(poster->server), post->target);
	for (const char *const *header = post->headers; header && *header; header++) {
		struct curl_slist *longer = curl_slist_append(headers, *header);

		url.failed |= !longer;
		headers = longer ?: headers;
	}
	if (!poster->curl || url.failed || !set_up(&transfer, (char *)url.data, headers))
		return error__oom(err);
	code = curl_easy_perform(poster->curl);
	curl_easy_getinfo(poster->curl, CURLINFO_RESPONSE_CODE, &poster->status);
	count_sent(poster);
	/* A server may refuse and hang up while the body is still being sent. */
	return code && poster->status < 300 ? explain_transfer(poster, code, err) : 0;
}

void poster__release(struct poster *poster)
{
	curl_easy_cleanup(TAKE_PTR(poster->curl));
	explicit_bzero(&poster->login, sizeof(poster->login));
}

static bool shows(const char *words, const char *secret)
{
	return *secret && strstr(words, secret);
}

char *poster__quote(const struct poster *poster, const char *words, char *out, size_t size)
{
	autofree char *line = strndup(words, strcspn(words, "\r\n"));
	const struct login *login = &poster->login;
	bool secret = shows(words, login->password) || shows(words, login->token) ||
		      strcasestr(words, "Authorization:");

	return text__printable(out, size, line && !secret ? line : "");
}

int poster__explain(const struct poster *poster, struct error *err)
{
	const char *server = AUTHORITY(poster->server);
	long status = poster->status;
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
	poster__quote(poster, *poster->body == '<' ? "" : poster->body, words, sizeof(words));
	return error__set(err, ECOMM, "%s answers with HTTP %ld%s%s", server, status,
			  *words ? ": " : "", words);
}
