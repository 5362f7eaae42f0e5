/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "base/error.h"
#include "code/runtimes/loaded.h"
#include "code/runtimes/python/layout.h"

/* Tells the version of the file that is the interpreter. Returns 0, -EAGAIN or -ENOTSUP. */
int python_layout__find(struct python_layout *layout, const struct loaded_elf *elf,
			const struct loaded_files *files, struct error *err);
