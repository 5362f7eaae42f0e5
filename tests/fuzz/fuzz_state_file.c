// SPDX-License-Identifier: GPL-2.0-only
/* A session's two state files, one after the other, and the status that is made of them. */
#include "supervisor/state_file.h"
#include "supervisor/status.h"
#include "supervisor/tasks.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct config config;
	struct supervisor sup = { .state_dir = "/nonexistent", .config = &config };
	struct session *session = session__new(&sup, "fuzz");
	json_error_t end;
	autojson json_t *state = json_loadb((const char *)data, size, JSON_DISABLE_EOF_CHECK, &end);
	autojson json_t *counts = NULL;
	struct error err;

	if (state)
		counts =
			json_loadb((const char *)data + end.position, size - end.position, 0, NULL);
	if (!state_file__decode(session, state, counts, &err)) {
		tasks__alive(session->identity);
		session->latest = json_deep_copy(session->carried);
		json_decref(status__of(session, false));
	}
	session__free(session);
	return 0;
}
