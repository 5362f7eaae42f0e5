// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/fleet/link.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"

#define SPACE " \t\r\n"
#define USUAL_DATABASE "perfrecd"

enum {
	USUAL_PORT = 8123,
	USUAL_TLS_PORT = 8443
};

/* Sequential consistency is for ClickHouse Cloud, where any server may get the next request. */
#define SETTINGS                                                                                   \
	" SETTINGS skip_unavailable_shards = 0, load_balancing = 'in_order', "                     \
	"fallback_to_stale_replicas_for_distributed_queries = 0, select_sequential_consistency = " \
	"1, "                                                                                      \
	"group_by_overflow_mode = 'throw', max_rows_to_group_by = 10000000"

bool fleet__is_address(const char *text)
{
	text += strspn(text, SPACE);
	return url__skip(&text, FLEET_SCHEME "://") || url__skip(&text, FLEET_SCHEME "s://");
}

bool fleet__is_plain_name(const char *name)
{
	return *name && !name[strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
					   "0123456789_-")];
}

/* No error repeats the text, as a URL can hold a password. */
int fleet__parse_address(const char *text, struct url *url, struct error *err)
{
	const char *rest = text + strspn(text, SPACE);
	size_t length = strcspn(rest, SPACE);
	bool one_word = !rest[length + strspn(rest + length, SPACE)];
	autofree char *word = strndup(rest, length);

	if (!word)
		return error__oom(err);
	if (strchr(text, '@')) {
		error__usage(err,
			     "a user or a password does not belong in a URL, which others see");
		return error__cure(err, "Put the lines 'user = NAME' and 'password = SECRET' in a "
					"file, and name that as the keys-file.");
	}
	rest = word;
	url->tls = url__skip(&rest, FLEET_SCHEME "s://");
	if (!one_word || (!url->tls && !url__skip(&rest, FLEET_SCHEME "://")) ||
	    !url__parse(url, rest) || (*url->path && !fleet__is_plain_name(url->path))) {
		error__usage(err,
			     "the URL must have the form " FLEET_SCHEME "://HOST:PORT/DATABASE");
		return error__cure(err, "PORT is that of the HTTP interface, and " FLEET_SCHEME
					"s:// is TLS. DATABASE has letters, digits, '_' and '-'.");
	}
	url->port = url->port ?: url->tls ? USUAL_TLS_PORT : USUAL_PORT;
	if (!*url->path)
		snprintf(url->path, sizeof(url->path), USUAL_DATABASE);
	return 0;
}

int fleet__ask(const struct fleet_link *link, const struct buf *sql, struct fleet_reply *reply,
	       struct error *err)
{
	int ret = sql->failed ? error__oom(err) : link->run(link, (char *)sql->data, reply, err);

	/* A server may give its reason and then hang up. */
	if (!ret || (ret == -ECOMM && *reply->last_words))
		ret = fleet_reply__finish(reply, AUTHORITY(&link->url), err) ?: ret;
	buf__release(&reply->line);
	return ret;
}

/* A user with readonly = 1 may not ask for settings, and gets the server's own. */
int fleet__select(const struct fleet_link *link, struct buf *sql, struct fleet_reply *reply,
		  struct error *err)
{
	struct fleet_reply fresh = *reply;
	size_t plain = sql->size;
	int ret;

	buf__printf(sql, SETTINGS);
	ret = fleet__ask(link, sql, reply, err);
	if (!sql->failed)
		sql->data[sql->size = plain] = '\0';
	if (ret != -EROFS || reply->rows)
		return ret;
	*reply = fresh;
	return fleet__ask(link, sql, reply, err);
}

bool fleet__await_replica(const struct fleet_link *link, unsigned int *tries)
{
	struct timespec pause = clock__timespec(50 * MSEC << *tries);

	if ((*tries)++ >= link->retries)
		return false;
	nanosleep(&pause, NULL);
	return true;
}
