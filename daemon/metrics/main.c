// SPDX-License-Identifier: GPL-2.0-only
/* perfrecd-metrics. */
#include <limits.h>
#include <stdlib.h>

#include "base/units.h"
#include "common/companion_main.h"
#include "control/message.h"
#include "metrics/http.h"

static int run(const struct companion_start *start, struct error *err)
{
	const char *link = getenv(CONTROL_STATUS_FD_VARIABLE);
	uint64_t fd = 0;

	if (link && units__parse_number(link, 0, INT_MAX, &fd, err))
		return error__prefix(err, CONTROL_STATUS_FD_VARIABLE);
	return http__serve(&start->config.metrics_address, start->socket ?: CONTROL_STATUS_SOCKET,
			   link ? (int)fd : -1, err);
}

int main(int argc, char **argv)
{
	static const struct companion_program program = {
		COMPANION_METRICS, "Serves the figures of perfrecd's status to Prometheus.",
		"[metrics]", run
	};

	return companion_main__run(&program, argc, argv);
}
