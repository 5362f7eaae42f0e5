/* SPDX-License-Identifier: GPL-2.0-only */
/* Names one frame of a JVM's generated code, and finds its caller. */
#pragma once

#include "code/runtimes/hotspot/frame_extent.h"
#include "code/runtimes/hotspot/scopes.h"

/* All that is needed of an instruction in a compiled method or a stub, found once and kept. */
struct code_site {
	UT_hash_handle hh;
	uint64_t key;
	const struct jvm *jvm;
	struct code_blob *blob;
	struct frame_extent extent;
	size_t nr_places; /* 0 in a stub */
	struct java_place places[];
};

void jvm__forget_sites(struct jvm *jvm);
enum unwind_step jvm__step(struct jvm *jvm, const struct runtime_step *step,
			   struct unwind_frame *caller, struct frame_names *names);
