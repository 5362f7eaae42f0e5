/* SPDX-License-Identifier: GPL-2.0-only */
/* Adds the records of one replay to a profile. */
#pragma once

#include "analyze/profile/sites.h"

struct builder;

/* Their context is a builder. */
extern const struct replay_ops builder_ops;

/* flags are enum profile_flag. NULL without memory. */
struct builder *builder__new(struct profile *profile, const struct selection *selection,
			     unsigned int flags, struct shared_symbols *symbols);
void builder__free(struct builder *builder);

/* The binaries of which lines were wanted in vain. */
const struct strings *builder__without_lines(const struct builder *builder);
