// SPDX-License-Identifier: GPL-2.0-only
#include "upload/reply.h"

#include <ctype.h>
#include <string.h>

#include "base/cleanup.h"

#define WORD_MAX 64

#define WRONG_KEYS "the store refuses the keys", "Check the access key id and the secret key."
#define OLD_TOKEN "the store refuses the session token", "Put fresh keys in their file."
#define WRONG_REGION \
	"the bucket is in another region", "Correct 'region' and 'endpoint' in [upload]."

/* These name no object, so that a whole backlog gives one message. */
static const struct known_error {
	const char *code, *cause, *cure;
	int blame;
} known_errors[] = {
	{ "InvalidAccessKeyId", WRONG_KEYS, ESTORE },
	{ "SignatureDoesNotMatch", WRONG_KEYS, ESTORE },
	{ "ExpiredToken", OLD_TOKEN, ESTORE },
	{ "InvalidToken", OLD_TOKEN, ESTORE },
	{ "TokenRefreshRequired", OLD_TOKEN, ESTORE },
	{ "AuthorizationHeaderMalformed", "the store refuses the signature's region or key id",
	  "Check 'region' in [upload], and the access key id.", ESTORE },
	{ "IllegalLocationConstraintException", WRONG_REGION, ESTORE },
	{ "PermanentRedirect", WRONG_REGION, ESTORE },
	{ "NoSuchBucket", "the bucket does not exist",
	  "Create it, or correct 'bucket' in [upload].", ESTORE },
	{ "InvalidBucketName", "the store refuses the bucket's name",
	  "Correct 'bucket' in [upload].", ESTORE },
	{ "RequestTimeTooSkewed", "this host's clock is too far from the store's", "Set the clock.",
	  ESTORE },
	{ "SlowDown", "the store asks for fewer requests", "", ESTORE },
	{ "AccessDenied", "the keys may not write there",
	  "Allow s3:PutObject under this host's folder and PREFIX/.debug/.", EOBJECT },
	{ "EntityTooLarge", "the store takes no request of this size",
	  "Lower 'part-size' in [upload].", EOBJECT },
};

static const char *decode_character(const char *text, char *out)
{
	static const char *const entities[] = { "&amp;", "&lt;", "&gt;", "&quot;", "&apos;" };
	static const char characters[] = "&<>\"'";

	for (size_t i = 0; i < ARRAY_SIZE(entities); i++) {
		size_t length = strlen(entities[i]);

		if (!strncmp(text, entities[i], length)) {
			*out = characters[i];
			return text + length;
		}
	}
	*out = *text;
	return text + 1;
}

bool reply__element(const struct reply *reply, const char *name, char *out, size_t size)
{
	char tag[WORD_MAX];
	int tag_length = snprintf(tag, sizeof(tag), "<%s>", name);
	const char *text = strstr(reply->body, tag);
	size_t used = 0;

	for (text = text ? text + tag_length : ""; *text && *text != '<' && used + 1 < size;)
		text = decode_character(text, &out[used++]);
	out[*text == '<' ? used : 0] = '\0';
	return *out;
}

static bool shows(const char *word, const char *key)
{
	return *key && strcasestr(word, key);
}

/* Empty unless the element holds one plain word, and none of the keys. */
static char *safe_word(const struct reply *reply, const struct keys *keys, const char *name,
		       char word[WORD_MAX])
{
	reply__element(reply, name, word, WORD_MAX);
	for (const char *c = word; *c; c++)
		if (!isascii(*c) || (!isalnum(*c) && *c != '-' && *c != '.'))
			*word = '\0';
	if (shows(word, keys->id) || shows(word, keys->secret) || shows(word, keys->token))
		*word = '\0';
	return word;
}

static int explain_status(long status, const char *detail, const char *object, struct error *err)
{
	if (status / 100 == 3) {
		error__set(err, ESTORE, "the store redirects to another address (%s)", detail);
		return error__cure(err,
				   "No redirect is followed. Set 'endpoint' to the bucket's own.");
	}
	if (status == 401) {
		error__set(err, ESTORE, "the store refuses the keys (%s)", detail);
		return error__cure(err, "Check the access key id and the secret key.");
	}
	if (status == 429 || (status >= 502 && status <= 504))
		return error__set(err, ESTORE, "the store is busy or out of service (%s)", detail);
	if (status / 100 == 4)
		return error__set(err, EOBJECT, "the store refuses '%s' (%s)", object, detail);
	return error__set(err, EOBJECT, "the store fails to take an object (%s)", detail);
}

int reply__check(const struct reply *reply, const struct keys *keys, const char *object,
		 struct error *err)
{
	char code[WORD_MAX], region[WORD_MAX], detail[3 * WORD_MAX];

	/* The end of a multipart upload can fail after its status line has said 200. */
	if (reply->status / 100 == 2 && !strstr(reply->body, "<Error"))
		return 0;
	safe_word(reply, keys, "Code", code);
	safe_word(reply, keys, "Region", region);
	snprintf(detail, sizeof(detail), "HTTP %ld%s%s%s%s", reply->status, *code ? " " : "", code,
		 *region ? "; it expects " : "", region);
	for (size_t i = 0; i < ARRAY_SIZE(known_errors); i++) {
		const struct known_error *known = &known_errors[i];

		if (strcmp(code, known->code) != 0)
			continue;
		error__set(err, known->blame, "%s (%s)", known->cause, detail);
		return error__cure(err, "%s", known->cure);
	}
	return explain_status(reply->status, detail, object, err);
}

int reply__unmet(const struct reply *reply)
{
	char code[WORD_MAX];

	/* After the 200 that begins the end of a multipart upload, only the code tells. */
	reply__element(reply, "Code", code, sizeof(code));
	if (reply->status == 412 || !strcmp(code, "PreconditionFailed"))
		return -EEXIST;
	if (reply->status == 409 || !strcmp(code, "ConditionalRequestConflict") ||
	    !strcmp(code, "NoSuchKey"))
		return -EAGAIN;
	return reply->status == 501 || !strcmp(code, "NotImplemented") ? -ENOTSUP : 0;
}
