// SPDX-License-Identifier: GPL-2.0-only
#include "code/symbols/locate.h"

#include <inttypes.h>

#include "code/binaries/made_id.h"
#include "code/runtimes/address.h"
#include "code/symbols/binary.h"
#include "code/symbols/demangle.h"
#include "code/symbols/elf_symbols.h"
#include "code/symbols/source_lines.h"

static bool auto_reads(const struct build_id *id)
{
	return made_id__is_jit(id) &&
	       (made_id__jit_maker(id) == JIT_NODE || made_id__jit_maker(id) == JIT_JAVA);
}

static enum name_gap gap_of(const struct binary *binary, uint64_t address)
{
	switch (binary->key.kind) {
	case BINARY_KERNEL:
	case BINARY_MODULE:
		return NAME_KERNEL_HIDDEN;
	case BINARY_JIT:
		if (binary->symbols->name_ambiguous)
			return NAME_REUSED;
		return !binary->symbols->was_unwound && auto_reads(&binary->key.build_id) ?
			       NAME_NOT_READ :
			       NAME_NOT_LISTED;
	default:
		if (!binary->layout.nr_code && !binary->layout.unlinked)
			return NAME_NO_BINARY;
		return runtime_address__is(address) ? NAME_UNCHECKED : NAME_STRIPPED;
	}
}

/* A runtime's frame has its line and its kind in its address, and its file beside its name. */
static void locate_in_runtime(struct binary *binary, uint64_t address, uint64_t offset,
			      unsigned int flags, struct location *location)
{
	const struct symbol *file;

	if (runtime_address__kind(address) == RUNTIME_INTERPRETED)
		location->kind = LOCATION_INTERPRETED;
	else
		location->kind = LOCATION_JIT;
	location->inlined = runtime_address__kind(address) == RUNTIME_INLINED;
	if (!(flags & LOCATE_LINES))
		return;
	if (!TAKE(binary->tried_lines, true)) {
		autoelf struct elf_file *saved = binary__open(binary);

		if (saved)
			elf_symbols__add_files(&binary->source_files, saved);
		if (symtab__index(&binary->source_files))
			symtab__release(&binary->source_files);
	}
	file = symtab__find(&binary->source_files, offset);
	location->file = file ? file->raw : "";
	location->line = runtime_address__line(address);
}

static const char *path_of(struct symbols *symbols, const struct source_frame *frame)
{
	autobuf struct buf path = { 0 };

	/* Distributions make the directory relative, and the file's name then begins with it. */
	if (!frame->file || *frame->file == '/' || !frame->directory || *frame->directory != '/')
		return frame->file ?: "";
	buf__printf(&path, "%s/%s", frame->directory, frame->file);
	return path.failed ? NULL : interner__text(&symbols->strings, (char *)path.data);
}

static const char *name_of(struct symbols *symbols, const struct source_frame *frame)
{
	char text[DEMANGLED_MAX];

	if (!frame->function || !*frame->function)
		return UNKNOWN_NAME;
	return demangle(frame->function, text) ? interner__text(&symbols->strings, text) :
						 frame->function;
}

/* Start-up code and stubs have no lines, however the program was built. */
static bool is_from_linker(const char *function)
{
	return strchr("_.[", *function) || strstr(function, "@plt");
}

/* The outermost function keeps its symbol's name, so that it is the same with and without flags. */
static int locate_in_source(struct binary *binary, uint64_t link_address, unsigned int flags,
			    struct located *found)
{
	struct source_frame frames[MAX_SOURCE_FRAMES];
	const struct location outer = found->locations[0];
	size_t count;

	if (!TAKE(binary->tried_lines, true))
		binary->lines = source_lines__read(binary);
	count = binary->lines ? source_lines__find(binary->lines, link_address, frames) : 0;
	found->no_lines =
		!count && (!binary->lines || !(outer.place || is_from_linker(outer.function)));
	if (!count)
		return 0;
	found->count = flags & LOCATE_INLINED ? count : 1;
	for (size_t i = 0; i < found->count; i++) {
		struct location *location = &found->locations[i];

		*location = outer;
		location->inlined = i + 1 < found->count;
		if (location->inlined) {
			location->function = name_of(binary->symbols, &frames[i]);
			location->place = NULL;
		}
		if (flags & LOCATE_LINES) {
			location->file = path_of(binary->symbols, &frames[i]);
			location->line = frames[i].line;
		}
		if (!location->function || !location->file)
			return -ENOMEM;
	}
	return 0;
}

/* No call comes before these, so the return address that leads to one is its first byte. */
static const char *if_trampoline(const char *next)
{
	static const char *const names[] = { "__restore_rt", "__kernel_rt_sigreturn",
					     "__start_context", "__startcontext" };

	for (size_t i = 0; next && i < ARRAY_SIZE(names); i++)
		if (!strcmp(next, names[i]))
			return next;
	return NULL;
}

static void locate_unnamed(struct binary *binary, uint64_t address, uint64_t map_start,
			   uint64_t map_offset, struct located *found)
{
	struct code_place place = { .address = address - map_start, .map_offset = map_offset };
	char digits[20];

	if (!build_id__equal(&binary->key.build_id, &unchecked_id))
		place.build_id = binary->key.build_id;
	if (binary__link_address(binary, address, map_start, map_offset, &address)) {
		place.address = binary__unnamed_start(binary, address);
		snprintf(digits, sizeof(digits), "%" PRIx64, place.address);
		found->locations->function = unnamed__name(binary->key.path, digits, found->name);
	} else if (found->gap == NAME_NO_BINARY && place.build_id.size) {
		place.in_file = true;
	} else {
		return;
	}
	found->locations->place = code_place__format(&place, found->place);
}

int binary__locate(struct binary *binary, uint64_t address, uint64_t map_start, uint64_t map_offset,
		   unsigned int flags, struct located *found)
{
	const char *function =
		binary__function(binary, address, map_start, map_offset) ?:
			if_trampoline(binary__function(binary, address + 1, map_start, map_offset));
	struct location *location = found->locations;
	enum binary_kind kind = binary->key.kind;
	uint64_t link_address;

	*location = (struct location){ .binary = binary->key.path,
				       .function = function ?: UNKNOWN_NAME,
				       .file = "" };
	found->count = 1;
	found->gap = function ? NAME_KNOWN : gap_of(binary, address);
	found->no_lines = false;
	if (kind == BINARY_KERNEL || kind == BINARY_MODULE)
		location->kind = LOCATION_KERNEL;
	else if (kind == BINARY_JIT)
		location->kind = LOCATION_JIT;
	else if (!function && !runtime_address__is(address))
		locate_unnamed(binary, address, map_start, map_offset, found);
	if (kind != BINARY_USER)
		return 0;

	if (runtime_address__is(address))
		locate_in_runtime(binary, address, address - map_start + map_offset, flags,
				  location);
	else if (flags &&
		 binary__link_address(binary, address, map_start, map_offset, &link_address))
		return locate_in_source(binary, link_address, flags, found);
	return 0;
}

int symbols__locate_again(struct symbols *symbols, const char *path, const struct code_place *place,
			  struct located *found)
{
	struct binary_query query = { binary_kind__of(path, false), path,
				      .build_id = place->build_id };
	struct binary *binary;
	const char *function;

	found->gap = NAME_NO_BINARY;
	if (!place->build_id.size || (query.kind != BINARY_USER && query.kind != BINARY_VDSO))
		return 0;
	binary = symbols__binary(symbols, &query);
	if (!binary)
		return -ENOMEM;
	if (place->in_file)
		return binary__locate(binary, place->address, 0, place->map_offset, 0, found) ?:
			       strcmp(found->locations->function, UNKNOWN_NAME) != 0;
	function = binary__linked_function(binary, place->address) ?:
			   if_trampoline(binary__linked_function(binary, place->address + 1));
	*found->locations = (struct location){ .binary = path, .function = function };
	found->gap = function ? NAME_KNOWN : gap_of(binary, 0);
	return !!function;
}

const char *binary__address(struct binary *binary, uint64_t address, uint64_t map_start,
			    uint64_t map_offset, char out[ADDRESS_TEXT])
{
	enum binary_kind kind = binary->key.kind;
	uint64_t offset = address - map_start;
	const char *base = "";

	if (kind == BINARY_JIT || (kind == BINARY_KERNEL && !binary->key.reference) ||
	    (kind == BINARY_USER && runtime_address__is(address)))
		return NULL;
	if (kind == BINARY_KERNEL) {
		base = binary__reference_name(binary);
		offset = address - binary->key.reference;
	} else if (kind == BINARY_MODULE) {
		base = "module";
	} else if (!binary__link_address(binary, address, map_start, map_offset, &offset)) {
		base = "file";
		offset += kind == BINARY_VDSO ? 0 : map_offset;
	}
	snprintf(out, ADDRESS_TEXT, "%.64s%s0x%" PRIx64, base, *base ? "+" : "", offset);
	return out;
}

const char *binary__build_id(const struct binary *binary, char out[BUILD_ID_TEXT])
{
	const struct build_id *id = &binary->key.build_id;

	return id->size && !build_id__equal(id, &unchecked_id) ? build_id__format(id, out) : NULL;
}

int symbols__fetch_error(const struct symbols *symbols)
{
	return symbols->fetch_error;
}
