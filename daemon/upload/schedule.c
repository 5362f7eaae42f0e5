// SPDX-License-Identifier: GPL-2.0-only
#include "upload/schedule.h"

#include <utlist.h>

#include "base/clock.h"

/*
 * How long to wait after so many failures in a row. Half of it is left to chance, so that a fleet
 * does not come back from an outage in step.
 */
static uint64_t backoff(uint64_t most, unsigned int failures)
{
	uint64_t half = MIN(SEC << MIN(failures - 1, 20), most) / 2;

	return half + (uint64_t)((double)random() / RAND_MAX * (double)half);
}

/* After a failure, one that has never failed is the better test of whether the store works. */
static struct upload_item *due_in(const struct schedule *schedule, const struct upload_queue *queue,
				  uint64_t now, uint64_t *wake)
{
	struct upload_item *first = NULL;

	for (struct upload_item *item = queue->items; item; item = item->hh.next) {
		bool pauses = item->failures || schedule->pause_is_for_all;
		uint64_t due = MAX(item->not_before, pauses ? schedule->pause_ends : 0);

		if (due > now)
			*wake = MIN(*wake, due);
		else if (!schedule->failures || !item->failures)
			return item;
		else
			first = first ?: item;
	}
	return first;
}

/*
 * Binaries go first, so that a file in the bucket has its names. Beyond that, and while tries fail,
 * the queues take turns.
 */
struct upload_item *schedule__next(const struct schedule *schedule, struct backlog *backlog,
				   uint64_t now, uint64_t *wake)
{
	struct upload_item *item = NULL;
	struct upload_queue *queue;

	*wake = UINT64_MAX;
	if (!schedule->failures && backlog->binaries)
		item = due_in(schedule, backlog->binaries, now, wake);
	for (queue = backlog->queues; queue && !item; queue = queue->next)
		item = due_in(schedule, queue, now, wake);
	if (item) {
		DL_DELETE(backlog->queues, item->queue);
		DL_APPEND(backlog->queues, item->queue);
	}
	return item;
}

void schedule__failed(struct schedule *schedule, struct upload_item *item, uint64_t now)
{
	/* That a bad file fails once more says nothing of the others. */
	schedule->pause_is_for_all = !item || !item->refused || !item->failures;
	schedule->pause_ends = now + backoff(schedule->max_backoff, ++schedule->failures);
	if (item)
		item->not_before = now + backoff(schedule->max_backoff, ++item->failures);
}

void schedule__succeeded(struct schedule *schedule)
{
	*schedule = (struct schedule){ .max_backoff = schedule->max_backoff };
}
