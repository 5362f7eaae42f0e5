/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "code/runtimes/runtime.h"

/* The runtime's read_frame(). Its state is the process's sampled_image. */
void node_code__read_frame(void *image, const struct sampled_frame *frame);
