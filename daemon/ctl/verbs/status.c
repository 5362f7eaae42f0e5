// SPDX-License-Identifier: GPL-2.0-only
/* perfrecd-ctl status */
#include <inttypes.h>

#include "base/text.h"
#include "base/units.h"
#include "config/companion_config.h"
#include "control/client.h"
#include "ctl/common/ctl.h"
#include "ctl/session/session_print.h"

static void print_files(const json_t *upload)
{
	printf("  files: %" PRIu64 " waiting (%s), %" PRIu64 " sent (%s), %" PRIu64
	       " deleted unsent\n",
	       json__count(upload, "backlog_files"),
	       SIZE_TEXT(json__count(upload, "backlog_bytes")),
	       json__count(upload, "uploaded_files"),
	       SIZE_TEXT(json__count(upload, "uploaded_bytes")),
	       json__count(upload, "deleted_unsent"));
}

static void print_minutes(const json_t *to)
{
	printf("  minutes: %" PRIu64 " waiting, %" PRIu64 " sent (%s), %" PRIu64 " dropped\n",
	       json__count(to, "backlog_minutes"), json__count(to, "sent_minutes"),
	       SIZE_TEXT(json__count(to, "sent_bytes")), json__count(to, "dropped_minutes"));
	if (*json__string(to, "dropped_because"))
		printf("  last dropped: %s\n", PRINTABLE(json__string(to, "dropped_because")));
}

static void print_destination(const json_t *to, bool takes_files)
{
	if (!to)
		return;
	printf("\n%s to %s: %s\n", takes_files ? "Upload" : "Summaries",
	       PRINTABLE(json__string(to, "url")), PRINTABLE(json__string(to, "state")));
	(takes_files ? print_files : print_minutes)(to);
	if (*json__string(to, "error"))
		printf("  error: %s\n", PRINTABLE(json__string(to, "error")));
	if (*json__string(to, "cure"))
		printf("         %s\n", PRINTABLE(json__string(to, "cure")));
}

static void print_failing_companions(const json_t *companions)
{
	const json_t *each;
	size_t i;

	json_array_foreach(companions, i, each)
		if (*json__string(each, "error"))
			printf("\nError: %s\n  It is being tried again. See the daemon's log.\n",
			       PRINTABLE(json__string(each, "error")));
}

static int run(const struct ctl *ctl, int argc, char **argv, struct error *err)
{
	autojson json_t *status = NULL;
	const char *name;

	if (ctl__parse_name(ctl, NULL, argc, argv, false, &name, err) ||
	    control__call(ctl->socket, "status", name, NULL, &status, err))
		return -err->code;
	if (ctl->json) {
		ctl__print_json(status);
		return 0;
	}
	if (name)
		session_print__details(status);
	else if (json_array_size(json_object_get(status, "sessions")))
		session_print__table(json_object_get(status, "sessions"));
	else
		puts("No sessions. 'perfrecd-ctl start' begins one.");
	if (*json__string(status, "state_error"))
		printf("\nError: %s\n", PRINTABLE(json__string(status, "state_error")));
	if (!name && *json__string(status, "warning"))
		printf("\nWarning: %s\n", PRINTABLE(json__string(status, "warning")));
	for (size_t i = 0; i < NR_DESTINATIONS; i++)
		print_destination(json_object_get(status, companion_sections[i].name),
				  i == DESTINATION_S3);
	print_failing_companions(json_object_get(status, "companions"));
	return 0;
}

VERB(status, .section = VERB_RECORDING, .arguments = "[NAME]",
     .summary = "Show the sessions, or all about one", .run = run);
