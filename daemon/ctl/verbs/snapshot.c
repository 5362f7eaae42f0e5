// SPDX-License-Identifier: GPL-2.0-only
/* perfrecd-ctl snapshot */
#include <getopt.h>

#include "base/clock.h"
#include "base/units.h"
#include "control/client.h"
#include "ctl/session/remote.h"

#define LONGEST_AFTER (86400 * SEC)

static int run(const struct ctl *ctl, int argc, char **argv, struct error *err)
{
	static const struct option options[] = { { "after", required_argument, NULL, 'a' }, { 0 } };
	autojson json_t *request = NULL, *status = NULL;
	uint64_t after = 0;
	const char *name;
	int option;

	while ((option = getopt_long(argc, argv, ":", options, NULL)) != -1) {
		if (option != 'a')
			return ctl__bad_option(option, argv, err);
		if (units__parse_span(optarg, &after, err))
			return error__prefix(err, "--after");
	}
	if (after > LONGEST_AFTER)
		return error__usage(err, "--after may be a day at most");
	request = json_pack("{sI}", "after_ns", (json_int_t)after);
	if (remote__take_name(argc, argv, true, &name, err) ||
	    control__call(ctl->socket, "snapshot", name, request, &status, err))
		return -err->code;
	(ctl->json ? ctl__print_json : remote__print_file)(status);
	return 0;
}

VERB(snapshot, .section = VERB_RECORDING, .arguments = "NAME [--after TIME]",
     .summary = "Write a flight recorder's memory to a file, and print its path",
     .help = "  --after TIME    also take in what follows for this long\n", .run = run);
