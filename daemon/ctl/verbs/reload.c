// SPDX-License-Identifier: GPL-2.0-only
/* perfrecd-ctl reload */
#include "base/text.h"
#include "control/client.h"
#include "ctl/common/ctl.h"

static void print_changes(json_t *changes)
{
	autojson json_t *notes = json_incref(json_object_get(changes, "notes"));
	const json_t *names, *name;
	const char *change;
	bool any = false;
	size_t i;

	json_object_del(changes, "notes");
	json_object_foreach(changes, change, names) {
		json_array_foreach(names, i, name) {
			if (json_is_string(name))
				printf("%s: %s\n", PRINTABLE(json_string_value(name)),
				       PRINTABLE(change));
			any = true;
		}
	}
	if (!any)
		puts("Reloaded. No session has changed.");
	json_array_foreach(notes, i, name)
		if (json_is_string(name))
			puts(PRINTABLE(json_string_value(name)));
}

static int run(const struct ctl *ctl, int argc, char **argv, struct error *err)
{
	autojson json_t *changes = NULL;

	if (argc)
		return error__usage(err, "unexpected argument '%s'", argv[0]);
	if (control__call(ctl->socket, "reload", NULL, NULL, &changes, err))
		return -err->code;
	if (ctl->json)
		ctl__print_json(changes);
	else
		print_changes(changes);
	return 0;
}

VERB(reload, .section = VERB_RECORDING, .arguments = "",
     .summary = "Apply what has changed in the daemon's config", .run = run);
