/* SPDX-License-Identifier: GPL-2.0-only */
/* A server filters and ranks by the names that it has. This tells it of those that came later. */
#pragma once

#include "analyze/answer/part_reader.h"
#include "analyze/fleet/question.h"

/* Fills in the question's whole_builds and passing. */
int gathering__survey_unnamed(const struct gathering *gathering, struct fleet_question *question,
			      struct error *err);
