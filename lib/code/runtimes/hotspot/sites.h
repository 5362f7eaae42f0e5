/* SPDX-License-Identifier: GPL-2.0-only */
/* All that is needed of an instruction in a compiled method or a stub, found once and kept. */
#pragma once

#include "code/runtimes/hotspot/frame_extent.h"
#include "code/runtimes/hotspot/scopes.h"

struct code_site {
	UT_hash_handle hh;
	uint64_t key;
	const struct code_blob *blob;
	struct frame_extent extent;
	size_t nr_places; /* 0 in a stub */
	struct java_place places[];
};

/* NULL if it cannot be read; or if pc is meant as a return address, and follows no call. */
const struct code_site *code_site__get(struct jvm *jvm, const struct code_blob *blob, uint64_t pc,
				       bool exact);
