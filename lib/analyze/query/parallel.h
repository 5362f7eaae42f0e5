/* SPDX-License-Identifier: GPL-2.0-only */
/* Replays a selection on all cores: each takes one run of its files, of about equal size. */
#pragma once

#include "analyze/query/replay.h"

/* At least 1. */
size_t parallel__count_parts(const struct selection *selection);

/*
 * replay__play() with a context for each part. The parts are in the order of the files, so that
 * what they make, joined in that order, is what one replay makes. Only the calling thread talks to
 * the observer. If no sample was selected it gives -ENODATA, with an error that explains why.
 */
int parallel__replay(const struct selection *selection, const struct replay_ops *ops,
		     void *const *contexts, size_t nr_parts, struct error *err);
