// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/fleet/sql.h"

#include <ctype.h>

#include "base/labels.h"

static void add_characters(struct buf *sql, const char *text, size_t size)
{
	for (const unsigned char *c = (const unsigned char *)text; size--; c++)
		buf__printf(sql, isascii(*c) && isalnum(*c) ? "%c" : "\\x%02X", *c);
}

void sql__text(struct buf *sql, const char *text, size_t size)
{
	buf__printf(sql, "'");
	add_characters(sql, text, size);
	buf__printf(sql, "'");
}

static void add_any(struct buf *sql, const struct strings *items,
		    void (*add)(struct buf *sql, const char *item))
{
	for (size_t i = 0; i < items->count; i++) {
		buf__printf(sql, i ? " OR " : " AND (");
		add(sql, items->items[i]);
	}
	buf__printf(sql, "%s", items->count ? ")" : "");
}

static void add_host(struct buf *sql, const char *host)
{
	buf__printf(sql, "positionCaseInsensitive(concat(host, '.'), '");
	add_characters(sql, host, strlen(host));
	buf__printf(sql, ".') = 1");
}

void sql__hosts(struct buf *sql, const struct filter *filter)
{
	add_any(sql, &filter->hosts, add_host);
}

static void add_comm(struct buf *sql, const char *comm)
{
	buf__printf(sql, "comm IN (");
	sql__text(sql, comm, strlen(comm));
	buf__printf(sql, ", ");
	sql__text(sql, comm, strnlen(comm, COMM_LENGTH));
	buf__printf(sql, ")");
}

static void add_cgroup(struct buf *sql, const char *wanted)
{
	size_t length;
	const char *path = cgroup__bare_path(wanted, &length);

	buf__printf(sql, "(position(cgroup, '/') = 1 AND position(concat(cgroup, '/'), '/");
	add_characters(sql, path, length);
	buf__printf(sql, "%s') %s)", length ? "/" : "", *wanted == '/' ? "= 1" : "> 0");
}

static size_t key_length(const char *pair)
{
	return strcspn(pair, "=") + 1;
}

static void add_label(struct buf *sql, const char *pair)
{
	buf__printf(sql, "position(concat('\\n', labels), '\\n");
	add_characters(sql, pair, strlen(pair));
	buf__printf(sql, pair[key_length(pair)] ? "\\n') > 0" : "') = 0");
}

/* The values of one key are alternatives. */
static void add_labels(struct buf *sql, const struct strings *pairs)
{
	for (size_t i = 0; i < pairs->count; i++) {
		size_t length = key_length(pairs->items[i]), first = 0;

		while (strncmp(pairs->items[first], pairs->items[i], length) != 0)
			first++;
		for (size_t other = i; first == i && other < pairs->count; other++) {
			if (strncmp(pairs->items[other], pairs->items[i], length) != 0)
				continue;
			buf__printf(sql, other == i ? " AND (" : " OR ");
			add_label(sql, pairs->items[other]);
		}
		buf__printf(sql, "%s", first == i ? ")" : "");
	}
}

void sql__keys(struct buf *sql, const struct filter *filter)
{
	add_any(sql, &filter->comms, add_comm);
	add_any(sql, &filter->cgroups, add_cgroup);
	add_labels(sql, &filter->labels);
}

/* Looks for the runs of plain characters, up to the first bracket or backslash. */
static void add_glob(struct buf *sql, const char *glob)
{
	buf__printf(sql, "(1");
	for (size_t length; (length = strcspn(glob += strspn(glob, "*?"), "*?[\\"));
	     glob += length) {
		buf__printf(sql, " AND position(name, ");
		sql__text(sql, glob, length);
		buf__printf(sql, ") > 0");
	}
	buf__printf(sql, ")");
}

void sql__functions(struct buf *sql, const struct filter *filter)
{
	add_any(sql, &filter->functions, add_glob);
}
