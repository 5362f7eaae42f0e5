// SPDX-License-Identifier: GPL-2.0-only
/* A fleet's address, a keys file, and a server's replies to the statements of one question. */
#include <string.h>

#include "analyze/answer/fleet_sums.h"
#include "analyze/answer/gather.h"
#include "analyze/fleet/link.h"
#include "config/login_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Each ends at a NUL. */
static const char *replies, *end;

static int replay(const struct fleet_link *link, const char *sql, struct fleet_reply *reply,
		  struct error *err)
{
	const char *text = replies;
	size_t size = strnlen(text, end - text);

	(void)link;
	(void)sql;
	replies = MIN(text + size + 1, end);
	return fleet_reply__feed(reply, text, size / 2, err) ?:
		       fleet_reply__feed(reply, text + size / 2, size - size / 2, err);
}

/* The lowest bits of shape choose a table or stacks, steps or none, and the keys. */
static void as_replies(uint8_t shape)
{
	struct query query = { .range = RANGE_ALL, .step = shape & 2 ? 60 * SEC : 0 };
	struct fleet_link link = { .url = { .host = "server", .path = "fleet" }, .run = replay };
	struct fleet_question question = { &link, &query.filter, query.range, .step = query.step };
	struct gathering gathering = { profile__new(query.step), &query,
				       .flags = PROFILE_BY_FUNCTION |
						(shape & 1 ? 0 : PROFILE_TOTALS) };
	unsigned int kinds = 1 << SUMS_OWN | 1 << (shape & 1 ? SUMS_STACKS : SUMS_CALLERS);
	struct fleet_sums sums = { 0 };
	struct error err;

	if (!fleet_question__survey(&question, &err) &&
	    !fleet_question__sum(&question, kinds, shape >> 2 & 31, &sums, &err))
		gathering__add_fleet(&gathering, &question, &sums, &err);
	buf__release(&sums.data);
	fleet_question__release(&question);
	profile__free(gathering.profile);
	gathering__release(&gathering);
}

static void as_address(const char *data, size_t size)
{
	autofree char *text = strndup(data, size);
	struct url url, again;
	struct error err;

	if (text && !fleet__parse_address(text, &url, &err) &&
	    (strpbrk(url.path, "`'\\ \r\n") || strpbrk(url.host, "@/ \r\n") ||
	     fleet__parse_address(URL_WITH(FLEET_SCHEME, &url), &again, &err)))
		abort();
}

static void as_login(const char *text, size_t size)
{
	static struct login login;
	struct error err;

	if (!login__parse(&login, "keys", text, size, &err) && strpbrk(login.token, "\r\n"))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!size)
		return 0;
	as_address((const char *)data, size);
	as_login((const char *)data, size);
	replies = (const char *)data + 1;
	end = (const char *)data + size;
	as_replies(*data);
	return 0;
}
