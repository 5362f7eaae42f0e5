// SPDX-License-Identifier: GPL-2.0-only
#include "symbols/demangle.h"

#include <setjmp.h>
#include <stdbool.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

typedef int demangler_fn(const char *name, int options, demangle_callbackref add, void *context);

struct demangled {
	char *text;
	size_t size;
	jmp_buf full;
};

static void add_piece(const char *piece, size_t size, void *context)
{
	struct demangled *out = context;

	/* Back references let a short name grow exponentially, and libiberty cannot be stopped. */
	if (size >= DEMANGLED_MAX - out->size)
		longjmp(out->full, 1);
	memcpy(out->text + out->size, piece, size);
	out->size += size;
	out->text[out->size] = '\0';
}

static bool demangle_with(demangler_fn *demangler, const char *name, char *text)
{
	struct demangled out = { .text = text };

	if (setjmp(out.full))
		return false;
	return demangler(name, DMGL_NO_OPTS, add_piece, &out) && out.size;
}

const char *demangle(const char *name, char out[DEMANGLED_MAX])
{
	/* Rust goes first, because its older mangling is valid C++ too. */
	if (name[0] == '_' && (demangle_with(rust_demangle_callback, name, out) ||
			       demangle_with(cplus_demangle_v3_callback, name, out)))
		return out;
	return NULL;
}
