// SPDX-License-Identifier: GPL-2.0-only
/* perfrecd-ctl files */
#include <fcntl.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "control/client.h"
#include "ctl/common/ctl.h"
#include "store/session_dir.h"

static int run(const struct ctl *ctl, int argc, char **argv, struct error *err)
{
	autofree struct stored_file *files = NULL;
	autojson json_t *list = json_array(), *result = NULL;
	struct control_paths paths;
	const char *name;
	size_t count;
	int ret;

	if (ctl__parse_name(ctl, NULL, argc, argv, true, &name, err) ||
	    control__locate(ctl->socket, name, &paths, err))
		return -err->code;
	ret = session_dir__list(AT_FDCWD, paths.directory, FILES_SEALED, &files, &count);
	if (ret)
		return error__errno(err, -ret, "cannot list '%s'", paths.directory);

	for (size_t i = 0; i < count; i++) {
		char path[PATH_MAX + STORE_NAME_MAX];

		snprintf(path, sizeof(path), "%s/%s", paths.directory, NAME_TEXT(&files[i].name));
		if (!ctl->json)
			puts(PRINTABLE(path));
		else if (json_array_append_new(
				 list, json_pack("{so sI sI sI}", "path", json__text(path), "bytes",
						 (json_int_t)files[i].size, "started",
						 (json_int_t)files[i].name.start, "sealed",
						 (json_int_t)(files[i].modified / SEC))))
			return error__oom(err);
	}
	if (ctl->json) {
		result = json_pack("{ss so sO}", "name", name, "directory",
				   json__text(paths.directory), "files", list);
		ctl__print_json(result);
	}
	return 0;
}

VERB(files, .section = VERB_RECORDING, .arguments = "NAME",
     .summary = "List a session's sealed files, oldest first", .run = run);
