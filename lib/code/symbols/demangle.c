// SPDX-License-Identifier: GPL-2.0-only
#include "code/symbols/demangle.h"

#include <setjmp.h>
#include <stdbool.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#define DIGITS "0123456789"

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

/* The length of a piece such as ".isra.0" or ".llvm.8215" that begins here, or 0. */
static size_t suffix_length(const char *at, bool kernel)
{
	static const char *const marks[] = { ".llvm.", ".lto_priv.", ".__uniq.",      ".constprop.",
					     ".isra.", ".part.",     ".specialized.", ".cold." };

	/* A kernel's names are what its tracers take, so only the hashes go. */
	for (size_t i = 0; i < (kernel ? 1 : ARRAY_SIZE(marks)); i++) {
		size_t length = strlen(marks[i]), end;

		if (strncmp(at, marks[i], length) != 0)
			continue;
		end = length + strspn(at + length, DIGITS);
		return end > length && strchr(".@", at[end]) ? end : 0;
	}
	return 0;
}

const char *stable_name(const char *name, bool kernel, char out[DEMANGLED_MAX])
{
	size_t stem = strcspn(name, "."), size = stem;

	if (!stem || !name[stem] || strlen(name) >= DEMANGLED_MAX)
		return name;
	memcpy(out, name, stem);
	for (const char *at = name + stem; *at;) {
		size_t length = suffix_length(at, kernel);

		at += length;
		if (!length)
			out[size++] = *at++;
	}
	out[size] = '\0';
	/*
	 * A linker numbers a static function whose name is taken. Go's init.0 has its package
	 * first, and a number after an @ belongs to the symbol's version.
	 */
	if (!kernel && size > stem + 1 && !memchr(name, '@', stem) &&
	    stem + 1 + strspn(out + stem + 1, DIGITS) == size)
		out[stem] = '\0';
	return out;
}

const char *demangle(const char *name, char out[DEMANGLED_MAX])
{
	/* Rust goes first, because its older mangling is valid C++ too. */
	if (name[0] == '_' && (demangle_with(rust_demangle_callback, name, out) ||
			       demangle_with(cplus_demangle_v3_callback, name, out)))
		return out;
	return NULL;
}
