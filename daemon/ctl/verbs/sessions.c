// SPDX-License-Identifier: GPL-2.0-only
/* The verbs that have the daemon do one thing to one session. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "control/client.h"
#include "ctl/common/ctl.h"
#include "ctl/session/session_print.h"

#define LONGEST_AFTER (86400 * SEC)

/* Sends the verb with what its options put in the request, and prints the reply. */
static int call(const struct ctl *ctl, int argc, char **argv, struct error *err)
{
	autojson json_t *request = json_object(), *reply = NULL;
	const char *name;

	if (ctl__parse_name(ctl, request, argc, argv, true, &name, err) ||
	    control__call(ctl->socket, ctl->verb->name, name, request, &reply, err))
		return -err->code;
	(ctl->json ? ctl__print_json : ctl->verb->print)(reply);
	return 0;
}

static void print_state(const json_t *status)
{
	printf("%s: %s\n", PRINTABLE(json__string(status, "name")),
	       PRINTABLE(json__string(status, "state")));
}

VERB(pause, .section = VERB_RECORDING, .arguments = "NAME",
     .summary = "Stop sampling, but keep the session", .run = call, .print = print_state);

VERB(resume, .section = VERB_RECORDING, .arguments = "NAME",
     .summary = "Go on sampling after a pause", .run = call, .print = print_state);

/* The path alone, for scripts. */
static void print_file(const json_t *status)
{
	if (*json__string(status, "file"))
		puts(PRINTABLE(json__string(status, "file")));
	else
		ctl__notice("'%s' had nothing to seal", json__string(status, "name"));
}

VERB(rotate, .section = VERB_RECORDING, .arguments = "NAME",
     .summary = "Seal a session's open file, and print its path", .run = call, .print = print_file);

static int add_to_request(struct option_parser *p, const char *key, json_t *value)
{
	return json_object_set_new(p->target, key, value) ? error__oom(p->err) : 0;
}

static int set_after(struct option_parser *p)
{
	uint64_t after;

	if (units__parse_span(p->value, &after, p->err))
		return option__blame(p, -EINVAL);
	if (after > LONGEST_AFTER)
		return error__usage(p->err, "--after may be a day at most");
	return add_to_request(p, "after_ns", json_integer((json_int_t)after));
}

static const struct option_row snapshot_options[] = {
	{ "--after TIME", set_after, 0, 0, "also take in what follows for this long" },
	{ 0 },
};

VERB(snapshot, .section = VERB_RECORDING, .arguments = "NAME [--after TIME]",
     .summary = "Write a flight recorder's memory to a file, and print its path",
     .options = snapshot_options, .run = call, .print = print_file);

static void print_totals(const json_t *status)
{
	session_print__totals(stdout, status);
}

VERB(stop, .section = VERB_RECORDING, .arguments = "NAME",
     .summary = "End a session and seal its last file", .run = call, .print = print_totals);

static void print_removed(const json_t *result)
{
	uint64_t deleted = json__count(result, "deleted_files");

	printf("%s: removed; %" PRIu64 " file%s deleted, %s\n",
	       PRINTABLE(json__string(result, "name")), deleted, deleted == 1 ? "" : "s",
	       SIZE_TEXT(json__count(result, "deleted_bytes")));
}

static int set_force(struct option_parser *p)
{
	return add_to_request(p, "force", json_true());
}

static int keep_files(struct option_parser *p)
{
	return add_to_request(p, "keep_files", json_true());
}

static const struct option_row remove_options[] = {
	{ "-f, --force", set_force, 0, 0, "stop the session if it is running" },
	{ "--keep-recordings", keep_files, 0, 0,
	  "leave its files; the daemon will no longer expire them" },
	{ 0 },
};

VERB(remove, .section = VERB_RECORDING, .arguments = "NAME",
     .summary = "Forget a stopped session, and delete its files", .options = remove_options,
     .run = call, .print = print_removed);
