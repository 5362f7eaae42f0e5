/* SPDX-License-Identifier: GPL-2.0-only */
/* Names one frame of a JVM's generated code, and finds its caller. */
#pragma once

#include "code/runtimes/hotspot/jvm.h"
#include "code/runtimes/runtime.h"

enum unwind_step jvm__step(struct jvm *jvm, const struct runtime_step *step,
			   struct unwind_frame *caller, struct frame_names *names);
