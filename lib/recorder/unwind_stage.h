/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * --call-graph auto: replaces each sample's registers and stack copy with its callers. It stands
 * before the stream, whose task table therefore shows each sample's maps as they were. A sample
 * that needs a table which is still being fetched waits, and every later record behind it.
 */
#pragma once

#include "base/json.h"
#include "capture/capture.h"
#include "recorder/unwind_tables.h"

struct unwind_stage;

/* Leaves *stage NULL if no event asks for it. Forks, as unwind_tables__open() does. */
int unwind_stage__open(struct unwind_stage **stage, struct stream *stream,
		       const struct unwind_tables_config *config, struct error *err);
void unwind_stage__close(struct unwind_stage *stage);

/* While the recorder is behind, samples keep the kernel's chain. These four accept NULL. */
struct capture_stage unwind_stage__for_capture(struct unwind_stage *stage);
/* The time of the first record that waits, or UINT64_MAX. */
uint64_t unwind_stage__held_from(const struct unwind_stage *stage);
/* A pass is due when this is readable, unless it is -1; or at the deadline, if there is one. */
int unwind_stage__fd(const struct unwind_stage *stage);
uint64_t unwind_stage__deadline(const struct unwind_stage *stage);

/* {"whole": N, "whole_stack_share": S, "cut": {KEY: N}, "cause": TEXT, "cure": TEXT, ...} */
json_t *unwind_stage__status(const struct unwind_stage *stage);
