// SPDX-License-Identifier: GPL-2.0-only
/* perfrecd-ctl status */
#include <inttypes.h>

#include "base/text.h"
#include "base/units.h"
#include "config/config_outlet.h"
#include "control/client.h"
#include "ctl/session/remote.h"
#include "ctl/session/session_print.h"

static void print_error(const json_t *upload)
{
	if (*json__string(upload, "error"))
		printf("  error: %s\n", PRINTABLE(json__string(upload, "error")));
	if (*json__string(upload, "cure"))
		printf("         %s\n", PRINTABLE(json__string(upload, "cure")));
}

static void print_upload(const json_t *upload)
{
	printf("\nUpload to %s: %s\n", PRINTABLE(json__string(upload, "url")),
	       PRINTABLE(json__string(upload, "state")));
	printf("  files: %" PRIu64 " waiting (%s), %" PRIu64 " sent (%s), %" PRIu64
	       " deleted unsent\n",
	       json__count(upload, "backlog_files"),
	       SIZE_TEXT(json__count(upload, "backlog_bytes")),
	       json__count(upload, "uploaded_files"),
	       SIZE_TEXT(json__count(upload, "uploaded_bytes")),
	       json__count(upload, "deleted_unsent"));
	print_error(upload);
}

static void print_outlet(const json_t *outlet)
{
	printf("\nSummaries to %s: %s\n", PRINTABLE(json__string(outlet, "url")),
	       PRINTABLE(json__string(outlet, "state")));
	printf("  minutes: %" PRIu64 " waiting, %" PRIu64 " sent (%s), %" PRIu64 " dropped\n",
	       json__count(outlet, "backlog_minutes"), json__count(outlet, "sent_minutes"),
	       SIZE_TEXT(json__count(outlet, "sent_bytes")),
	       json__count(outlet, "dropped_minutes"));
	if (*json__string(outlet, "dropped_because"))
		printf("  last dropped: %s\n", PRINTABLE(json__string(outlet, "dropped_because")));
	print_error(outlet);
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

	if (remote__only_name(argc, argv, false, &name, err) ||
	    control__call(ctl->socket, "status", name, NULL, &status, err))
		return -err->code;
	if (ctl->json)
		ctl__print_json(status);
	else if (name)
		session_print__details(stdout, status);
	else if (json_array_size(json_object_get(status, "sessions")))
		session_print__table(stdout, json_object_get(status, "sessions"));
	else
		puts("No sessions. 'perfrecd-ctl start' begins one.");
	if (!ctl->json && *json__string(status, "state_error"))
		printf("\nError: %s\n", PRINTABLE(json__string(status, "state_error")));
	if (!ctl->json && !name && *json__string(status, "warning"))
		printf("\nWarning: %s\n", PRINTABLE(json__string(status, "warning")));
	if (!ctl->json && json_object_get(status, "upload"))
		print_upload(json_object_get(status, "upload"));
	for (size_t i = 0; !ctl->json && i < NR_OUTLETS; i++)
		if (json_object_get(status, outlet_names[i]))
			print_outlet(json_object_get(status, outlet_names[i]));
	if (!ctl->json)
		print_failing_companions(json_object_get(status, "companions"));
	return 0;
}

VERB(status, .section = VERB_RECORDING, .arguments = "[NAME]",
     .summary = "Show the sessions, or all about one", .run = run);
