// SPDX-License-Identifier: GPL-2.0-only
#include "record/recorder/errand.h"

#include "base/cleanup.h"

/* The queue grows only while all of its threads hang. */
#define MAX_OUT 256
#define STOP_PATIENCE (200 * MSEC)

static bool answer(struct chore *chore)
{
	struct errand *errand = (struct errand *)chore;

	errand->type->answer(errand);
	errand->answered = true;
	return true;
}

static void discard(struct errand *errand)
{
	if (errand->type->release)
		errand->type->release(errand);
	free(errand);
}

static void come_back(struct chore *chore, void *errands)
{
	struct errand *errand = (struct errand *)chore;

	errand->is_back = true;
	if (errand != ((struct errands *)errands)->open)
		discard(errand);
}

int errands__ask(struct errands *errands, struct errand *errand)
{
	errand->chore.run = answer;
	errand->chore.done = come_back;
	errand->chore.work.patience = WORK_LATE;
	errand->is_back = errands->chores.nr_out >= MAX_OUT;
	errands->open = errand;
	errands->asked_at = clock__now(CLOCK_MONOTONIC);
	chores__wake_in(&errands->chores, errand->is_back ? 1 : ERRAND_SLOW);
	if (!errand->is_back)
		chores__send(&errands->chores, &errand->chore);
	return -EAGAIN;
}

bool errands__is_over(struct errands *errands)
{
	uint64_t age = clock__now(CLOCK_MONOTONIC) - errands->asked_at;

	chores__collect(&errands->chores, errands);
	if (errands->open->is_back || age >= errands->open->type->patience)
		return true;
	chores__wake_in(&errands->chores, ERRAND_SLOW - age % ERRAND_SLOW);
	return false;
}

int errands__end(struct errands *errands)
{
	struct errand *errand = errands->open;
	int ret;

	chores__collect(&errands->chores, errands);
	errands->open = NULL;
	if (!errand->is_back) {
		errands->hung_since = clock__now(CLOCK_MONOTONIC);
		return errand->type->take(errand, false);
	}
	ret = errand->type->take(errand, errand->answered);
	discard(errand);
	return ret;
}

bool errands__stop(struct errands *errands)
{
	struct errand *open = TAKE_PTR(errands->open);

	if (open && open->is_back)
		discard(open);
	if (!chores__stop(&errands->chores, STOP_PATIENCE))
		return false;
	chores__collect(&errands->chores, errands);
	return true;
}
