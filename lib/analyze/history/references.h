/* SPDX-License-Identifier: GPL-2.0-only */
/* Follows every reference from a history's parts into its dictionary. */
#pragma once

#include "analyze/history/history.h"

/* Deletes the entries of the dictionary that no part refers to. */
int history__prune(struct history *history, struct error *err);
/* Reads all of it, to find any damage. */
int history__check(struct history *history, struct error *err);
