/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns the linker's names for C++ and Rust functions into the programmer's. */
#pragma once

#define DEMANGLED_MAX 16384

/* Writes the name without parameters or hash, or returns NULL if it is not mangled or too long. */
const char *demangle(const char *name, char out[DEMANGLED_MAX]);
