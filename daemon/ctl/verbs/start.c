// SPDX-License-Identifier: GPL-2.0-only
/* perfrecd-ctl start */
#include "base/text.h"
#include "control/client.h"
#include "ctl/session/command.h"
#include "ctl/session/dry_run.h"
#include "ctl/session/session_print.h"

static json_t *describe(const struct options *options, pid_t command)
{
	size_t length = 0;

	while (options->command && options->command[length])
		length++;
	return json_pack("{so so si}", "options", json__texts(options->words, options->nr_words),
			 "command", json__texts(options->command, length), "pid", command);
}

/* The command could not be run. Recordings that were there before the session must stay. */
static void take_back(const struct ctl *ctl, const json_t *status)
{
	autojson json_t *how = json_pack("{sb}", "force", true);
	autojson json_t *result = NULL;
	struct error ignored;

	control__call(ctl->socket, json__count(status, "files") ? "stop" : "remove",
		      json__string(status, "name"), how, &result, &ignored);
}

static void print(const struct ctl *ctl, const json_t *status)
{
	static const char *const notices[] = { "target_notice", "notice", "warning" };

	session_print__fallbacks(status);
	for (size_t i = 0; i < ARRAY_SIZE(notices); i++)
		if (*json__string(status, notices[i]))
			ctl__notice("%s", json__string(status, notices[i]));
	if (ctl->json)
		ctl__print_json(status);
	else
		printf("%s: recording to %s\n", PRINTABLE(json__string(status, "name")),
		       PRINTABLE(json__string(status, "directory")));
}

static int run(const struct ctl *ctl, int argc, char **argv, struct error *err)
{
	__attribute__((cleanup(command__abandon))) struct command command = { 0 };
	CLEANUP(options__free) struct options *options = NULL;
	autojson json_t *request = NULL, *status = NULL;

	if (options__parse(&options, argc, argv, err))
		return -err->code;
	if (options->output) {
		error__usage(err, "'start' does not take -o (--output)");
		return error__cure(err,
				   "The daemon writes to its state directory; 'record' takes -o.");
	}
	if (options->dry_run)
		return dry_run__print(ctl, options, err);
	if (options->command && command__hold(&command, options->command, ctl->json, err))
		return -err->code;
	request = describe(options, command.pid);
	if (!request)
		return error__oom(err);
	if (control__call(ctl->socket, "start", options->name, request, &status, err))
		return -err->code;
	if (command.pid && command__release(&command, err)) {
		take_back(ctl, status);
		return -err->code;
	}
	print(ctl, status);
	return 0;
}

VERB(start, .section = VERB_RECORDING, .arguments = "[--name NAME] OPTIONS [-- CMD...]",
     .summary = "Have the daemon begin a session",
     .notes = "  --name NAME             the session's name; one is made up without it\n",
     .options = recording_options, .run = run);
