/* SPDX-License-Identifier: GPL-2.0-only */
/* Works out from one file's samples what each event counted, and whose samples those are. */
#pragma once

#include "analyze/query/machine.h"
#include "analyze/query/replay.h"

/* A read value takes at least eight bytes of its record. */
#define MAX_STEPS (RECORD_MAX_SIZE / 8)

/* Zero is ready for a file. */
struct stepper {
	struct stepped_event *events;
	size_t nr_events;
	struct step steps[MAX_STEPS];
};

/* Fills in the record from its steps to unsampled. It has its thread. Gives 0 or -ENOMEM. */
int stepper__take(struct stepper *stepper, const struct filter *filter, struct replay_record *out);
void stepper__release(struct stepper *stepper);
