// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/inspector.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "code/runtimes/inspect.h"

/* An answer takes microseconds. For this long, a ring at the usual rate has room. */
#define PATIENCE (200 * MSEC)
#define LIMIT (5 * SEC)

static void answer_inquiry(const void *request, size_t size, int fds[PACKET_FDS],
			   struct buf *answer)
{
	const struct inquiry *inquiry = request;

	inspect(inquiry, inquiry + 1, size - sizeof(*inquiry), fds, answer);
}

struct helper inspector = { "perfrecd-memory", answer_inquiry, .patience = PATIENCE,
			    .restart_interval = SEC };
DEFINE_HELPER(inspector)

int inspector__ask(const struct inquiry *inquiry, const void *data, size_t size, const int *fds,
		   struct answer *answer)
{
	static _Alignas(uint64_t) uint8_t received[MAX_ANSWER];
	struct packet request = { .parts = { { (void *)inquiry, sizeof(*inquiry) },
					     { (void *)data, MIN(size, MAX_INQUIRY_DATA) } } };
	ssize_t ret;

	for (; fds && request.nr_fds < NR_ATTACH_FDS; request.nr_fds++)
		request.fds[request.nr_fds] = fds[request.nr_fds];
	ret = helper__ask(&inspector, &request, received, sizeof(received), LIMIT);
	*answer = (struct answer){ received, MAX(ret, 0) };
	return (int)MIN(ret, 0);
}
