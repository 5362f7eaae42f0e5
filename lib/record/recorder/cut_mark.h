/* SPDX-License-Identifier: GPL-2.0-only */
/* The made-up binary by which stock perf names the mark at the root of a cut stack. */
#pragma once

#include "system/host/mapping.h"

extern const struct mapping cut_mark_mapping;

/* A descriptor of an ELF file with that mapping's build-id and one symbol; or a negative errno. */
int cut_mark__open(void);
