// SPDX-License-Identifier: GPL-2.0-only
#include "upload/s3_reply.h"

#include <ctype.h>
#include <expat.h>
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
	{ "InvalidAccessKeyId", WRONG_KEYS, ECOMM },
	{ "SignatureDoesNotMatch", WRONG_KEYS, ECOMM },
	{ "ExpiredToken", OLD_TOKEN, ECOMM },
	{ "InvalidToken", OLD_TOKEN, ECOMM },
	{ "TokenRefreshRequired", OLD_TOKEN, ECOMM },
	{ "AuthorizationHeaderMalformed", "the store refuses the signature's region or key id",
	  "Check 'region' in [upload], and the access key id.", ECOMM },
	{ "IllegalLocationConstraintException", WRONG_REGION, ECOMM },
	{ "PermanentRedirect", WRONG_REGION, ECOMM },
	{ "NoSuchBucket", "the bucket does not exist",
	  "Create it, or correct 'bucket' in [upload].", ECOMM },
	{ "InvalidBucketName", "the store refuses the bucket's name",
	  "Correct 'bucket' in [upload].", ECOMM },
	{ "RequestTimeTooSkewed", "this host's clock is too far from the store's", "Set the clock.",
	  ECOMM },
	{ "SlowDown", "the store asks for fewer requests", "", ECOMM },
	{ "AccessDenied", "the keys may not write there",
	  "Allow s3:PutObject under this host's folder and PREFIX/.debug/.", EOBJECT },
	{ "EntityTooLarge", "the store takes no request of this size",
	  "Lower 'part-size' in [upload].", EOBJECT },
};

struct search {
	const char *name;
	bool begun, ended;
	struct buf text;
};

static void begin_element(void *context, const char *name, const char **attributes)
{
	struct search *search = context;

	(void)attributes;
	search->begun |= !strcmp(name, search->name);
}

static void end_element(void *context, const char *name)
{
	struct search *search = context;

	search->ended |= !strcmp(name, search->name);
}

static void take_text(void *context, const char *text, int size)
{
	struct search *search = context;

	if (search->begun && !search->ended)
		buf__printf(&search->text, "%.*s", size, text);
}

/* What comes before a flaw counts, as the body may be cut short. */
bool s3_reply__element(const struct http_client *http, const char *name, char *out, size_t size)
{
	/* White space keeps a slow reply alive, and may come even before the declaration. */
	const char *document = http->body + strspn(http->body, " \t\r\n");
	XML_Parser parser = XML_ParserCreate(NULL);
	struct search search = { .name = name };

	if (parser) {
		XML_SetUserData(parser, &search);
		XML_SetElementHandler(parser, begin_element, end_element);
		XML_SetCharacterDataHandler(parser, take_text);
		XML_Parse(parser, document, (int)strlen(document), true);
		XML_ParserFree(parser);
	}
	*out = '\0';
	if (search.ended && search.text.size && search.text.size < size && !search.text.failed)
		memcpy(out, search.text.data, search.text.size + 1);
	buf__release(&search.text);
	return search.begun;
}

static bool shows(const char *word, const char *key)
{
	return *key && strcasestr(word, key);
}

/* Empty unless the element holds one plain word, and none of the keys. */
static void safe_word(const struct http_client *http, const char *name, char word[WORD_MAX])
{
	const struct login *keys = &http->login;

	s3_reply__element(http, name, word, WORD_MAX);
	for (const char *c = word; *c; c++)
		if (!isascii(*c) || (!isalnum(*c) && *c != '-' && *c != '.'))
			*word = '\0';
	if (shows(word, keys->user) || shows(word, keys->password) || shows(word, keys->token))
		*word = '\0';
}

static int explain_status(long status, const char *detail, const char *object, struct error *err)
{
	if (status / 100 == 3) {
		error__set(err, ECOMM, "the store redirects to another address (%s)", detail);
		return error__cure(err,
				   "No redirect is followed. Set 'endpoint' to the bucket's own.");
	}
	if (status == 401) {
		error__set(err, ECOMM, "the store refuses the keys (%s)", detail);
		return error__cure(err, "Check the access key id and the secret key.");
	}
	if (status == 429 || (status >= 502 && status <= 504))
		return error__set(err, ECOMM, "the store is busy or out of service (%s)", detail);
	if (status / 100 == 4)
		return error__set(err, EOBJECT, "the store refuses '%s' (%s)", object, detail);
	return error__set(err, EOBJECT, "the store fails to take an object (%s)", detail);
}

int s3_reply__check(const struct http_client *http, const char *object, struct error *err)
{
	char code[WORD_MAX], region[WORD_MAX], detail[3 * WORD_MAX];

	/* The end of a multipart upload can fail after its status line has said 200. */
	if (http->status / 100 == 2 && !s3_reply__has(http, "Error"))
		return 0;
	safe_word(http, "Code", code);
	safe_word(http, "Region", region);
	snprintf(detail, sizeof(detail), "HTTP %ld%s%s%s%s", http->status, *code ? " " : "", code,
		 *region ? "; it expects " : "", region);
	for (size_t i = 0; i < ARRAY_SIZE(known_errors); i++) {
		const struct known_error *known = &known_errors[i];

		if (strcmp(code, known->code) != 0)
			continue;
		error__set(err, known->blame, "%s (%s)", known->cause, detail);
		return error__cure(err, "%s", known->cure);
	}
	return explain_status(http->status, detail, object, err);
}

int s3_reply__unmet(const struct http_client *http)
{
	char code[WORD_MAX];

	/* After the 200 that begins the end of a multipart upload, only the code tells. */
	s3_reply__element(http, "Code", code, sizeof(code));
	if (http->status == 412 || !strcmp(code, "PreconditionFailed"))
		return -EEXIST;
	if (http->status == 409 || !strcmp(code, "ConditionalRequestConflict") ||
	    !strcmp(code, "NoSuchKey"))
		return -EAGAIN;
	return http->status == 501 || !strcmp(code, "NotImplemented") ? -ENOTSUP : 0;
}
