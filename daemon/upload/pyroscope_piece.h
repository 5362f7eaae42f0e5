/* SPDX-License-Identifier: GPL-2.0-only */
/* Cuts a profile into pieces of the sizes, and with the names, that Pyroscope takes. */
#pragma once

#include "analyze/profile/profile.h"

/*
 * Makes a profile of the stacks from *next on, as many as fit, and moves *next past them. Each has
 * its comm as its root, since every value of a label would be a series. NULL without memory.
 */
struct profile *pyroscope_piece__cut(const struct profile *whole, size_t *next);
