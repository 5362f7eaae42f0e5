// SPDX-License-Identifier: GPL-2.0-only
#include "ctl/question/broker.h"

#include <sys/wait.h>

#include "analyze/fleet/link.h"
#include "analyze/fleet/relay.h"
#include "code/symbols/debuginfod.h"
#include "supervisor/process/programs.h"
#include "system/sandbox/sandbox.h"

#define RELAY "perfrecd-relay"

static struct strings fleets;
static struct ctl options;

int ctl__allow_fleet(const struct ctl *ctl, const char *address, struct error *err)
{
	struct url url;

	options = *ctl;
	if (fleet__parse_address(address, &url, err))
		return -err->code;
	return strings__add(&fleets, URL_WITH(FLEET_SCHEME, &url)) < 0 ? error__oom(err) : 0;
}

/* A relay ends by itself, with its reply or when nobody waits for that. */
static int start_relay(const char *address, int *fd)
{
	char path[PATH_MAX];
	pid_t relay;

	while (waitpid(-1, NULL, WNOHANG) > 0)
		;
	if (program__find(RELAY, path) || access(path, X_OK))
		return -errno;
	relay = sandbox__fork_job(fd);
	if (relay)
		return MIN(relay, 0);
	execl(path, RELAY, address, options.keys_file ?: "", options.ca_file ?: "", (char *)NULL);
	_exit(EXIT_FAILURE);
}

int ctl__broker_answer(void *unused, const char *request, int *fd)
{
	if (!url__skip(&request, RELAY_REQUEST))
		return debuginfod__answer(unused, request, fd);
	return strings__find(&fleets, request) < 0 ? -EPERM : start_relay(request, fd);
}
