// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/fleet/sql.h"

#include <ctype.h>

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

/* Looks for the runs of plain characters, up to the first bracket or backslash. More may pass. */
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

/* What dimension__matches() does. */
static void add_match(struct buf *sql, enum dimension_id id, const char *item)
{
	const char *column = dimensions[id].column, *path;
	size_t length = strlen(item);

	switch (dimensions[id].rule) {
	case MATCH_HOST:
		buf__printf(sql, "positionCaseInsensitive(concat(%s, '.'), '", column);
		add_characters(sql, item, length);
		buf__printf(sql, ".') = 1");
		break;
	case MATCH_CGROUP:
		path = cgroup__bare_path(item, &length);
		buf__printf(sql, "(position(%1$s, '/') = 1 AND position(concat(%1$s, '/'), '/",
			    column);
		add_characters(sql, path, length);
		buf__printf(sql, "%s') %s)", length ? "/" : "", *item == '/' ? "= 1" : "> 0");
		break;
	case MATCH_LABEL:
		buf__printf(sql, "position(concat('\\n', %s), '\\n", column);
		add_characters(sql, item, length);
		buf__printf(sql, strcspn(item, "=") + 1 < length ? "\\n') > 0" : "') = 0");
		break;
	case MATCH_GLOB:
		add_glob(sql, item);
		break;
	default:
		buf__printf(sql, "%s IN (", column);
		sql__text(sql, item, length);
		buf__printf(sql, ", ");
		sql__text(sql, item,
			  dimensions[id].rule == MATCH_COMM ? MIN(length, COMM_LENGTH) : length);
		buf__printf(sql, ")");
	}
}

void sql__filter(struct buf *sql, const struct filter *filter, enum dimension_id id)
{
	const struct strings *list = &filter->lists[id];

	for (size_t i = 0; i < list->count; i++) {
		const char *item = list->items[i];

		if (filter__alternative(filter, id, item, 0) != i)
			continue;
		for (size_t at = i; at < list->count;
		     at = filter__alternative(filter, id, item, at + 1)) {
			buf__printf(sql, at == i ? " AND (" : " OR ");
			add_match(sql, id, list->items[at]);
		}
		buf__printf(sql, ")");
	}
}
