// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/fleet/reply.h"

#include <ctype.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/text.h"

#define CODE "Code: "
#define MAX_QUOTED 300

/* The end of the line is a tab too. */
static void end_field(struct fleet_row *row)
{
	row->bad |= *row->at != '\t';
	row->at += !row->bad;
}

static uint64_t read_digits(struct fleet_row *row)
{
	uint64_t number = 0;

	row->bad |= !isdigit((unsigned char)*row->at);
	for (; !row->bad && isdigit((unsigned char)*row->at); row->at++)
		row->bad = __builtin_mul_overflow(number, 10, &number) ||
			   __builtin_add_overflow(number, *row->at - '0', &number);
	return number;
}

uint64_t fleet_row__number(struct fleet_row *row)
{
	uint64_t number = read_digits(row);

	end_field(row);
	return row->bad ? 0 : number;
}

static int hex_digit(char c)
{
	return c >= '0' && c <= '9' ? c - '0' : c >= 'A' && c <= 'F' ? c - 'A' + 10 : -1;
}

const char *fleet_row__text(struct fleet_row *row, size_t *size)
{
	char *text = row->at, *out = text;

	for (; !row->bad && hex_digit(row->at[0]) >= 0 && hex_digit(row->at[1]) >= 0; row->at += 2)
		*out++ = (char)(hex_digit(row->at[0]) * 16 + hex_digit(row->at[1]));
	end_field(row);
	if (size)
		*size = row->bad ? 0 : out - text;
	if (row->bad)
		return "";
	*out = '\0';
	return text;
}

static bool skip(struct fleet_row *row, char c)
{
	bool found = !row->bad && *row->at == c;

	row->at += found;
	return found;
}

size_t fleet_row__numbers(struct fleet_row *row, struct buf *out)
{
	out->size = 0;
	row->bad = !skip(row, '[');
	if (!skip(row, ']')) {
		do
			buf__add_u64(out, read_digits(row));
		while (skip(row, ','));
		row->bad = !skip(row, ']');
	}
	end_field(row);
	return row->bad || out->failed ? 0 : out->size / sizeof(uint64_t);
}

static void keep_words(struct fleet_reply *reply, const void *data, size_t size)
{
	size_t used = strlen(reply->last_words);

	reply->state = REPLY_SPOILED;
	size = MIN(size, sizeof(reply->last_words) - 1 - used);
	if (size)
		*(char *)mempcpy(reply->last_words + used, data, size) = '\0';
}

/* The line is in reply->line, with its line break. */
static int take_line(struct fleet_reply *reply, struct error *err)
{
	size_t size = TAKE(reply->line.size, 0);
	char *line = (char *)reply->line.data;
	struct fleet_row row = { line, false };
	uint64_t count;
	int ret = 0;

	if (size == 1 && reply->state == REPLY_ROWS && reply->take) {
		reply->state = REPLY_TOTALS;
		return 0;
	}
	/* An error's text is in no row, as hex has no such letters. */
	line[size] = '\0';
	if (!reply->take || reply->state == REPLY_WHOLE ||
	    strspn(line, "0123456789ABCDEF[],\t\n") != size) {
		const char *code = strstr(line, CODE) ?: line;

		keep_words(reply, code, strlen(code));
		return 0;
	}
	line[size - 1] = '\t';
	count = fleet_row__number(&row);
	if (reply->state == REPLY_TOTALS) {
		reply->total = count;
		reply->state = row.bad ? REPLY_SPOILED : REPLY_WHOLE;
		return 0;
	}
	reply->rows++;
	reply->sum += count;
	if (!row.bad)
		ret = reply->take(reply->context, count, &row, err);
	if (row.bad || (!ret && row.at != line + size))
		reply->state = REPLY_SPOILED;
	return row.bad ? 0 : ret;
}

int fleet_reply__feed(struct fleet_reply *reply, const void *data, size_t size, struct error *err)
{
	const char *at = data, *end = at + size;
	int ret = 0;

	while (!ret && at < end && reply->state != REPLY_SPOILED) {
		const char *stop = memchr(at, '\n', end - at);
		size_t length = (stop ? stop + 1 : end) - at;

		buf__add(&reply->line, at, length);
		at += length;
		if (!buf__reserve(&reply->line, 1))
			return error__oom(err);
		if (reply->line.size > FLEET_LINE_MAX)
			reply->state = REPLY_SPOILED;
		else if (stop)
			ret = take_line(reply, err);
	}
	if (reply->state == REPLY_SPOILED)
		keep_words(reply, at, end - at);
	return ret;
}

int fleet_reply__finish(struct fleet_reply *reply, const char *server, struct error *err)
{
	if (reply->state != REPLY_SPOILED && reply->line.size)
		keep_words(reply, reply->line.data, reply->line.size);
	if (reply->take ? reply->state == REPLY_WHOLE &&
				  (reply->may_be_cut || reply->sum == reply->total) :
			  reply->state == REPLY_ROWS)
		return 0;
	if (fleet__explain(server, reply->last_words, err))
		return -err->code;
	error__set(err, ECOMM, "the reply of %s broke off, or is not ClickHouse's", server);
	return error__cure(err, "Ask again. The URL must name the port of its HTTP interface.");
}

#define WRONG_LOGIN "refuses the user or the password", "Check them in the 'keys-file'.", ECOMM
#define NO_TABLES                   \
	"lacks the fleet's tables", \
		"Run 'perfrecd-ctl fleet-init URL'; in a cluster, for each server.", ENOENT
#define READ_ONLY \
	"is read-only, or is so for this user", "To send, the user needs INSERT and SELECT.", EROFS
#define FULL "has a full disk", "Give it more space. The hosts keep what it has not taken.", ECOMM
#define NO_KEEPER \
	"has no ZooKeeper or Keeper", "Replicas need one, under <zookeeper> in its config.", ECOMM
#define SHARD_DOWN \
	"cannot reach another server of its cluster", "Its log says which. All must run.", ECOMM

/* Their texts hold sizes and times, which would make each try's error a new one. */
static const struct known_code {
	unsigned int code;
	const char *cause, *cure;
	int error;
} known_codes[] = {
	{ 32, SHARD_DOWN },
	{ 60, NO_TABLES },
	{ 81, NO_TABLES },
	{ 158, "finds too many rows", "Narrow the range, or add a filter.", E2BIG },
	{ 159, "has run out of time", "Raise max_execution_time, or ask for less.", ECOMM },
	{ 164, READ_ONLY },
	{ 192, WRONG_LOGIN },
	{ 193, WRONG_LOGIN },
	{ 194, WRONG_LOGIN },
	{ 195, "refuses this user from this address", "Allow it in the user's networks.", ECOMM },
	{ 202, "is busy with too many queries", "", ECOMM },
	{ 209, SHARD_DOWN },
	{ 210, SHARD_DOWN },
	{ 241, "has run out of memory", "Raise max_memory_usage, or ask for less.", ECOMM },
	{ 225, NO_KEEPER },
	{ 242, "has a replica that is read-only", "Check that it reaches ZooKeeper or Keeper.",
	  ECOMM },
	{ 243, FULL },
	{ 252, "gets inserts faster than it merges them", "Raise 'interval' on the hosts.", ECOMM },
	{ 279, SHARD_DOWN },
	{ 369, "has a shard whose replicas all lag", "See absolute_delay in their system.replicas.",
	  ECOMM },
	{ 452, "does not let this user change a setting",
	  "Its log says which. Lift that constraint.", EROFS },
	{ 497, "denies this user a right", "To ask, it needs SELECT; to send, INSERT too.", ECOMM },
	{ 516, WRONG_LOGIN },
};

int fleet__explain(const char *server, const char *words, struct error *err)
{
	const char *message = strstr(words, CODE);
	char line[MAX_QUOTED];
	unsigned long code;

	if (!message || !isdigit((unsigned char)message[strlen(CODE)]))
		return 0;
	code = strtoul(message + strlen(CODE), NULL, 10);
	if (strstr(message, "No space left on device"))
		code = 243;
	else if (code == 279 && strstr(message, "There is no table"))
		code = 60;
	for (const struct known_code *known = known_codes;
	     known < known_codes + ARRAY_SIZE(known_codes); known++) {
		if (known->code != code)
			continue;
		error__set(err, known->error, "%s %s (code %lu)", server, known->cause, code);
		return error__cure(err, "%s", known->cure);
	}
	message = strstr(message, "Exception: ") ? strstr(message, "Exception: ") + 11 : "";
	snprintf(line, sizeof(line), "%.*s", (int)strcspn(message, "\r\n"), message);
	return error__set(err, ECOMM, "%s fails with code %lu%s%s", server, code, *line ? ": " : "",
			  PRINTABLE(line));
}
