// SPDX-License-Identifier: GPL-2.0-only
#include "code/symbols/dwarf_lines.h"

#include <dwarf.h>

#include "base/buf.h"
#include "base/compare.h"

#define MAX_NESTING 1024
/* Many entries can share one long list of ranges. */
#define MAX_RANGES ((size_t)1 << 26)
#define NONE UINT32_MAX

struct owned_span {
	uint64_t start, end;
	uint32_t owner; /* a later one lies inside an earlier one */
	uint32_t outer; /* the nearest span before it that was still open at its start */
};

struct span_index {
	struct owned_span *spans;
	size_t count;
};

/* A function, or a call that was inlined into another scope. */
struct scope {
	Dwarf_Die die;
	uint32_t outer;
};

struct dwarf_unit {
	Dwarf_Die die;
	Dwarf_Die entries; /* the same, but for a unit whose entries are in a .dwo file */
	bool indexed;
	/* What the linker threw away lies at address 0, and its lines mix with those up to here. */
	uint64_t discarded_end;
	struct scope *scopes;
	size_t nr_scopes;
	struct span_index index;
};

struct dwarf_lines {
	struct dwarf_unit *units;
	size_t nr_units;
	struct span_index index;
	size_t ranges_left;
};

static int by_start_then_owner(const void *left, const void *right)
{
	const struct owned_span *a = left, *b = right;

	return COMPARE(a->start, b->start) ?: COMPARE(a->owner, b->owner);
}

static uint32_t open_at(const struct span_index *index, uint32_t span, uint64_t address)
{
	while (span != NONE && index->spans[span].end <= address)
		span = index->spans[span].outer;
	return span;
}

static void span_index__finish(struct span_index *index)
{
	if (index->count)
		qsort(index->spans, index->count, sizeof(*index->spans), by_start_then_owner);
	for (size_t i = 0; i < index->count; i++)
		index->spans[i].outer = open_at(index, i ? i - 1 : NONE, index->spans[i].start);
}

/* The owner of the innermost span that holds the address, or NONE. */
static uint32_t span_index__find(const struct span_index *index, uint64_t address)
{
	uint32_t span = 0;

	if (!index->count || address < index->spans[0].start)
		return NONE;
	for (size_t count = index->count; count > 1; count -= count / 2)
		span += index->spans[span + count / 2].start <= address ? count / 2 : 0;
	span = open_at(index, span, address);
	return span == NONE ? NONE : index->spans[span].owner;
}

/* Gives how many it added, or a negative errno. */
static int add_spans(struct dwarf_lines *lines, struct dwarf_unit *unit, struct span_index *index,
		     Dwarf_Die *die, uint32_t owner)
{
	Dwarf_Addr base, start, end;
	int count = 0;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
		struct owned_span *span;

		if (!lines->ranges_left)
			return -E2BIG;
		lines->ranges_left--;
		if (start <= 1)
			unit->discarded_end = MAX(unit->discarded_end, end);
		if (start <= 1 || start >= end)
			continue;
		span = ARRAY_APPEND(index->spans, index->count);
		if (!span)
			return -ENOMEM;
		*span = (struct owned_span){ start, end, owner, NONE };
		count++;
	}
	return count;
}

/* Gives 1 if the entry has code, and so is now the last scope. */
static int add_scope(struct dwarf_lines *lines, struct dwarf_unit *unit, Dwarf_Die *die,
		     uint32_t outer)
{
	int count = add_spans(lines, unit, &unit->index, die, unit->nr_scopes);
	struct scope *scope;

	if (count <= 0)
		return count;
	scope = ARRAY_APPEND(unit->scopes, unit->nr_scopes);
	if (!scope)
		return -ENOMEM;
	*scope = (struct scope){ *die, outer };
	return 1;
}

/* A walk of the entries. Each level knows the scope that it is in, if that has code. */
struct level {
	Dwarf_Die die;
	uint32_t scope;
};

static int add_scopes(struct dwarf_lines *lines, struct dwarf_unit *unit)
{
	autofree struct level *levels = calloc(MAX_NESTING + 1, sizeof(*levels));
	const void *last = NULL;
	size_t depth = 0;

	if (!levels)
		return -ENOMEM;
	levels->scope = NONE;
	if (dwarf_child(&unit->entries, &levels->die))
		return 0;
	/* A broken link to a sibling could have the same entries walked again and again. */
	while (levels[depth].die.addr > last) {
		struct level *level = &levels[depth];
		int tag = dwarf_tag(&level->die), added = 0;
		bool inlined = tag == DW_TAG_inlined_subroutine && level->scope != NONE;

		last = level->die.addr;
		if (inlined || tag == DW_TAG_subprogram)
			added = add_scope(lines, unit, &level->die, inlined ? level->scope : NONE);
		if (added < 0)
			return added;
		if (added)
			level[1].scope = unit->nr_scopes - 1;
		else
			level[1].scope = tag == DW_TAG_subprogram || inlined ? NONE : level->scope;
		if (!dwarf_child(&level->die, &level[1].die)) {
			if (++depth == MAX_NESTING)
				return -E2BIG;
			continue;
		}
		while (dwarf_siblingof(&levels[depth].die, &levels[depth].die))
			if (!depth--)
				return 0;
	}
	return -EBADMSG;
}

/* Half an index would give the lines of inlined calls to their callers, so it is all or none. */
static void index_unit(struct dwarf_lines *lines, struct dwarf_unit *unit)
{
	uint8_t type = 0;

	unit->indexed = true;
	dwarf_cu_info(unit->die.cu, NULL, &type, NULL, &unit->entries, NULL, NULL, NULL);
	if (type != DW_UT_skeleton)
		unit->entries = unit->die;
	if (unit->entries.addr && add_scopes(lines, unit)) {
		unit->index.count = 0;
		unit->discarded_end = UINT64_MAX;
	}
	span_index__finish(&unit->index);
}

struct dwarf_lines *dwarf_lines__new(Dwarf *dwarf)
{
	CLEANUP(dwarf_lines__free) struct dwarf_lines *lines = calloc(1, sizeof(*lines));
	Dwarf_CU *next = NULL;
	Dwarf_Die die;
	uint8_t type;

	if (!lines)
		return NULL;
	lines->ranges_left = MAX_RANGES;
	/* Not by .debug_aranges, which LLVM leaves out. */
	while (!dwarf_get_units(dwarf, next, &next, NULL, &type, &die, NULL)) {
		struct dwarf_unit *unit;

		if (type != DW_UT_compile && type != DW_UT_skeleton)
			continue;
		unit = ARRAY_APPEND(lines->units, lines->nr_units);
		if (!unit)
			return NULL;
		unit->die = die;
		if (add_spans(lines, unit, &lines->index, &die, lines->nr_units - 1) < 0)
			return NULL;
	}
	span_index__finish(&lines->index);
	return lines->index.count ? TAKE_PTR(lines) : NULL;
}

void dwarf_lines__free(struct dwarf_lines *lines)
{
	if (!lines)
		return;
	for (size_t i = 0; i < lines->nr_units; i++) {
		free(lines->units[i].scopes);
		free(lines->units[i].index.spans);
	}
	free(lines->units);
	free(lines->index.spans);
	free(lines);
}

static const char *text_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static const char *name_of(Dwarf_Die *die)
{
	return text_of(die, DW_AT_linkage_name)		     ?:
		       text_of(die, DW_AT_MIPS_linkage_name) ?:
							       text_of(die, DW_AT_name);
}

static void place_address(struct dwarf_unit *unit, uint64_t address, struct source_frame *frame)
{
	Dwarf_Line *line = dwarf_getsrc_die(&unit->die, address);
	int number;

	if (address < unit->discarded_end || !line || dwarf_lineno(line, &number) || number <= 0)
		return;
	frame->file = dwarf_linesrc(line, NULL, NULL);
	frame->line = number;
}

static void place_call(struct dwarf_unit *unit, Dwarf_Die *call, struct source_frame *frame)
{
	Dwarf_Attribute attribute;
	Dwarf_Word file, line;
	Dwarf_Files *files;

	if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file) ||
	    dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line) || !line ||
	    line > UINT32_MAX || dwarf_getsrcfiles(&unit->die, &files, NULL))
		return;
	frame->file = dwarf_filesrc(files, file, NULL, NULL);
	frame->line = line;
}

size_t dwarf_lines__find(struct dwarf_lines *lines, uint64_t address,
			 struct source_frame frames[MAX_SOURCE_FRAMES])
{
	uint32_t found = span_index__find(&lines->index, address);
	struct source_frame blank = { 0 };
	struct dwarf_unit *unit;
	size_t last = 0;

	if (found == NONE)
		return 0;
	unit = &lines->units[found];
	if (!unit->indexed)
		index_unit(lines, unit);
	blank.directory = text_of(&unit->die, DW_AT_comp_dir);
	frames[0] = blank;
	place_address(unit, address, frames);
	for (found = span_index__find(&unit->index, address); found != NONE;) {
		struct scope *scope = &unit->scopes[found];

		frames[last].function = name_of(&scope->die);
		found = scope->outer;
		if (found == NONE)
			break;
		last += last < MAX_SOURCE_FRAMES - 1;
		frames[last] = blank;
		place_call(unit, &scope->die, &frames[last]);
	}
	return last + 1;
}
