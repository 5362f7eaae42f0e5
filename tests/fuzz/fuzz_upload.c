// SPDX-License-Identifier: GPL-2.0-only
/* What upload reads: a keys file, the servers' answers, and a sent list. */
#include <string.h>

#include "base/cleanup.h"
#include "config/login_file.h"
#include "store/sent.h"
#include "upload/pyroscope_reply.h"
#include "upload/s3_reply.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void as_keys(const char *text, size_t size)
{
	static struct login keys;
	struct error err;

	if (!login__parse_aws(&keys, "keys", text, size, "", &err) &&
	    (strpbrk(keys.user, " \r\n") || strpbrk(keys.token, " \r\n")))
		abort();
}

static void as_reply(const char *text, size_t size)
{
	static struct http_client reply = { .login = { "KEYID", "SECRET", "" } };
	struct error err;
	char id[16];

	reply.status = 200 + 100 * (long)(size % 4);
	*(char *)mempcpy(reply.body, text, MIN(size, sizeof(reply.body) - 1)) = '\0';
	s3_reply__element(&reply, "UploadId", id, sizeof(id));
	s3_reply__unmet(&reply);
	if (s3_reply__check(&reply, "object", &err) &&
	    (strstr(err.cause, reply.login.user) || strstr(err.cause, reply.login.password)))
		abort();
}

static void as_pyroscope_reply(const char *text, size_t size)
{
	static const long statuses[] = { 200, 401, 422, 500 };
	static const struct url server = { .host = "server" };
	static struct http_client client = { &server, "", .login.password = "SECRET" };
	uint64_t window_start = 0;
	struct error err;

	*(char *)mempcpy(client.body, text, MIN(size, sizeof(client.body) - 1)) = '\0';
	for (size_t i = 0; i < ARRAY_SIZE(statuses); i++) {
		client.status = statuses[i];
		if (pyroscope_reply__check(&client, &window_start, &err) &&
		    (strstr(err.cause, client.login.password) || strpbrk(err.cause, "\n\033")))
			abort();
	}
}

static void as_sent_list(const uint8_t *data, size_t size)
{
	struct stored_file file = { { 1000, 5, false }, 1, 1 };
	autosent struct sent sent = { 0 };

	sent__decode(&sent, data, size, UINT64_C(0x3131313131313131));
	if (sent__add(&sent, &file, NULL, NULL))
		return;
	sent__prune(&sent, &file, 1);
	if (!sent__has(&sent, &file))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	as_keys((const char *)data, size);
	as_reply((const char *)data, size);
	as_pyroscope_reply((const char *)data, size);
	as_sent_list(data, size);
	return 0;
}
