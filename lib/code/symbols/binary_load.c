// SPDX-License-Identifier: GPL-2.0-only
/* Fills the table of each kind of binary from the best source that there is. */
#include <fcntl.h>
#include <lzma.h>

#include "base/io.h"
#include "code/symbols/binary.h"
#include "code/symbols/elf_symbols.h"
#include "code/symbols/go_symbols.h"
#include "code/symbols/symbol_lines.h"
#include "system/host/kernel.h"
#include "system/host/notes.h"

#define MODULE_NAME_MAX 80
#define KALLSYMS_PIECE (64 << 10)
#define MINI_DEBUG_MAX ((size_t)256 << 20)

/* The packed file of symbols that Fedora and its kin leave in a stripped binary. */
static int open_mini_debug(const struct elf_file *binary, struct elf_file **file)
{
	Elf_Data *packed = elf_file__data(binary, elf_file__section(binary, ".gnu_debugdata"));
	lzma_stream stream = LZMA_STREAM_INIT;
	autobuf struct buf image = { 0 };
	lzma_ret ret;

	if (!packed)
		return -ENOENT;
	ret = lzma_stream_decoder(&stream, MINI_DEBUG_MAX, 0);
	stream.next_in = packed->d_buf;
	stream.avail_in = packed->d_size;
	while (ret == LZMA_OK && image.size < MINI_DEBUG_MAX) {
		stream.avail_out = 65536;
		stream.next_out = buf__reserve(&image, stream.avail_out);
		ret = stream.next_out ? lzma_code(&stream, LZMA_FINISH) : LZMA_MEM_ERROR;
		image.size = stream.total_out;
	}
	lzma_end(&stream);
	return ret == LZMA_STREAM_END ?
		       elf_file__open_image(TAKE_PTR(image.data), image.size, file) :
		       -ENOEXEC;
}

/* Gives a file that has them, or adds Go's own. A server is the last resort. */
static struct elf_file *find_stripped_names(struct binary *binary, const struct elf_file *file)
{
	struct elf_file *debug = binary__open_debug(binary, file, ".symtab");

	if (debug ||
	    (file && (go_symbols__add(&binary->table, file) || !open_mini_debug(file, &debug))))
		return debug;
	if (binary->key.kind == BINARY_VDSO)
		return NULL;
	return symbols__fetch_debug(binary->symbols,
				    file ? &file->build_id : &binary->key.build_id);
}

static void load_elf(struct binary *binary)
{
	autoelf struct elf_file *file = binary__open(binary);
	autoelf struct elf_file *debug = NULL;
	struct symtab *table = &binary->table;

	if (!elf_file__section(file, ".symtab"))
		debug = find_stripped_names(binary, file);
	if (!file && !debug)
		return;
	table->failed |= elf_layout__read(&binary->layout, file ?: debug, !file);
	elf_symbols__add(table, debug ?: file, SHT_SYMTAB);
	if (file)
		elf_symbols__add(table, file, SHT_DYNSYM);
	binary->stripped = true;
	for (size_t i = 0; binary->stripped && i < table->nr_symbols; i++)
		binary->stripped = table->symbols[i].binding != SYMBOL_LOCAL;
	binary->replaced = false;
	if (table->nr_symbols)
		binary->problem = NULL;
	else
		binary__set_problem(binary, "it is stripped, and no debug file was found");
	elf_symbols__add_plt(table, file ?: debug);
}

/* The kernel takes tens of milliseconds to write it, so one copy serves every module. */
static const struct buf *live_kallsyms(struct symbols *symbols)
{
	if (!symbols->live_kallsyms.size)
		io__read_file(AT_FDCWD, "/proc/kallsyms", SYMBOL_LIST_MAX, &symbols->live_kallsyms);
	return &symbols->live_kallsyms;
}

static bool is_running(const struct binary *binary, const struct build_id *running)
{
	return binary->key.build_id.size ? build_id__matches(&binary->key.build_id, running) :
					   binary->key.local;
}

const char *binary__reference_name(const struct binary *binary)
{
	const char *bracket = strrchr(binary->key.path, ']');

	return bracket && bracket[1] ? bracket + 1 : "_text";
}

/* Without the reference's address the others are of no use, or are hidden as zeros. */
static bool keep_if_placed(struct binary *binary, uint64_t reference)
{
	binary->reference_in_table = reference;
	if (!reference)
		symtab__release(&binary->table);
	return binary->table.nr_symbols;
}

static bool load_kallsyms(struct binary *binary, const struct buf *text)
{
	struct kallsyms_filter filter = { .reference = binary__reference_name(binary) };

	return text->size && keep_if_placed(binary, kallsyms__parse((char *)text->data, text->size,
								    &filter, &binary->table));
}

/* Piece by piece: fresh memory for all of its text would cost as much as parsing does. */
static bool load_saved_kallsyms(struct binary *binary, const char *name)
{
	struct kallsyms_filter filter = { .reference = binary__reference_name(binary) };
	size_t size = 0, whole_lines;
	autoclose int fd = binary__open_saved_list(binary, name, &size);
	char text[KALLSYMS_PIECE];
	uint64_t reference = 0, found;

	for (size_t at = 0; fd >= 0 && at < size; at += whole_lines) {
		size_t piece = MIN(size - at, sizeof(text));
		const char *newline;

		if (io__pread(fd, text, piece, (off_t)at))
			return keep_if_placed(binary, 0);
		newline = at + piece < size ? memrchr(text, '\n', piece) : NULL;
		whole_lines = newline ? (size_t)(newline + 1 - text) : piece;
		found = kallsyms__parse(text, whole_lines, &filter, &binary->table);
		reference = reference ?: found;
	}
	return keep_if_placed(binary, reference);
}

static bool load_vmlinux(struct binary *binary)
{
	static const struct {
		const char *before, *after;
	} places[] = {
		{ "/boot/vmlinux-", "" },
		{ "/lib/modules/", "/build/vmlinux" },
		{ SYSTEM_DEBUG_DIRECTORY "/boot/vmlinux-", "" },
		{ SYSTEM_DEBUG_DIRECTORY "/lib/modules/", "/vmlinux" },
	};
	autoelf struct elf_file *file = binary__open_saved(binary, ENTRY_ELF);
	char path[PATH_MAX];

	for (size_t i = 0; !file && i < ARRAY_SIZE(places); i++) {
		snprintf(path, sizeof(path), "%s%s%s", places[i].before, binary->key.release,
			 places[i].after);
		file = binary__open_at(binary, path);
	}
	file = file ?: binary__open_debug(binary, NULL, ".symtab");
	if (!file)
		return false;
	elf_symbols__add(&binary->table, file, SHT_SYMTAB);
	return keep_if_placed(binary, elf_symbols__value(file, binary__reference_name(binary)));
}

static void load_kernel(struct binary *binary)
{
	struct build_id running = { 0 };

	notes__read_build_id("/sys/kernel/notes", &running);
	if (load_saved_kallsyms(binary, NULL) || load_saved_kallsyms(binary, ENTRY_KALLSYMS) ||
	    (is_running(binary, &running) &&
	     load_kallsyms(binary, live_kallsyms(binary->symbols))) ||
	    load_vmlinux(binary)) {
		binary->problem = NULL;
		symtab__sort(&binary->table);
		return;
	}
	if (is_running(binary, &running))
		binary__set_problem(
			binary, "its symbols were not saved, and /proc/kallsyms hides addresses");
	else if (binary->key.build_id.size)
		binary__set_replaced(binary, "its symbols were not saved, and the running kernel "
					     "has another build-id");
	else
		binary->problem = "it was recorded elsewhere, without a build-id";
}

struct live_module {
	char name[MODULE_NAME_MAX];
	uint64_t start;
	struct build_id build_id;
};

/* perf names a module by its file, where it finds one: .../snd-pcm.ko.xz is [snd_pcm]. */
static void module_name(const char *path, char name[MODULE_NAME_MAX])
{
	const char *base = basename(path);

	base += *base == '[';
	snprintf(name, MODULE_NAME_MAX, "[%.*s]", (int)strcspn(base, ".]"), base);
	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
}

static int note_module(void *context, const struct mapping *mapping)
{
	struct live_module *module = context;

	if (strcmp(mapping->path, module->name) == 0) {
		module->start = mapping->start;
		module->build_id = mapping->identity.build_id;
	}
	return 0;
}

static void load_live_module(struct binary *binary)
{
	struct live_module module = { 0 };
	struct kallsyms_filter filter = { .module = module.name };
	const struct buf *text;

	module_name(binary->key.path, module.name);
	kernel__mappings("", note_module, &module);
	if (!module.start || !is_running(binary, &module.build_id))
		return;
	filter.base = module.start;
	text = live_kallsyms(binary->symbols);
	if (text->size)
		kallsyms__parse((char *)text->data, text->size, &filter, &binary->table);
}

static void load_module(struct binary *binary)
{
	load_live_module(binary);
	symtab__sort(&binary->table);
	if (!binary->table.nr_symbols)
		load_elf(binary);
}

void symbols__keep_table(struct symbols *symbols, struct symtab *table)
{
	if (symbols->table_bytes >= TABLES_IN_MEMORY)
		symtab__move(table, &symbols->table_file);
	symbols->table_bytes += symtab__bytes(table);
}

void binary__load(struct binary *binary)
{
	enum binary_kind kind = binary->key.kind;

	if (kind == BINARY_KERNEL)
		load_kernel(binary);
	else if (kind == BINARY_MODULE)
		load_module(binary);
	else
		load_elf(binary);
	if (binary->damaged && !binary->problem)
		binary->problem =
			"its saved copy is damaged, so they come from another of the same build";
	if (symtab__index(&binary->table)) {
		symtab__release(&binary->table);
		binary->problem = "there is not enough memory for its symbols";
	}
	if (kind != BINARY_KERNEL)
		symbols__keep_table(binary->symbols, &binary->table);
}
