// SPDX-License-Identifier: GPL-2.0-only
/* perfrecd-ctl remove */
#include <getopt.h>
#include <inttypes.h>

#include "base/units.h"
#include "control/client.h"
#include "ctl/session/remote.h"

static int run(const struct ctl *ctl, int argc, char **argv, struct error *err)
{
	static const struct option options[] = { { "force", no_argument, NULL, 'f' },
						 { "keep-recordings", no_argument, NULL, 'k' },
						 { 0 } };
	autojson json_t *request = json_object(), *result = NULL;
	const char *name;
	uint64_t deleted;
	int option;

	while ((option = getopt_long(argc, argv, ":f", options, NULL)) != -1) {
		if (option != 'f' && option != 'k')
			return ctl__bad_option(option, argv, err);
		if (json_object_set_new(request, option == 'f' ? "force" : "keep_files",
					json_true()))
			return error__oom(err);
	}
	if (remote__take_name(argc, argv, true, &name, err) ||
	    control__call(ctl->socket, "remove", name, request, &result, err))
		return -err->code;
	deleted = json__count(result, "deleted_files");
	if (ctl->json)
		ctl__print_json(result);
	else
		printf("%s: removed; %" PRIu64 " file%s deleted, %s\n", name, deleted,
		       deleted == 1 ? "" : "s", SIZE_TEXT(json__count(result, "deleted_bytes")));
	return 0;
}

VERB(remove, .section = VERB_RECORDING, .arguments = "NAME",
     .summary = "Forget a stopped session, and delete its files",
     .help = "  -f, --force     stop the session if it is running\n"
	     "  --keep-recordings\n"
	     "                  leave its files; the daemon will no longer expire them\n",
     .run = run);
