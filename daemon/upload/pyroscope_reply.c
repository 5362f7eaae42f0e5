// SPDX-License-Identifier: GPL-2.0-only
/*
 * /ingest answers 422 for an outage behind it as it does for a bad profile. Only the name of an
 * RPC code within the message tells them apart.
 */
#include "upload/pyroscope_reply.h"

#include <string.h>
#include <time.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/json.h"

#define BAD_PROFILE "invalid_argument: "
#define WINDOW_STARTS "ingestion window starts at "

/* What comes before the code can hold a request's id, which would make each try's error new. */
static char *find_code(char *message)
{
	static const char *const codes[] = { BAD_PROFILE,     "resource_exhausted: ",
					     "unavailable: ", "deadline_exceeded: ",
					     "canceled: ",    "internal: " };
	char *first = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(codes); i++) {
		char *found = strstr(message, codes[i]);

		first = found && (!first || found < first) ? found : first;
	}
	return first ?: message;
}

/* A series' labels come before the reason, and would leave no room for it. */
static void cut_labels(char *message)
{
	char *first = strstr(message, "'{"), *last = NULL;

	for (char *at = first; at && (at = strstr(at, "}'")); at++)
		last = at;
	if (last)
		memmove(first + 2, last, strlen(last) + 1);
}

/* Go prints a time as "2026-03-01 14:00:00.25 +0000 UTC". */
static void read_window(const char *message, uint64_t *window_start)
{
	const char *at = strstr(message, WINDOW_STARTS);
	struct tm date = { 0 }, zone = { 0 };
	time_t seconds;

	at = at ? strptime(at + strlen(WINDOW_STARTS), "%Y-%m-%d %H:%M:%S", &date) : NULL;
	if (!at || !strptime(at + strspn(at, ".0123456789"), " %z", &zone))
		return;
	seconds = timegm(&date) - zone.tm_gmtoff;
	if (seconds > 0 && seconds <= UINT32_MAX)
		*window_start = seconds * SEC;
}

int pyroscope_reply__out_of_window(const struct http_client *client, struct error *err)
{
	return error__set(err, EPROFILE,
			  "%s finds them too old, or too new: see its reject_older_than, and both "
			  "clocks",
			  AUTHORITY(client->server));
}

static int explain_refusal(const struct http_client *client, char *message, uint64_t *window_start,
			   struct error *err)
{
	const char *server = AUTHORITY(client->server);
	bool for_good;
	char words[400];

	message = find_code(message);
	cut_labels(message);
	for_good = !strncmp(message, BAD_PROFILE, strlen(BAD_PROFILE));
	if (for_good && strstr(message, "outside of ingestion window")) {
		read_window(message, window_start);
		return pyroscope_reply__out_of_window(client, err);
	}
	http_client__quote(client, *message == '<' ? "" : message, words, sizeof(words));
	return error__set(err, for_good ? EPROFILE : ECOMM, "%s %s (HTTP %ld)%s%s", server,
			  for_good ? "refuses them" : "takes no profile now", client->status,
			  *words ? ": " : "", words);
}

static int explain_stranger(const struct http_client *client, struct error *err)
{
	error__set(err, ECOMM, "%s does not answer as Pyroscope does (HTTP %ld)",
		   AUTHORITY(client->server), client->status);
	return error__cure(err, "Check the 'url'. It is the server's address, without /ingest.");
}

int pyroscope_reply__check(const struct http_client *client, uint64_t *window_start,
			   struct error *err)
{
	autojson json_t *reply = json_loads(client->body, 0, NULL);
	const char *told = json__string(reply, "message");
	autofree char *message = strdup(*told ? told : client->body);
	long status = client->status;

	if (!message)
		return error__set(err, ECOMM, "out of memory");
	/* A success has no words. A login page may well say 200, and keep nothing. */
	if (status / 100 == 2)
		return client->body[strspn(client->body, "{} \r\n")] ?
			       explain_stranger(client, err) :
			       0;
	if (status == 404 || status == 405)
		return explain_stranger(client, err);
	if (status == 413)
		return error__set(err, EPROFILE, "%s takes no request of their size (HTTP 413)",
				  AUTHORITY(client->server));
	if (status == 401 && strstr(message, "no org id")) {
		error__set(err, ECOMM, "%s asks for a tenant", AUTHORITY(client->server));
		return error__cure(err, "Set 'tenant' in [pyroscope].");
	}
	if (status == 400 || status == 422)
		return explain_refusal(client, message, window_start, err);
	return http_client__explain(client, err);
}
