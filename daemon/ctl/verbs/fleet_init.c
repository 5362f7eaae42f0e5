// SPDX-License-Identifier: GPL-2.0-only
/* perfrecd-ctl fleet-init */
#include <inttypes.h>

#include "analyze/fleet/link.h"
#include "analyze/fleet/relay.h"
#include "analyze/fleet/schema.h"
#include "analyze/fleet/setup.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "ctl/question/broker.h"
#include "system/sandbox/sandbox.h"

#define DAY (86400 * SEC)

static int set_keep(struct option_parser *p)
{
	struct fleet_setup *setup = p->target;
	uint64_t span;

	if (units__parse_span(p->value, &span, p->err) ||
	    units__check_limit(p->value, true, p->err))
		return error__prefix(p->err, "--keep");
	if (span < DAY || span > FLEET_MAX_KEEP_DAYS * DAY)
		return error__usage(p->err, "--keep must be from 1d to %dd, as in --keep 30d",
				    FLEET_MAX_KEEP_DAYS);
	setup->keep_days = (span + DAY - 1) / DAY;
	return 0;
}

static int set_dry_run(struct option_parser *p)
{
	*(FILE **)p->field = stdout;
	return 0;
}

static const struct option_row options[] = {
	{ "--cluster NAME", option__set_text, offsetof(struct fleet_setup, cluster), 0,
	  "make Distributed tables; run it for each server of the cluster" },
	{ "--keep TIME", set_keep, 0, 0, "how long what has arrived is kept; 90d at first" },
	{ "--dry-run", set_dry_run, offsetof(struct fleet_setup, script), 0,
	  "print the statements, and change nothing" },
	{ 0 },
};

static void print_result(const struct ctl *ctl, const char *url, const struct fleet_setup *setup,
			 const struct error *not_ready)
{
	autojson json_t *result = json_pack(
		"{ss ss? si so sI sb sI sb}", "url", url, "cluster", setup->cluster,
		"schema_version", FLEET_SCHEMA_VERSION, "server_version",
		json__text(setup->server_version), "keep_days", (json_int_t)setup->keep_days,
		"expires_by_itself", setup->has_ttl, "expired_partitions",
		(json_int_t)setup->expired, "ready", !not_ready->code);

	if (ctl->json)
		ctl__print_json(result);
	else
		printf("%s: tables of version %d on ClickHouse %s, which keep %" PRIu64 " days\n",
		       url, FLEET_SCHEMA_VERSION, PRINTABLE(setup->server_version),
		       setup->keep_days);
	if (!setup->has_ttl)
		ctl__notice(
			"this server has no TTL: run fleet-init daily, to delete what has expired");
	if (not_ready->code == ENOENT)
		ctl__notice("now run the same for each other server of the cluster");
	else if (not_ready->code)
		ctl__notice("the cluster is not ready: %s", not_ready->cause);
}

static int run(const struct ctl *ctl, int argc, char **argv, struct error *err)
{
	struct fleet_setup setup = { 0 };
	struct observer nobody = { 0 };
	struct error not_ready = { 0 };
	struct fleet_link link;
	struct fleet_meta meta;

	argc = ctl__parse(ctl, &setup, argc, argv, err);
	if (argc < 0)
		return argc;
	if (setup.cluster &&
	    (!fleet__is_plain_name(setup.cluster) || strlen(setup.cluster) > URL_PATH_MAX))
		return error__usage(err, "a cluster's name has letters, digits, '_' and '-'");
	if (argc != 1)
		return error__usage(err,
				    "give one URL, such as " FLEET_SCHEME "://db1:8123/perfrecd");
	if (ctl->json && setup.script)
		return error__usage(err, "--json and --dry-run cannot share stdout");
	if (ctl__allow_fleet(ctl, argv[0], err) ||
	    fleet_link__by_relay(&link, argv[0], &nobody, err) ||
	    sandbox__enter(&(struct broker){ .answer = ctl__broker_answer }, err) ||
	    fleet__set_up(&link, &setup, err))
		return -err->code;
	if (setup.script)
		return 0;
	if (fleet__read_meta(&link, &meta, &not_ready) && !setup.cluster)
		return -(*err = not_ready).code;
	print_result(ctl, URL_WITH(FLEET_SCHEME, &link.url), &setup, &not_ready);
	return 0;
}

NAMED_VERB(fleet_init, "fleet-init", .section = VERB_ANSWERS, .arguments = "URL [--cluster NAME]",
	   .summary = "Make the tables in ClickHouse to which a fleet sends its summaries",
	   .options = options, .reaches_fleets = true, .run = run);
