// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/fleet/schema.h"

#include <inttypes.h>
#include <string.h>

#define DICTIONARY "ReplacingMergeTree(date)", "toMonday(date)", "id", "id", 1024, ""
#define BY_HOST "cityHash64(host)"

const char *const sums_kind_names[SUMS_KIND_END] = { "",      "counts", "starts",  "ends",
						     "total", "own",	"callers", "stacks" };

/* No type has a comma and a space in it. */
const struct fleet_table_type fleet_tables[NR_FLEET_TABLES] = {
	{ "texts", "id UInt64, text String", DICTIONARY },
	{ "functions", "id UInt64, kind UInt8, name String, binary String", DICTIONARY },
	{ "stacks", "id UInt64, frames Array(UInt64)", DICTIONARY },
	{ "sums",
	  "kind Enum8('counts'=1,'starts'=2,'ends'=3,'total'=4,'own'=5,'callers'=6,'stacks'=7), "
	  "seconds UInt32, start DateTime, summary UInt64, host String, pmu String, comm String, "
	  "cgroup String, labels String, members Array(String), layout UInt64, host_id UInt64, "
	  "pmu_id UInt64, comm_id UInt64, cgroup_id UInt64, labels_id UInt64, items Array(UInt64), "
	  "samples Array(UInt64), weights Array(Array(UInt64))",
	  "MergeTree", "date", "(kind, seconds, start, host)", BY_HOST, 256,
	  ", part UInt64 DEFAULT bitXor(summary, toUInt64(randConstant()))" },
	{ "parts",
	  "id UInt64, seconds UInt32, start DateTime, host String, session String, origin UInt64, "
	  "first_serial UInt64, last_serial UInt64, since UInt64, until UInt64, alone UInt8, "
	  "members Array(String), width UInt32, samples UInt64, lost UInt64",
	  "MergeTree", "date", "(start, host)", BY_HOST, 8192, "" },
	{ "meta", "version UInt32, identity UInt64, keep_days UInt32, change UInt32", "MergeTree",
	  NULL, "change", "identity", 8192, "" },
};

void fleet__write_insert(struct buf *sql, const char *database, enum fleet_table table)
{
	buf__printf(sql, "INSERT INTO `%s`.%s (", database, fleet_tables[table].name);
	for (const char *column = fleet_tables[table].columns; column;) {
		const char *next = strstr(column, ", ");

		buf__printf(sql, "%.*s%s", (int)strcspn(column, " "), column, next ? "," : "");
		column = next ? next + 2 : NULL;
	}
	buf__printf(sql, ") FORMAT RowBinary");
}

int fleet__check_version(const struct fleet_link *link, uint64_t version, struct error *err)
{
	if (version == FLEET_SCHEMA_VERSION)
		return 0;
	error__set(err, ECOMM,
		   "the tables at %s are of version %" PRIu64 ", and this perfrecd knows %d",
		   AUTHORITY(&link->url), version, FLEET_SCHEMA_VERSION);
	return error__cure(err, "Upgrade perfrecd, or use another database.");
}

struct meta_reader {
	const struct fleet_link *link;
	struct fleet_meta *meta;
};

/* A row for each server. */
static int take_meta(void *context, uint64_t count, struct fleet_row *row, struct error *err)
{
	const struct meta_reader *reader = context;
	uint64_t version, keep, today;

	(void)count;
	reader->meta->identity += fleet_row__number(row);
	version = fleet_row__number(row);
	keep = fleet_row__number(row);
	today = fleet_row__number(row);
	reader->meta->may_defer = fleet_row__number(row);
	reader->meta->first_day = MAX(reader->meta->first_day, today - MIN(keep, today - 1));
	return fleet__check_version(reader->link, version, err);
}

int fleet__read_meta(const struct fleet_link *link, struct fleet_meta *meta, struct error *err)
{
	struct fleet_reply reply = { take_meta, .context = &(struct meta_reader){ link, meta } };
	autobuf struct buf sql = { 0 };
	int ret;

	*meta = (struct fleet_meta){ 0 };
	buf__printf(&sql,
		    "SELECT count(), identity, max(version), argMax(keep_days, change), "
		    "toUInt32(today()), (SELECT count() FROM system.settings "
		    "WHERE name = 'async_insert') FROM `%s`.meta GROUP BY identity" FLEET_TOTALS,
		    link->url.path);
	ret = fleet__select(link, &sql, &reply, err);
	return ret ?: reply.rows ? 0 : fleet__explain(AUTHORITY(&link->url), "Code: 60", err);
}
