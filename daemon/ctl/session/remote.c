// SPDX-License-Identifier: GPL-2.0-only
/* What the verbs that act on one of the daemon's sessions share. */
#include "ctl/session/remote.h"

#include <getopt.h>

#include "base/text.h"
#include "control/client.h"

int remote__take_name(int argc, char **argv, bool required, const char **name, struct error *err)
{
	*name = optind < argc ? argv[optind] : NULL;
	if (optind + 1 < argc)
		return error__usage(err, "unexpected argument '%s'", argv[optind + 1]);
	if (required && !*name)
		return error__usage(err, "'%s' needs the name of a session", argv[0]);
	return 0;
}

int remote__only_name(int argc, char **argv, bool required, const char **name, struct error *err)
{
	int option = getopt_long(argc, argv, ":", (struct option[]){ { 0 } }, NULL);

	*name = NULL;
	if (option != -1)
		return ctl__bad_option(option, argv, err);
	return remote__take_name(argc, argv, required, name, err);
}

int remote__run(const struct ctl *ctl, const char *verb, int argc, char **argv,
		void (*print)(const json_t *status), struct error *err)
{
	autojson json_t *status = NULL;
	const char *name;

	if (remote__only_name(argc, argv, true, &name, err) ||
	    control__call(ctl->socket, verb, name, NULL, &status, err))
		return -err->code;
	(ctl->json ? ctl__print_json : print)(status);
	return 0;
}

void remote__print_state(const json_t *status)
{
	printf("%s: %s\n", PRINTABLE(json__string(status, "name")),
	       PRINTABLE(json__string(status, "state")));
}

void remote__print_file(const json_t *status)
{
	if (*json__string(status, "file"))
		puts(PRINTABLE(json__string(status, "file")));
	else
		ctl__notice("'%s' had nothing to seal", json__string(status, "name"));
}
