// SPDX-License-Identifier: GPL-2.0-only
/*
 * The C library mostly has no frame pointers, so a chain that is as whole as it can be ends in the
 * function that calls main() or a thread's function, and not in _start.
 */
#include "code/symbols/entry_points.h"

#include "code/symbols/binary.h"

/* _start has made its call by then. */
#define START_SIZE 64
#define STARTER_SIZE 2048

/* clang-format off */
static const char *const entries[] = {
	"main", "_start", "_start_c", "__libc_start_main", "__libc_start_main_impl",
	"__libc_start_call_main", "libc_start_main_stage2", "__libc_init",
	"_dl_start", "_dl_start_user", "_dlstart",
	"start_thread", "thread_start", "__start_thread", "clone", "__clone", "clone3", "__clone3",
	"__start_context", "__startcontext",
	"runtime.goexit", "runtime.main", "runtime.rt0_go", "runtime.mstart", "runtime.mstart0",
	"runtime.mcall",
};
/* clang-format on */

static const char *const switches[] = { "runtime.morestack" };

/* In glibc and musl, the unexported function that starts each of these lies just before it. */
static const char *const after_starters[] = { "__libc_start_main", "pthread_create" };

/* A symbol may end in its version, or in Go's mark of its calling convention. */
static bool is_one_of(const char *name, const char *const *names, size_t count)
{
	size_t size = strcspn(name, "@"), mark = strlen(".abi0");

	if (size > mark && !strncmp(name + size - mark, ".abi0", mark))
		size -= mark;
	for (size_t i = 0; i < count; i++)
		if (!strncmp(name, names[i], size) && !names[i][size])
			return true;
	return false;
}

static bool is_unnamed_starter(struct symtab *table, uint64_t address)
{
	const struct symbol *next = symtab__next(table, address);

	return next && next->start - address < STARTER_SIZE && !next->plt &&
	       is_one_of(next->raw, after_starters, ARRAY_SIZE(after_starters));
}

enum entry_verdict binary__is_entry(struct binary *binary, uint64_t address, uint64_t map_start,
				    uint64_t map_offset)
{
	const struct symbol *symbol;

	if (binary->key.kind != BINARY_USER)
		return ENTRY_NO;
	if (!binary__link_address(binary, address, map_start, map_offset, &address))
		return binary->layout.nr_code ? ENTRY_NO : ENTRY_UNKNOWN;
	symbol = symtab__find(&binary->table, address);
	if (symbol && is_one_of(symbol->raw, switches, ARRAY_SIZE(switches)))
		return ENTRY_SWITCH;
	if (symbol)
		return !symbol->plt && is_one_of(symbol->raw, entries, ARRAY_SIZE(entries)) ?
			       ENTRY_YES :
			       ENTRY_NO;
	if (binary->layout.entry && address - binary->layout.entry < START_SIZE)
		return ENTRY_YES;
	return is_unnamed_starter(&binary->table, address) ? ENTRY_YES : ENTRY_NO;
}
