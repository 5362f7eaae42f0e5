// SPDX-License-Identifier: GPL-2.0-only
/* Finds the files of a binary, and refuses those of any other build. */
#include <fcntl.h>

#include "base/io.h"
#include "code/binaries/binary_sum.h"
#include "code/binaries/elf_identity.h"
#include "code/binaries/made_id.h"
#include "code/symbols/binary.h"
#include "code/symbols/debuginfod.h"

bool build_id__matches(const struct build_id *a, const struct build_id *b)
{
	return a->size && b->size && memcmp(a->bytes, b->bytes, BUILD_ID_MAX) == 0;
}

void binary__set_problem(struct binary *binary, const char *problem)
{
	if (!binary->replaced && !binary->damaged)
		binary->problem = problem;
}

void binary__set_replaced(struct binary *binary, const char *problem)
{
	binary__set_problem(binary, problem);
	binary->replaced = true;
}

/* The size that a build-id had, if perf has padded it: that of MD5 and UUIDs, or of xxHash. */
static struct build_id without_padding(struct build_id id)
{
	static const uint8_t zeros[BUILD_ID_MAX];

	for (uint8_t size = 16; size && size < id.size; size -= 8) {
		if (memcmp(id.bytes + size, zeros, BUILD_ID_MAX - size) == 0)
			id.size = size;
	}
	return id;
}

/*
 * The index-th place where a file may be saved, or false when there are no more. perf may name its
 * cache by the padded build-id, so both forms are tried.
 */
static bool saved_path(const struct binary *binary, size_t index, const char *name,
		       char path[PATH_MAX])
{
	const struct symbols *symbols = binary->symbols;
	struct build_id forms[] = { binary->key.build_id, without_padding(binary->key.build_id) };
	size_t nr_forms = forms[0].size == forms[1].size ? 1 : 2, place = index / nr_forms;
	struct binary_key key = { NULL, name ? BINARY_USER : BINARY_KERNEL,
				  forms[index % nr_forms] };

	if (place < symbols->nr_directories)
		key.debug_dir = symbols->directories[place];
	else if (place == symbols->nr_directories)
		key.debug_dir = symbols->perf_cache;
	if (!key.debug_dir || !forms[0].size)
		return false;
	layout__entry_path(&key, name ?: ENTRY_KALLSYMS, path);
	return true;
}

/* Only a saved copy has a note with an id that was made from the content. */
static bool has_id(const struct elf_file *file, const struct build_id *id)
{
	struct build_id content;

	return build_id__matches(&file->build_id, id) ||
	       (made_id__is_content(id) && !made_id__of_content(file->fd, &content) &&
		build_id__equal(&content, id));
}

struct elf_file *binary__open_at(struct binary *binary, const char *path)
{
	autoelf struct elf_file *file = NULL;

	if (elf_file__open(path, &file) || !has_id(file, &binary->key.build_id))
		return NULL;
	return TAKE_PTR(file);
}

/* Gives a descriptor, unless its checksum shows damage. sum->size is how much of it to read. */
static int open_saved_file(struct binary *binary, const char *path, struct binary_sum *sum)
{
	size_t size = 0;
	autoclose int fd = regular_file__open(path, 0, &size);
	int ret;

	/* An empty file is not opened, but is damage if it has a checksum. */
	if (fd < 0)
		ret = fd == -ENOEXEC && !binary_sum__read(path, sum) ? -EBADMSG : fd;
	else
		ret = binary_sum__check(path, fd, sum);
	if (ret == -ENOKEY)
		*sum = (struct binary_sum){ .size = size };
	if (!ret || ret == -ENOKEY)
		return TAKE_FD(fd);
	if (ret == -EBADMSG || ret == -EIO) {
		binary->problem =
			"its saved copy is damaged or was rewritten (the checksum differs)";
		binary->damaged = true;
	}
	return ret;
}

static int read_list(int fd, size_t size, struct buf *text)
{
	int ret;

	text->size = 0;
	if (fd < 0)
		return fd;
	if (size > SYMBOL_LIST_MAX)
		return -EFBIG;
	if (!buf__reserve(text, size))
		return -ENOMEM;
	ret = io__pread(fd, text->data, size, 0);
	text->size = ret ? 0 : size;
	return ret;
}

int binary__open_saved_list(struct binary *binary, const char *name, size_t *size)
{
	char path[PATH_MAX];

	for (size_t i = 0; saved_path(binary, i, name, path); i++) {
		struct binary_sum sum = { 0 };
		autoclose int fd = open_saved_file(binary, path, &sum);

		if (fd < 0 || sum.size > SYMBOL_LIST_MAX)
			continue;
		binary->problem =
			sum.partial ?
				"they may be missing or out of date, as the disk's limits left "
				"no room to save its list to the end" :
				NULL;
		*size = sum.size;
		return TAKE_FD(fd);
	}
	return -ENOENT;
}

bool binary__read_saved_list(struct binary *binary, const char *name, struct buf *text)
{
	size_t size = 0;
	autoclose int fd = binary__open_saved_list(binary, name, &size);

	return !read_list(fd, size, text);
}

int binary__read_local_list(const struct binary *binary, struct buf *text)
{
	size_t size = 0;
	autoclose int fd = regular_file__open(binary->key.path, O_NOFOLLOW, &size);

	return read_list(fd, size, text);
}

static struct elf_file *open_checked(struct binary *binary, const char *path)
{
	struct binary_sum sum;
	autoclose int fd = open_saved_file(binary, path, &sum);

	return fd < 0 ? NULL : binary__open_at(binary, path);
}

struct elf_file *binary__open_saved(struct binary *binary, const char *name)
{
	char path[PATH_MAX], larger[PATH_MAX];
	struct elf_file *file = NULL;

	for (size_t i = 0; !file && saved_path(binary, i, name, path); i++) {
		if (!strcmp(name, ENTRY_ELF) && layout__larger_copy(path, larger))
			file = open_checked(binary, larger);
		file = file ?: open_checked(binary, path);
	}
	return file;
}

/* Where the file was, without the mark that the kernel adds once it is unlinked. */
static void original_path(const struct binary *binary, char path[PATH_MAX])
{
	size_t size = strlen(binary->key.path), mark = strlen(DELETED_MARK);

	/* What lies there now is another file, unless a build-id shows that it is not. */
	if (binary->key.build_id.size && size > mark &&
	    strcmp(binary->key.path + size - mark, DELETED_MARK) == 0)
		size -= mark;
	snprintf(path, PATH_MAX, "%.*s", (int)size, binary->key.path);
}

static const char *why_not_opened(int code)
{
	switch (code) {
	case -ENOENT:
	case -ENOTDIR:
		return "it was not saved, and is not on this host";
	case -EACCES:
		return "it was not saved, and permission to read it is denied";
	case -ENOEXEC:
		return "it was not saved, and is not an ELF file";
	default:
		return "it was not saved, and cannot be read";
	}
}

static struct elf_file *open_local(struct binary *binary)
{
	autoelf struct elf_file *file = NULL;
	const struct symtab_key *key = &binary->key;
	char path[PATH_MAX];
	int ret = -ENOENT;

	if (!key->build_id.size && !key->local) {
		binary__set_problem(binary, "it was recorded elsewhere, without a build-id");
		return NULL;
	}
	if (build_id__equal(&key->build_id, &unchecked_id)) {
		binary__set_problem(binary,
				    "it has no build-id, and was out of reach when it was sampled");
		return NULL;
	}
	if (key->changed) {
		binary__set_replaced(binary,
				     "it was recorded without a build-id, and has changed since");
		return NULL;
	}
	original_path(binary, path);
	if (key->kind == BINARY_VDSO)
		ret = elf_file__open_vdso(&file);
	else if (path[0] == '/')
		ret = elf_file__open(path, &file);
	if (ret) {
		binary__set_problem(binary, why_not_opened(ret));
		return NULL;
	}
	if (key->build_id.size && !has_id(file, &key->build_id)) {
		binary__set_replaced(
			binary, made_id__is_content(&key->build_id) ?
					"it was not saved, and the one here has other contents" :
					"it was not saved, and the one here has another build-id");
		return NULL;
	}
	binary->assumed_vdso = key->kind == BINARY_VDSO && !key->build_id.size;
	return TAKE_PTR(file);
}

struct elf_file *binary__open(struct binary *binary)
{
	struct elf_file *file = binary__open_saved(binary, layout__file_of(binary->key.kind));

	/* In some caches of perf, the link leads to the file itself. */
	file = file ?: binary__open_saved(binary, "");
	return file ?: open_local(binary);
}

/* Passes a file on if it has the section, and closes it otherwise. */
static struct elf_file *if_it_has(struct elf_file *file, const char *section)
{
	if (elf_file__section(file, section))
		return file;
	elf_file__close(file);
	return NULL;
}

/* A directory of saved files may hold a debug package too. False past the last place. */
static bool installed_path(const struct binary *binary, size_t place, const struct build_id *id,
			   const char *link, char path[PATH_MAX])
{
	const struct symbols *symbols = binary->symbols;
	char hex[BUILD_ID_TEXT] = "", original[PATH_MAX];

	if (place < symbols->nr_directories)
		return snprintf(path, PATH_MAX, "%s/" ENTRIES_DIR "/%.2s/%s.debug",
				symbols->directories[place], build_id__format(id, hex),
				hex + 2) > 0;
	original_path(binary, original);
	return debug_search__path(place - symbols->nr_directories, id, original, link, path);
}

static struct elf_file *open_installed_debug(struct binary *binary, const struct elf_file *file,
					     const char *section)
{
	struct build_id id = without_padding(file ? file->build_id : binary->key.build_id);
	struct elf_debug own = file ? elf_identity__debug(file) : (struct elf_debug){ 0 };
	bool links_by_crc = !id.size || made_id__is_content(&binary->key.build_id);
	size_t first_link = binary->symbols->nr_directories + 1;
	char path[PATH_MAX];

	/* The link has gone with the binary, but nearly always has this name. */
	if (!file && !links_by_crc) {
		original_path(binary, path);
		snprintf(own.link, sizeof(own.link), "%.*s.debug", NAME_MAX - 6, basename(path));
	}
	for (size_t place = id.size ? 0 : first_link;
	     installed_path(binary, place, &id, own.link, path); place++) {
		autoelf struct elf_file *debug = NULL;

		if (elf_file__open(path, &debug) || !elf_file__section(debug, section))
			continue;
		if (place >= first_link && links_by_crc ?
			    debug_search__crc(debug->fd) == own.link_crc :
			    build_id__matches(&debug->build_id, &id))
			return TAKE_PTR(debug);
	}
	return NULL;
}

/* Some builds all have one build-id. A debug file has no code to tell by. */
static bool is_other_program(const struct elf_file *named, const struct elf_file *stripped)
{
	return elf_file__section(named, ".text") &&
	       elf_identity__shape(named).code != elf_identity__shape(stripped).code;
}

struct elf_file *binary__open_debug(struct binary *binary, const struct elf_file *file,
				    const char *section)
{
	struct elf_file *debug = if_it_has(binary__open_saved(binary, ENTRY_DEBUG_INFO), section);
	char path[PATH_MAX];

	/* The saved copy may be a stripped one of the same build. */
	original_path(binary, path);
	if (!debug && file && path[0] == '/')
		debug = if_it_has(binary__open_at(binary, path), section);
	if (debug && file && is_other_program(debug, file))
		elf_file__close(TAKE_PTR(debug));
	return debug ?: open_installed_debug(binary, file, section);
}

struct elf_file *symbols__fetch_debug(struct symbols *symbols, const struct build_id *id)
{
	autoelf struct elf_file *file = NULL;
	char path[PATH_MAX];
	int ret;

	/* Each try at a server that is down could take minutes. */
	if (symbols->fetch_error)
		return NULL;
	ret = debuginfod__find(id, path);
	if (ret != -ENOENT)
		symbols->fetch_error = -ret;
	if (ret || elf_file__open(path, &file) || !build_id__matches(&file->build_id, id))
		return NULL;
	return TAKE_PTR(file);
}
