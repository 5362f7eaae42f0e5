/* SPDX-License-Identifier: GPL-2.0-only */
/* Adds what a fleet has summed to a profile. */
#pragma once

#include "analyze/answer/part_reader.h"
#include "analyze/fleet/question.h"

/* Fetches the names and stacks that the sums refer to. It reorders and changes the sums. */
int gathering__add_fleet(struct gathering *gathering, const struct fleet_question *question,
			 struct fleet_sums *sums, struct error *err);
