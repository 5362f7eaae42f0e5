// SPDX-License-Identifier: GPL-2.0-only
#include "code/symbols/symbols.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "code/symbols/binary.h"
#include "code/symbols/demangle.h"
#include "code/symbols/jit/jit_code.h"
#include "code/symbols/source_lines.h"
#include "code/symbols/unnamed.h"
#include "code/unwind/table.h"
#include "system/host/mapping.h"

struct symbols *symbols__new(void)
{
	autofree struct symbols *symbols = calloc(1, sizeof(*symbols));
	const char *home = getenv("HOME");

	if (!symbols || (home && asprintf(&symbols->perf_cache, "%s/" DEBUG_DIR_NAME, home) < 0))
		return NULL;
	symbols->time = JIT_NEVER;
	uname(&symbols->host);
	return TAKE_PTR(symbols);
}

void symbols__free(struct symbols *symbols)
{
	struct binary *binary, *next_binary;

	if (!symbols)
		return;
	HASH_ITER(hh, symbols->binaries, binary, next_binary) {
		HASH_DEL(symbols->binaries, binary);
		symtab__release(&binary->table);
		symtab__release(&binary->unwound);
		jit_code__free(binary->jit);
		symtab__release(&binary->source_files);
		source_lines__free(binary->lines);
		unwind_table__free(binary->unwind_table);
		free(binary->layout.code);
		free(binary);
	}
	table_file__release(&symbols->table_file);
	interner__release(&symbols->strings);
	interner__release(&symbols->listed);
	free(symbols->directories);
	free(symbols->perf_cache);
	free(symbols->problems);
	buf__release(&symbols->live_kallsyms);
	free(symbols);
}

int symbols__add_directory(struct symbols *symbols, const char *directory)
{
	const char *kept = interner__text(&symbols->strings, directory), **added;

	for (size_t i = 0; i < symbols->nr_directories; i++)
		if (symbols->directories[i] == kept)
			return 0;
	added = kept ? ARRAY_APPEND(symbols->directories, symbols->nr_directories) : NULL;
	if (!added)
		return -ENOMEM;
	*added = kept;
	return 0;
}

void symbols__set_free_floor(struct symbols *symbols, uint64_t bytes)
{
	symbols->table_file.free_floor = MIN(bytes, INT64_MAX);
}

int symbols__read_error(const struct symbols *symbols)
{
	return symbols->table_file.error;
}

uint64_t symbols__bytes(const struct symbols *symbols)
{
	return symbols->table_file.size + symbols->table_bytes + symbols->unwind_bytes;
}

static struct binary *binary_of(struct symbols *symbols, const struct symtab_key *key)
{
	struct binary *binary;

	HASH_FIND(hh, symbols->binaries, key, sizeof(*key), binary);
	if (binary)
		return binary;
	binary = calloc(1, sizeof(*binary));
	if (!binary)
		return NULL;
	memcpy(&binary->key, key, sizeof(*key));
	binary->symbols = symbols;
	HASH_ADD(hh, symbols->binaries, key, sizeof(*key), binary);
	return binary;
}

/* What a recording does not state is taken to be as it is here. */
static bool is_same(const char *recorded, const char *here)
{
	return !recorded || !*recorded || strcmp(recorded, here) == 0;
}

static bool is_local(const struct symbols *symbols, const struct binary_query *query,
		     enum binary_kind kind)
{
	return is_same(query->host, symbols->host.nodename) &&
	       (kind == BINARY_USER || kind == BINARY_JIT ||
		is_same(query->release, symbols->host.release));
}

static bool has_changed(const struct binary_query *query)
{
	struct stat file;

	return !stat(query->path, &file) &&
	       ((query->inode && file.st_ino != query->inode) ||
		(query->ran_at &&
		 file.st_mtim.tv_sec * SEC + file.st_mtim.tv_nsec > query->ran_at));
}

static void copy_build_id(struct build_id *to, const struct build_id *from)
{
	static const uint8_t zeros[BUILD_ID_MAX];
	size_t size = MIN(from->size, BUILD_ID_MAX);

	memcpy(to->bytes, from->bytes, size);
	to->size = memcmp(to->bytes, zeros, size) != 0 ? size : 0;
}

struct binary *symbols__binary(struct symbols *symbols, const struct binary_query *query)
{
	struct binary *binary, *unrelocated = NULL;
	struct symtab_key key;
	char list[32];

	memset(&key, 0, sizeof(key));
	copy_build_id(&key.build_id, &query->build_id);
	key.kind = query->kind;
	if (key.kind == BINARY_USER && binary__is_generated(query->path, &key.build_id))
		key.kind = BINARY_JIT;
	if (key.kind == BINARY_JIT) {
		snprintf(list, sizeof(list), "/tmp/perf-%d.map", query->pid);
		key.pid = query->pid;
	}
	if (key.kind == BINARY_JIT || !key.build_id.size)
		key.local = is_local(symbols, query, key.kind);
	key.changed = key.kind == BINARY_USER && key.local && has_changed(query);
	key.path = interner__text(&symbols->strings, key.kind == BINARY_JIT ? list : query->path);
	if (!key.path)
		return NULL;
	if (key.kind != BINARY_KERNEL)
		return binary_of(symbols, &key);

	key.release = interner__text(&symbols->strings, query->release ?: "");
	if (!key.release || !(unrelocated = binary_of(symbols, &key)))
		return NULL;
	key.reference = query->reference;
	binary = binary_of(symbols, &key);
	if (binary && key.reference)
		binary->unrelocated = unrelocated;
	return binary;
}

static void list_problem(struct binary *binary, const char *reason, bool replaced)
{
	struct symbols *symbols = binary->symbols;
	const char *path = binary->key.path, *pair[] = { path, reason };
	size_t known = symbols->listed.count, number;
	struct symbols_problem *problem;

	if (!interner__add(&symbols->listed, pair, sizeof(pair), &number) || number < known)
		return;
	problem = ARRAY_APPEND(symbols->problems, symbols->nr_problems);
	if (problem)
		*problem = (struct symbols_problem){ path, reason, replaced,
						     binary->table.nr_symbols || binary->jit };
}

/* With no pid in its key, one ancestor serves all of its children. */
static struct jit_code *find_ancestor(struct symbols *symbols, const struct build_id *id)
{
	struct binary_query query = { BINARY_JIT, ANONYMOUS_PATH, *id, .pid = 0 };
	struct binary *ancestor = symbols__binary(symbols, &query);

	if (ancestor && !TAKE(ancestor->loaded, true))
		jit_code__load(ancestor, NULL);
	return ancestor ? ancestor->jit : NULL;
}

static void load_once(struct binary *binary)
{
	if (TAKE(binary->loaded, true))
		return;
	if (binary->key.kind == BINARY_JIT)
		jit_code__load(binary, find_ancestor);
	else
		binary__load(binary);
	if (binary->problem)
		list_problem(binary, binary->problem, binary->replaced);
}

bool binary__link_address(struct binary *binary, uint64_t address, uint64_t map_start,
			  uint64_t map_offset, uint64_t *link_address)
{
	load_once(binary);
	/* A 32-bit process has another vDSO than ours. */
	if (binary->assumed_vdso && (address > UINT32_MAX) != (sizeof(void *) > 4))
		return false;
	return elf_layout__address(&binary->layout,
				   binary->key.kind == BINARY_VDSO ? 0 : map_offset,
				   address - map_start, link_address);
}

static struct symbol *find_in_kernel(struct binary *boot, uint64_t address)
{
	struct binary *kernel = boot->unrelocated;

	if (!kernel) {
		list_problem(boot, "its address was hidden from the recorder", false);
		return NULL;
	}
	load_once(kernel);
	return symtab__find(&kernel->table,
			    address - boot->key.reference + kernel->reference_in_table);
}

void symbols__set_time(struct symbols *symbols, uint64_t time)
{
	symbols->time = time;
	symbols->name_varies = false;
}

void symbols__set_unwound(struct symbols *symbols, bool was_unwound)
{
	symbols->was_unwound = was_unwound;
}

bool symbols__name_varies(const struct symbols *symbols)
{
	return symbols->name_varies;
}

static struct symbol *find_generated(struct binary *binary, uint64_t address)
{
	struct symbols *symbols = binary->symbols;
	struct jit_answer answer;

	load_once(binary);
	answer = jit_code__find(binary->jit, address, symbols->time);
	symbols->name_varies = answer.varies;
	symbols->name_ambiguous = answer.verdict == JIT_AMBIGUOUS;
	return answer.symbol;
}

/* In a stripped binary, functions that have lost their symbols may lie before the next one. */
static struct symbol *find_linked(struct binary *binary, uint64_t address)
{
	struct symbol *symbol = symtab__find(&binary->table, address);

	if (symbol && symbol->stretched && binary->stripped &&
	    binary__has_edge(binary, symbol->start, address))
		return NULL;
	return symbol;
}

static struct symbol *find_symbol(struct binary *binary, uint64_t address, uint64_t map_start,
				  uint64_t map_offset)
{
	switch (binary->key.kind) {
	case BINARY_KERNEL:
		return find_in_kernel(binary, address);
	case BINARY_MODULE:
		load_once(binary);
		return symtab__find(&binary->table, address - map_start);
	case BINARY_JIT:
		return find_generated(binary, address);
	default:
		if (!binary__link_address(binary, address, map_start, map_offset, &address))
			return NULL;
		return find_linked(binary, address);
	}
}

static const char *make_name(struct symbols *symbols, const struct symbol *symbol)
{
	char text[DEMANGLED_MAX];
	const char *name = demangle(symbol->raw, text) ?: symbol->raw;
	autobuf struct buf stub = { 0 };

	if (!symbol->plt)
		return interner__text(&symbols->strings, name);
	buf__printf(&stub, "%s@plt", name);
	return stub.failed ? NULL : interner__text(&symbols->strings, (char *)stub.data);
}

static const char *name_of(struct binary *binary, struct symbol *symbol)
{
	if (!symbol)
		return NULL;
	if (!symbol->shown)
		symbol->shown = make_name(binary->symbols, symbol);
	return symbol->shown ?: symbol->raw;
}

const char *binary__function(struct binary *binary, uint64_t address, uint64_t map_start,
			     uint64_t map_offset)
{
	return name_of(binary, find_symbol(binary, address, map_start, map_offset));
}

const char *binary__linked_function(struct binary *binary, uint64_t address)
{
	load_once(binary);
	return name_of(binary, find_linked(binary, address));
}

const struct symbols_problem *symbols__problems(const struct symbols *symbols, size_t *count)
{
	*count = symbols->nr_problems;
	return symbols->problems;
}
