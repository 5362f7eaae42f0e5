/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "base/error.h"
#include "runtimes/module.h"
#include "runtimes/python/layout.h"

/* Tells the version of the module that is the interpreter. Returns 0, -EAGAIN or -ENOTSUP. */
int python_layout__find(struct python_layout *layout, const struct module *module,
			const struct modules *modules, struct error *err);
