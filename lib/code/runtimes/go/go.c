// SPDX-License-Identifier: GPL-2.0-only
/*
 * Go's frames are native, so all it needs is its part of the BPF program. A process is claimed when
 * one of its stacks is cut as CUT_CGO, so that most Go programs cost nothing here.
 */
#include <stdlib.h>

#include "code/runtimes/runtime.h"

static bool claims(const char *path)
{
	(void)path;
	return false;
}

static int attach(void **state, struct memory *memory, const struct loaded_files *files,
		  struct runtime_image *image, struct error *err)
{
	(void)memory;
	(void)files;
	(void)err;
	*state = NULL;
	image->parks_frames = true;
	return 0;
}

const struct runtime go_runtime = {
	.name = "go",
	.parked = "lack the Go callers of C code",
	.claims = claims,
	.attach = attach,
	.detach = free,
};
