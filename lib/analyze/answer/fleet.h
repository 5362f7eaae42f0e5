/* SPDX-License-Identifier: GPL-2.0-only */
/* Answers from a fleet, which is then a query's only source. */
#pragma once

#include "analyze/answer/part_reader.h"

/* The first source that is a fleet's address, or NULL. */
const char *query__fleet(const struct query *query);

/*
 * Gives the gathering a new profile, which it does not finish.
 * The step and the flags may become coarser, of which a notice tells.
 */
int gathering__ask_fleet(struct gathering *gathering, struct error *err);
/* The time that the fleet has of the query's range. */
int fleet__recorded(const struct query *query, struct range *recorded, struct error *err);
