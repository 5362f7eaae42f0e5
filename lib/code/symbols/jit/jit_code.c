// SPDX-License-Identifier: GPL-2.0-only
#include "code/symbols/jit/jit_code.h"

#include "code/binaries/jit_copy.h"
#include "code/symbols/jit/jitdump.h"
#include "code/symbols/jit/perf_map.h"

#define MAX_ORIGINS 8

/* Code that came with a fork. */
struct jit_origin {
	struct build_id id;
	struct jit_code *ancestor; /* NULL if it has no names */
	uint64_t forked_at;
	bool shared; /* so that what the ancestor generates later is the child's too */
};

struct jit_code {
	struct jit_table map, dump;
	uint64_t dump_end; /* the time of its last function */
	struct jit_origin origins[MAX_ORIGINS];
	size_t nr_origins;
};

void jit_code__free(struct jit_code *code)
{
	if (!code)
		return;
	jit_table__release(&code->map);
	jit_table__release(&code->dump);
	free(code);
}

static bool has_own_names(const struct jit_code *code)
{
	return code && (code->map.functions.nr_symbols || code->dump.functions.nr_symbols);
}

static const char *how_to_list(const struct build_id *id, bool was_unwound)
{
#define NO_LIST "no list of this process's generated code was found"
	switch (made_id__is_jit(id) ? made_id__jit_maker(id) : JIT_UNKNOWN) {
	case JIT_NODE:
		/* Its first samples may lack names. If it cannot be read, a fallback says so. */
		if (was_unwound)
			return NULL;
		return NO_LIST ": record with --call-graph auto, or start Node.js with "
			       "--perf-basic-prof";
	case JIT_DOTNET:
		return NO_LIST ": start .NET with DOTNET_PerfMapEnabled=1";
	case JIT_JAVA:
		if (was_unwound)
			return "the JVM was not read for some samples, as when it ends within a "
			       "moment: a perf map from 'jcmd PID Compiler.perfmap' would name "
			       "them";
		return NO_LIST ": record with --call-graph auto, which needs none for HotSpot";
	default:
		return NO_LIST ": have its runtime write a perf map or a jitdump, if it can";
	}
}

/* Pids are reused, so the file in /tmp is known to be this process's only while it runs. */
static bool may_read_local_list(const struct symtab_key *key)
{
	return key->local && key->pid &&
	       (!key->build_id.size || jit_copy__is_of(key->pid, &key->build_id) > 0);
}

static void place_table(struct symbols *symbols, struct jit_table *table)
{
	if (symbols->table_bytes >= TABLES_IN_MEMORY)
		jit_table__move(table, &symbols->table_file);
	symbols->table_bytes += jit_table__bytes(table);
}

static void load_own(struct binary *binary, struct buf *journal)
{
	struct jit_code *code = binary->jit = calloc(1, sizeof(*code));
	autobuf struct buf text = { 0 };
	const char *problem;
	int ret = 0;

	binary__read_saved_list(binary, ENTRY_JIT_JOURNAL, journal);
	if (code && binary__read_saved_list(binary, ENTRY_JITDUMP, &text))
		code->dump_end = jitdump__parse(text.data, text.size, &code->dump);
	problem = binary->problem;
	text.size = 0;
	if (!binary__read_saved_list(binary, ENTRY_JIT_MAP, &text) && !binary->damaged &&
	    may_read_local_list(&binary->key))
		ret = binary__read_local_list(binary, &text);
	binary->problem = binary->problem ?: problem;
	if (code)
		perf_map__parse(&text, journal, &code->map);
	if (!code || jit_table__index(&code->map) || jit_table__index(&code->dump)) {
		jit_code__free(TAKE_PTR(binary->jit));
		binary->problem = "there is not enough memory for its symbols";
		return;
	}
	place_table(binary->symbols, &code->map);
	place_table(binary->symbols, &code->dump);
	if (ret == -EFBIG)
		binary->problem = "the list of generated code is larger than 1 GiB";
	else if (ret == -EACCES)
		binary->problem = "permission to read the list of generated code is denied";
}

static void add_origin(struct jit_code *code, const struct jit_entry *entry)
{
	struct jit_origin origin = { .id.size = BUILD_ID_MAX,
				     .forked_at = entry->time,
				     .shared = entry->event == JIT_SHARES };

	memcpy(origin.id.bytes, entry->data, BUILD_ID_MAX);
	for (size_t i = 0; i < code->nr_origins; i++)
		if (build_id__equal(&code->origins[i].id, &origin.id))
			return;
	if (code->nr_origins < MAX_ORIGINS)
		code->origins[code->nr_origins++] = origin;
}

void jit_code__load(struct binary *binary, jit_ancestor_fn *find_ancestor)
{
	autobuf struct buf journal = { 0 };
	struct jit_entry entry;
	bool has_names;

	load_own(binary, &journal);
	if (!binary->jit || !find_ancestor)
		return;
	for (size_t at = 0; jit_journal__next(&journal, &at, &entry);)
		if ((entry.event == JIT_FORKED || entry.event == JIT_SHARES) &&
		    entry.size == BUILD_ID_MAX)
			add_origin(binary->jit, &entry);
	has_names = has_own_names(binary->jit);
	for (size_t i = 0; i < binary->jit->nr_origins; i++) {
		struct jit_origin *origin = &binary->jit->origins[i];
		struct jit_code *ancestor = find_ancestor(binary->symbols, &origin->id);

		origin->ancestor = has_own_names(ancestor) ? ancestor : NULL;
		has_names |= !!origin->ancestor;
	}
	if (has_names)
		return;
	jit_code__free(TAKE_PTR(binary->jit));
	binary->problem =
		binary->problem ?: how_to_list(&binary->key.build_id, binary->symbols->was_unwound);
}

/* The dump has exact times, but a runtime may hold back its last records for long. */
static struct jit_answer find_own(struct jit_code *code, uint64_t address, uint64_t time)
{
	struct jit_answer dumped = jit_table__find(&code->dump, address, time);
	struct jit_answer mapped = jit_table__find(&code->map, address, time);
	bool by_map = dumped.verdict == JIT_UNLISTED ||
		      (time > code->dump_end && mapped.verdict != JIT_UNLISTED);
	struct jit_answer answer = by_map ? mapped : dumped;

	answer.varies = dumped.varies || mapped.varies ||
			(dumped.symbol && mapped.symbol &&
			 strcmp(dumped.symbol->raw, mapped.symbol->raw) != 0);
	/* The two may spell one function differently, which must not make it two. */
	if (dumped.symbol && mapped.symbol && !dumped.varies && !mapped.varies &&
	    dumped.symbol->start == mapped.symbol->start)
		return dumped;
	return answer;
}

struct jit_answer jit_code__find(struct jit_code *code, uint64_t address, uint64_t time)
{
	struct jit_answer own = code ? find_own(code, address, time) : (struct jit_answer){ 0 };

	for (size_t i = 0; code && i < code->nr_origins; i++) {
		const struct jit_origin *origin = &code->origins[i];
		struct jit_answer inherited = { 0 };

		if (origin->ancestor)
			inherited = find_own(origin->ancestor, address,
					     origin->shared ? time : origin->forked_at);

		if (inherited.verdict == JIT_UNLISTED ||
		    (inherited.verdict == JIT_LISTED_LATER && !origin->shared))
			continue;
		own.varies = inherited.varies =
			own.verdict != JIT_UNLISTED || (origin->shared && inherited.varies);
		if (own.verdict == JIT_BEING_LISTED &&
		    (!inherited.symbol || strcmp(own.symbol->raw, inherited.symbol->raw) != 0))
			return (struct jit_answer){ NULL, JIT_AMBIGUOUS, true };
		return own.verdict == JIT_UNLISTED || own.verdict == JIT_LISTED_LATER ? inherited :
											own;
	}
	return own;
}
