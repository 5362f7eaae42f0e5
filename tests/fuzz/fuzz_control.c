// SPDX-License-Identifier: GPL-2.0-only
/* A control request, as far as the daemon takes it before it starts a worker. */
#include "config/config.h"
#include "control/message.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(options__free) struct options *options = NULL;
	struct control_request request = { 0 };
	struct error err = { 0 };

	if (control__parse_request((const char *)data, size, &request, &err) ||
	    config__parse_options(&options, request.options, request.command, &err)) {
		autojson json_t *reply = json__from_error(&err);

		/* Whatever the request held, the client must get its reason. */
		if (!*json__string(reply, "cause"))
			abort();
	} else if (options->output || !options->command != !request.pid) {
		abort();
	}
	json_decref(request.json);
	return 0;
}
