/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns the linker's names for functions into the programmer's. */
#pragma once

#include <stdbool.h>

#define DEMANGLED_MAX 16384

/* Writes the name without parameters or hash, or returns NULL if it is not mangled or too long. */
const char *demangle(const char *name, char out[DEMANGLED_MAX]);
/* Without the numbered suffixes that differ from build to build. Gives name or out. */
const char *stable_name(const char *name, bool kernel, char out[DEMANGLED_MAX]);
