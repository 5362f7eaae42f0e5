// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/fleet/setup.h"

#include <inttypes.h>
#include <stdarg.h>
#include <sys/random.h>

#include "analyze/fleet/schema.h"
#include "analyze/query/query.h"

/* TTL came with 19.6, and the dropping of whole parts with 19.14. */
#define FIRST_WITH_TTL 20
#define FIRST_WITH_SYNC 21
#define SYNC_SETTINGS "fsync_after_insert = 1, fsync_part_directory = 1"

struct setting_up {
	const struct fleet_link *link;
	struct fleet_setup *setup;
	const char *database;
	const char *local; /* ends the name of a table that holds rows */
	char replica[300]; /* this server's name, if the cluster has replicas */
	uint64_t shard;
	bool can_sync;
	uint64_t numbers[4];
	struct strings texts;
	struct error *err;
};

static printf_like(2, 3) int execute(struct setting_up *up, const char *fmt, ...)
{
	autobuf struct buf sql = { 0 };
	char text[2048];
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	if (up->setup->script) {
		fprintf(up->setup->script, "%s;\n", text);
		return 0;
	}
	buf__printf(&sql, "%s", text);
	return fleet__ask(up->link, &sql, &(struct fleet_reply){ 0 }, up->err);
}

static int take_row(void *context, uint64_t count, struct fleet_row *row, struct error *err)
{
	struct setting_up *up = context;

	(void)count;
	if (strings__add(&up->texts, fleet_row__text(row, NULL)) < 0)
		return error__oom(err);
	for (size_t i = 0; *row->at && i < ARRAY_SIZE(up->numbers); i++)
		up->numbers[i] = fleet_row__number(row);
	return 0;
}

/* Groups rows by a text. Leaves all the texts, and the last row's numbers, which follow commas. */
static printf_like(4, 5) int look_up(struct setting_up *up, const char *text, const char *numbers,
				     const char *from, ...)
{
	autobuf struct buf sql = { 0 };
	char tail[1024];
	va_list args;

	va_start(args, from);
	vsnprintf(tail, sizeof(tail), from, args);
	va_end(args);
	strings__release(&up->texts);
	memset(up->numbers, 0, sizeof(up->numbers));
	buf__printf(&sql,
		    "SELECT count(), hex(materialize(%s)) AS t%s FROM %s GROUP BY t" FLEET_TOTALS,
		    text, numbers, tail);
	return fleet__ask(up->link, &sql, &(struct fleet_reply){ take_row, .context = up },
			  up->err);
}

static int check_cluster(struct setting_up *up)
{
	const char *cluster = up->setup->cluster, *server = AUTHORITY(&up->link->url);

	if (look_up(up, "cluster", ", max(replica_num)", "system.clusters WHERE cluster = '%s'",
		    cluster))
		return -up->err->code;
	if (!up->texts.count) {
		error__set(up->err, ENOENT, "%s knows no cluster '%s'", server, cluster);
		return error__cure(up->err,
				   "It must be under remote_servers in the server's config.");
	}
	if (up->numbers[0] == 1)
		return 0;
	if (look_up(up, "hostName()", ", min(shard_num), max(shard_num)",
		    "system.clusters WHERE cluster = '%s' AND is_local", cluster))
		return -up->err->code;
	if (!up->texts.count || up->numbers[0] != up->numbers[1]) {
		error__set(up->err, ENOENT, "%s is not a replica of one shard of the cluster '%s'",
			   server, cluster);
		return error__cure(up->err, "Run it for each replica. In its system.clusters, one "
					    "shard must have is_local.");
	}
	snprintf(up->replica, sizeof(up->replica), "%.*s:%u",
		 (int)strcspn(*up->texts.items, "'\\/"), *up->texts.items, up->link->url.port);
	up->shard = up->numbers[0];
	if (look_up(up, "name", "",
		    "system.tables WHERE database = '%s' AND name LIKE '%%local' AND engine NOT "
		    "LIKE 'Replicated%%' AND engine NOT LIKE 'Shared%%'",
		    up->database))
		return -up->err->code;
	if (!up->texts.count)
		return 0;
	error__set(up->err, EEXIST,
		   "the cluster '%s' has replicas, but the tables at %s are not replicated",
		   cluster, server);
	return error__cure(up->err,
			   "Convert them as ClickHouse's manual says, or use another database.");
}

/* Tables of the other shape would have their rows hidden. */
static int check_shape(struct setting_up *up)
{
	const char *cluster = up->setup->cluster;
	bool distributed;
	char engine[300];

	if (look_up(up, "engine_full", "", "system.tables WHERE database = '%s' AND name = 'meta'",
		    up->database))
		return -up->err->code;
	if (!up->texts.count)
		return 0;
	distributed = !strncmp(*up->texts.items, "Distributed", strlen("Distributed"));
	snprintf(engine, sizeof(engine), "Distributed('%s',", cluster ?: "");
	if (cluster ? strstr(*up->texts.items, engine) != NULL : !distributed)
		return 0;
	error__set(up->err, EEXIST, "the database '%s' was made %s", up->database,
		   !distributed ? "for one server" :
		   cluster	? "for another cluster" :
				  "for a cluster");
	return error__cure(up->err,
			   "Give --cluster as it was given then, or use another database.");
}

static int make_local_table(struct setting_up *up, const struct fleet_table_type *table,
			    const char *ttl)
{
	const char *version = strchr(table->engine, '(');
	char partition[64] = "", engine[1024];

	if (table->partition)
		snprintf(partition, sizeof(partition), " PARTITION BY %s", table->partition);
	snprintf(engine, sizeof(engine),
		 "Replicated%.*s('/clickhouse/perfrecd/%s/%s/%" PRIu64 "/%s', '%s'%s%s",
		 (int)strcspn(table->engine, "("), table->engine, up->setup->cluster ?: "",
		 up->database, up->shard, table->name, up->replica, version ? ", " : "",
		 version ? version + 1 : ")");
	return execute(up,
		       "CREATE TABLE IF NOT EXISTS `%s`.%s%s (date Date DEFAULT today(), %s%s) "
		       "ENGINE = %s%s ORDER BY %s%s SETTINGS index_granularity = %u%s%s",
		       up->database, table->name, up->local, table->columns, table->derived,
		       *up->replica ? engine : table->engine, partition, table->order, ttl,
		       table->granularity, *ttl ? ", ttl_only_drop_parts = 1" : "",
		       up->can_sync ? ", " SYNC_SETTINGS : "");
}

static void write_ttl(const struct setting_up *up, const struct fleet_table_type *table,
		      uint64_t days, char ttl[64])
{
	*ttl = '\0';
	if (table->partition && up->setup->has_ttl)
		snprintf(ttl, 64, " TTL date + toIntervalDay(%" PRIu64 ")",
			 days + FLEET_SLACK_DAYS);
}

/* A new replica must begin with the TTL that the others have. kept is 0 if there are no tables. */
static int make_table(struct setting_up *up, const struct fleet_table_type *table, uint64_t kept)
{
	char ttl[64];
	int ret;

	write_ttl(up, table, kept ?: up->setup->keep_days, ttl);
	ret = make_local_table(up, table, ttl);
	write_ttl(up, table, up->setup->keep_days, ttl);
	/* Also for tables from before the server had these. */
	ret = ret   ?:
		      look_up(up, "engine_full", "",
			      "system.tables WHERE database = '%s' AND name = '%s%s'", up->database,
			      table->name, up->local);
	if (!ret && up->texts.count && !strstr(*up->texts.items, ttl))
		ret = execute(up, "ALTER TABLE `%s`.%s%s MODIFY%s", up->database, table->name,
			      up->local, ttl);
	if (!ret && up->texts.count && up->can_sync &&
	    !strstr(*up->texts.items, "fsync_after_insert"))
		ret = execute(up, "ALTER TABLE `%s`.%s%s MODIFY SETTING " SYNC_SETTINGS,
			      up->database, table->name, up->local);
	if (ret || !up->setup->cluster)
		return ret;
	return execute(up,
		       "CREATE TABLE IF NOT EXISTS `%s`.%s AS `%s`.%s%s "
		       "ENGINE = Distributed('%s', '%s', '%s%s', %s)",
		       up->database, table->name, up->database, table->name, up->local,
		       up->setup->cluster, up->database, table->name, up->local, table->shard);
}

static int expire(struct setting_up *up, const struct fleet_table_type *table)
{
	int ret = look_up(up, "partition_id", "",
			  "(SELECT partition_id FROM system.parts WHERE active AND database = '%s' "
			  "AND table = '%s%s' GROUP BY partition_id "
			  "HAVING max(max_date) < today() - %" PRIu64 ")",
			  up->database, table->name, up->local,
			  up->setup->keep_days + FLEET_SLACK_DAYS);

	for (size_t i = 0; !ret && i < up->texts.count; i++, up->setup->expired++)
		ret = execute(up, "ALTER TABLE `%s`.%s%s DROP PARTITION ID '%lu'", up->database,
			      table->name, up->local, strtoul(up->texts.items[i], NULL, 10));
	return ret;
}

/* A new replica first takes the others' meta, so that it keeps their identity and their days. */
static int make_database(struct setting_up *up)
{
	int ret = execute(up, "CREATE DATABASE IF NOT EXISTS `%s`", up->database);

	if (ret || !*up->replica)
		return ret;
	return make_local_table(up, &fleet_tables[FLEET_META], "") ?:
		       execute(up, "SYSTEM SYNC REPLICA `%s`.meta_local", up->database);
}

/* The row of meta comes last, so that nothing is sent to tables that are half made. */
static int make_tables(struct setting_up *up)
{
	struct fleet_setup *setup = up->setup;
	int ret = look_up(up, "''",
			  ", max(version), min(identity), argMax(keep_days, change), max(change)",
			  "`%s`.meta%s", up->database, up->local);
	uint64_t identity = up->numbers[1], kept = up->numbers[2], change = up->numbers[3];

	if (ret ? ret != -ENOENT : change && fleet__check_version(up->link, *up->numbers, up->err))
		return -up->err->code;
	setup->keep_days = setup->keep_days ?: kept ?: FLEET_DEFAULT_KEEP_DAYS;
	if (!change && getrandom(&identity, sizeof(identity), 0) < 0)
		return error__errno(up->err, errno, "cannot get a random number");
	for (size_t i = 0; i < NR_FLEET_TABLES; i++)
		if (make_table(up, &fleet_tables[i], kept))
			return -up->err->code;
	ret = setup->keep_days == kept ?
		      0 :
		      execute(up,
			      "INSERT INTO `%s`.meta%s (version, identity, keep_days, change) "
			      "VALUES (%d, %" PRIu64 ", %" PRIu64 ", %" PRIu64 ")",
			      up->database, up->local, FLEET_SCHEMA_VERSION, identity,
			      setup->keep_days, change + 1);
	for (size_t i = 0; !ret && !setup->has_ttl && i < FLEET_META; i++)
		ret = expire(up, &fleet_tables[i]);
	return ret;
}

int fleet__set_up(const struct fleet_link *link, struct fleet_setup *setup, struct error *err)
{
	struct setting_up up = { link, setup, link->url.path, setup->cluster ? "_local" : "",
				 .err = err };
	int ret = look_up(&up, "version()", "", "system.one");

	snprintf(setup->server_version, sizeof(setup->server_version), "%s",
		 up.texts.count ? *up.texts.items : "");
	setup->has_ttl = strtoul(setup->server_version, NULL, 10) >= FIRST_WITH_TTL;
	up.can_sync = strtoul(setup->server_version, NULL, 10) >= FIRST_WITH_SYNC;
	if (!ret && setup->cluster)
		ret = check_cluster(&up);
	ret = ret ?: check_shape(&up) ?: make_database(&up) ?: make_tables(&up);
	strings__release(&up.texts);
	return ret;
}
